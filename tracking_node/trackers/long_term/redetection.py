"""Searches the image for a target that is lost, or that has been unverified for a while."""

from __future__ import annotations

from tracking_node.image.frame import Frame
from tracking_node.trackers.appearance.matcher import MIN_CANDIDATE_SCORE
from tracking_node.trackers.long_term.association import are_distinct
from tracking_node.trackers.long_term.config import LongTermConfig
from tracking_node.trackers.long_term.keyframe import Keyframe
from tracking_node.trackers.long_term.search_schedule import SearchScheduler
from tracking_node.trackers.long_term.target_model import ScoredCandidate, TargetModel
from tracking_node.types import Box


class Redetector:
    """Searches one tile in a frame, and keeps a probable candidate for the next frame."""

    def __init__(self, target: TargetModel, config: LongTermConfig, frame: Frame, box: Box) -> None:
        self._target, self._config, self._initial_size = target, config, box.mean_size
        self.keyframe = Keyframe(frame, box, config.keyframe_size, target.context.time)
        self.pending_box: Box | None = None
        self.restart_schedule()

    def restart_schedule(self) -> None:
        self._scheduler = SearchScheduler(self._config.tile_size, self._initial_size)

    def get_next_box(self, frame: Frame) -> Box | None:
        """Return the box to localize the lost target at, or None after searching a tile."""
        box, self.pending_box, target = self.pending_box, None, self._target
        if not self.keyframe.is_searched:
            self.keyframe.search_next_tile(target)
            box = box or (target.get_expected_box() if target.history.has_position else None)
        if not box:
            self._search_tile(frame, self._config.pending_probability)
        return box

    def keep_candidate(self, best: ScoredCandidate | None) -> None:
        """Localize a plausible `best` again, but leave some frames to the search."""
        if best and self._target.context.frame_index % self._config.search_interval:
            is_plausible = best.verification.probability > self._config.loss_evidence
            self.pending_box = best.candidate.box if is_plausible else None

    def find_better_candidate(self, frame: Frame, reported: ScoredCandidate) -> bool:
        """Return whether a tile has a more probable candidate than the unverified `reported`."""
        config, context = self._config, self._target.context
        seconds = context.time - self._target.history.verified_motion.time
        is_due = context.frame_index % config.search_interval == 0
        if not is_due or seconds <= config.unverified_search_seconds:
            return False
        min_probability = max(reported.verification.probability, config.loss_evidence)
        return self._search_tile(frame, min_probability, reported.candidate.box)

    def _search_tile(
        self, frame: Frame, min_probability: float, excluded_box: Box | None = None
    ) -> bool:
        target = self._target
        region, box = self._scheduler.get_next_region(
            frame, target.get_expected_box(), self.keyframe, target.detector
        )
        candidates = [
            each
            for each in target.appearance.search(frame, region, [box]).candidates
            if each.score >= MIN_CANDIDATE_SCORE
            and (not excluded_box or are_distinct(each.box, excluded_box))
        ]
        best = target.select_candidate(candidates, is_search_tile=True)
        if best and best.verification.probability > min_probability:
            self.pending_box = best.candidate.box
        return self.pending_box is not None
