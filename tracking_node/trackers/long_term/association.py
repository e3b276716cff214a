"""Links candidates across frames into tracklets, of the target and of the objects around it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tracking_node.trackers.appearance.matcher import Candidate
from tracking_node.trackers.assignment import assign_greedily
from tracking_node.trackers.long_term.config import LongTermConfig
from tracking_node.trackers.motion import Motion, compute_rate
from tracking_node.types import Box

_GATE_SIZES = 1.5
"""A tracklet's gate has this radius in object sizes, and grows by as much each second."""
_MAX_GATE_SECONDS = 2.0
_DISTRACTOR_RETENTION_FACTOR = 30
_MAX_OVERLAP_FRACTION = 0.4
_MEAN_SCORE_SECONDS, _MIN_SCORE_SECONDS, _DISTRACTOR_SCORE_SECONDS = 0.3, 1.5, 5.0
_SAME_OBJECT_SIMILARITY = 0.85


class Tracklet:
    """The recent history of one object, from its first `candidate`."""

    def __init__(self, candidate: Candidate, time: float) -> None:
        self.candidate, self.motion = candidate, Motion(candidate.box, time)
        self.start_box, self.start_time = candidate.box, time
        self.initial_match_time = time
        """When it last resembled the initial template."""
        self.mean_initial_score = candidate.initial_score
        self.min_dynamic_score = candidate.dynamic_score
        """A slowly recovering minimum, since the score dips where a box changes its object."""
        self.log_odds = 0.0
        """The accumulated evidence that this object is the target."""
        self.distractor_seconds, self.distractor_embedding = 0.0, candidate.embedding
        """For how long, and how it last looked, while the target was verified elsewhere."""

    def add_observation(self, candidate: Candidate, time: float) -> None:
        seconds = time - self.motion.time
        mean, minimum = self.mean_initial_score, self.min_dynamic_score
        mean += compute_rate(seconds, _MEAN_SCORE_SECONDS) * (candidate.initial_score - mean)
        minimum += compute_rate(seconds, _MIN_SCORE_SECONDS) * (candidate.dynamic_score - minimum)
        self.mean_initial_score = mean
        self.min_dynamic_score = min(minimum, candidate.dynamic_score)
        self.candidate, self.motion = candidate, self.motion.add_observation(candidate.box, time)

    def mark_distractor(self, seconds: float) -> None:
        self.distractor_seconds += seconds
        self.distractor_embedding = self.candidate.embedding


class TrackletPool:
    def __init__(self, config: LongTermConfig) -> None:
        self._config = config
        self.tracklets: list[Tracklet] = []

    def associate(
        self, candidates: Sequence[Candidate], time: float, excluded: Tracklet | None = None
    ) -> list[Tracklet]:
        """Add each candidate to a tracklet, by greedy matching on IoU and embedding similarity."""
        pairs = []
        for tracklet in (each for each in self.tracklets if each is not excluded):
            predicted_box = tracklet.motion.predict_box(time)
            center, size = predicted_box.center, predicted_box.mean_size
            gate = _GATE_SIZES * size * (1 + min(time - tracklet.motion.time, _MAX_GATE_SECONDS))
            for index, (box, _, _, embedding) in enumerate(candidates):
                if math.dist(box.center, center) < gate:
                    iou = max(box.iou(predicted_box), box.iou(tracklet.motion.box))
                    score = iou + float(embedding.dot(tracklet.candidate.embedding))
                    if tracklet.distractor_seconds:
                        # One poor observation must not detach an object from its distractor record.
                        score = max(score, iou + embedding.dot(tracklet.distractor_embedding))
                    pairs.append((score, index, tracklet))
        min_score = self._config.min_association_score
        assigned = assign_greedily(pair for pair in pairs if pair[0] >= min_score)
        for index, tracklet in assigned.items():
            tracklet.add_observation(candidates[index], time)
        return [
            assigned.get(index) or self._add_tracklet(candidate, time)
            for index, candidate in enumerate(candidates)
        ]

    def add_distractors(
        self, candidates: Sequence[Candidate], time: float, target: Tracklet | None
    ) -> None:
        """Record that `candidates` are other objects than the one of the tracklet `target`."""
        for tracklet in self.associate(candidates, time, excluded=target):
            tracklet.mark_distractor(self._config.min_distractor_seconds)

    def get_distractor_score(self, tracklet: Tracklet, target: Tracklet | None) -> float:
        """Return the initial template's best recent score on another object than these two."""
        score, (box, *_, embedding) = 0.0, tracklet.candidate
        min_time = tracklet.motion.time - _DISTRACTOR_SCORE_SECONDS
        for other in self.tracklets:
            if (
                other.candidate.initial_score > score
                and other.motion.time > min_time
                and other is not tracklet
                and other is not target
                and embedding.dot(other.candidate.embedding) < _SAME_OBJECT_SIMILARITY
                and are_distinct(other.motion.box, box)
            ):
                score = other.candidate.initial_score
        return score

    def _add_tracklet(self, candidate: Candidate, time: float) -> Tracklet:
        tracklet = Tracklet(candidate, time)
        self.tracklets.append(tracklet)
        if len(self.tracklets) > self._config.max_tracklet_count:
            # A distractor's embedding stays useful for longer than an unidentified object's.
            self.tracklets.remove(
                min(
                    self.tracklets,
                    key=lambda old: (
                        old.motion.time + _DISTRACTOR_RETENTION_FACTOR * old.distractor_seconds
                    ),
                )
            )
        return tracklet


def are_distinct(box: Box, other_box: Box) -> bool:
    """Return whether two boxes show two objects, and not one object and a part of it."""
    return box.intersection(other_box).area < _MAX_OVERLAP_FRACTION * min(box.area, other_box.area)
