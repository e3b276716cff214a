"""The long-term tracker: verifies a short-term tracker's candidates, and re-detects the target."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence

import numpy as np

from tracking_node.image.frame import Frame
from tracking_node.trackers.appearance.matcher import Matches, SearchRequest
from tracking_node.trackers.appearance.model import AppearanceModel
from tracking_node.trackers.base import ShortTermTracker
from tracking_node.trackers.detections import MAX_DETECTION_AGE_SECONDS, DetectorInput
from tracking_node.trackers.long_term.camera_motion import CameraMotion
from tracking_node.trackers.long_term.config import LongTermConfig
from tracking_node.trackers.long_term.features import FrameContext
from tracking_node.trackers.long_term.keyframe import Keyframe
from tracking_node.trackers.long_term.redetection import Redetector
from tracking_node.trackers.long_term.search_schedule import BOX_CROP_SIZE
from tracking_node.trackers.long_term.state_machine import (
    PUBLIC_STATES,
    Phase,
    Verification,
    get_next_phase,
)
from tracking_node.trackers.long_term.static_target import StaticTargetDetector
from tracking_node.trackers.long_term.target_model import TargetModel
from tracking_node.trackers.long_term.verifier import Verifier
from tracking_node.trackers.motion import Motion, apply_deadband
from tracking_node.trackers.search_region import create_search_region
from tracking_node.types import Box, CameraOrientation, Result

_logger = logging.getLogger(__name__)

_NO_CANDIDATE = Verification(0.0, 0.0, 0.0)
_UNCHANGED_TARGET = Verification(0.99, 0.99, 0.99)
_INITIAL_SECONDS, _INITIAL_LOG_ODDS = 0.1, 3.0
"""The duration that a user's box counts for, and its evidence."""
_SAME_OBJECT_IOU = 0.5


class LongTermTracker:
    """Tracks the target at `box` in `frame`. Its clock counts the seconds since then."""

    def __init__(
        self,
        short_term: ShortTermTracker,
        appearance: AppearanceModel,
        verifier: Verifier,
        config: LongTermConfig,
        frame: Frame,
        box: Box,
    ) -> None:
        self._short_term, self._appearance = short_term, appearance
        self._verifier, self._config = verifier, config
        self._time, self._reacquisition_count = 0.0, 0
        self._initialize(frame, box)

    def _initialize(self, frame: Frame, box: Box) -> None:
        context, config = FrameContext(self._time, _INITIAL_SECONDS, frame.bounds), self._config
        self.target = TargetModel(self._appearance, self._verifier, config, context, box)
        self._camera, self._static = CameraMotion(frame), StaticTargetDetector(frame, box)
        self._redetector = Redetector(self.target, config, frame, box)
        self._history, self._box, self._deadband_box = self.target.history, box, box
        self._phase, self._phase_time, self._reason = Phase.TRACKING, self._time, "initialized"
        feature_map, (first, *others) = self._short_term.localize(frame, box)
        self.target.add_background(feature_map, frame.bounds, box)
        first = first._replace(box=box, embedding=self._appearance.embedding)
        self.target.select_candidate([first, *others])
        self.target.scored_candidates[0].tracklet.log_odds = _INITIAL_LOG_ODDS
        self.target.adapt(self.target.scored_candidates[0])

    def correct(self, frame: Frame, box: Box, elapsed_seconds: float) -> Result:
        """Restart at a user's `box`, keeping the dynamic template and the short-term model."""
        self._time += elapsed_seconds
        self._appearance.correct(frame, box)
        self._short_term.correct(frame, box)
        self._initialize(frame, box)
        return self._get_result(confidence=1.0)

    def forget_position(self) -> Result:
        """Declare the initial frame a reference image, which says nothing about the position."""
        self._history.has_position, self._history.tracklet = False, None
        self.target.detector, self.target.pool.tracklets = DetectorInput(), []
        self._phase, self._reason = Phase.LOST, "searching for the reference image's object"
        return self._get_result(confidence=0.0)

    def create_search_request(self) -> SearchRequest | None:
        """Return the search that the next `update` is likely to start with."""
        if self._phase is Phase.LOST:
            return None
        return self._short_term.create_search_request(self._history.reported_motion.box)

    def update(
        self,
        frame: Frame,
        elapsed_seconds: float,
        orientation: CameraOrientation | None,
        precomputed: Matches | None,
    ) -> Result:
        """Process one frame. `precomputed` is the result of `create_search_request` in it."""
        self._time += elapsed_seconds
        target, static, is_lost = self.target, self._static, self._phase is Phase.LOST
        index, target.scored_candidates = target.context.frame_index + 1, []
        target.context = FrameContext(self._time, elapsed_seconds, frame.bounds, index, is_lost)
        self._compensate_camera_motion(frame, orientation)
        if (is_lost or self._box.iou(static.box) > _SAME_OBJECT_IOU) and static.is_unchanged(frame):
            return self._report_static_target(frame)

        if not is_lost:
            prior_box, matches = self._localize_target(frame, precomputed)
        elif next_box := self._redetector.get_next_box(frame):
            prior_box, matches = next_box, self._short_term.localize(frame, next_box)
        else:
            return self._get_result(confidence=0.0)
        best = target.select_candidate(matches.candidates)
        self._set_phase(best.verification if best else _NO_CANDIDATE)
        if not best or self._phase is Phase.LOST:
            self._redetector.keep_candidate(best)
            return self._get_result(confidence=0.0)

        box = self._short_term.refine_box(frame, prior_box, best.candidate)
        self._box = apply_deadband(box, self._deadband_box, self._config.deadband)
        self._deadband_box = self._box
        motion = Motion(box, self._time) if is_lost else self._history.reported_motion
        self._history.reported_motion = motion.add_observation(box, self._time)
        if self._phase is Phase.TRACKING:
            self._short_term.update_model(matches, box, has_distractor=target.adapt(best))
            # A frame of low probability may show an occluder, so it gets a lower weight.
            limits = self._config.tracking_probability, self._config.adaptation_probability
            weight = float(np.interp(best.verification.probability, limits, (0, 1)))
            self._appearance.update(matches.feature_map, best.candidate, box, weight)
            if self._update_keyframe(frame):
                target.add_background(matches.feature_map, frame.bounds, box)
                target.gallery.add_target(self._appearance.embedding)
        elif self._redetector.find_better_candidate(frame, best):
            self._enter_phase(Phase.LOST, "a better candidate is elsewhere")
        return self._get_result(best.verification.confidence)

    def add_detections(self, frame: Frame, boxes: Sequence[Box], age_seconds: float) -> None:
        """Use a detector's `boxes` in `frame`, which is `age_seconds` older than the last one."""
        if age_seconds > MAX_DETECTION_AGE_SECONDS:
            return
        detector, motion = self.target.detector, self._history.reported_motion
        detector.set_detections(boxes, self._time - age_seconds, self.target.get_expected_box())
        if self._phase is Phase.TRACKING:
            self._history.reported_motion = motion._replace(box=detector.correct_box(motion.box))
            self._deadband_box = detector.correct_box(self._deadband_box)
        distractors = [
            self._appearance.search(frame, create_search_region(box, BOX_CROP_SIZE), [box])
            .candidates[0]
            ._replace(box=box)
            for box in detector.get_distractor_boxes()
        ]
        self.target.pool.add_distractors(distractors, detector.time, self._history.tracklet)

    def _localize_target(self, frame: Frame, precomputed: Matches | None) -> tuple[Box, Matches]:
        """Localize around the last box, or where abrupt camera motion has moved it."""
        prior_box = self._history.reported_motion.box
        if precomputed and precomputed.feature_map.region[:2] == prior_box.center:
            matches = precomputed
        else:
            matches = self._short_term.localize(frame, prior_box)
        choice = matches.candidates[0]
        is_confident_match = (
            choice.dynamic_score > self._config.camera_check_score
            and choice.box.iou(prior_box) > self._config.camera_check_iou
        )
        if is_confident_match or self.target.rotation.is_known:
            return prior_box, matches
        dx, dy = self._camera.estimate_translation()
        if math.hypot(dx, dy) < self._config.min_tracked_shift * prior_box.mean_size:
            return prior_box, matches
        shifted_box = prior_box.translate(dx, dy)
        shifted_matches = self._short_term.localize(frame, shifted_box)
        other = shifted_matches.candidates[0]
        is_better = (
            other.dynamic_score > choice.dynamic_score
            or other.box.iou(choice.box) > _SAME_OBJECT_IOU
        )
        if is_better and other.box.iou(shifted_box) > other.box.iou(prior_box):
            self._move_scene(lambda box: box.translate(dx, dy))
            return shifted_box, shifted_matches
        return prior_box, matches

    def _update_keyframe(self, frame: Frame) -> bool:
        """Replace the keyframe if that is due, and return whether it was."""
        config, redetector = self._config, self._redetector
        if is_due := self._time - redetector.keyframe.time >= config.keyframe_seconds:
            redetector.keyframe = Keyframe(frame, self._box, config.keyframe_size, self._time)
        return is_due

    def _report_static_target(self, frame: Frame) -> Result:
        self._box = self._deadband_box = self._static.box
        self._redetector.pending_box = None
        self._set_phase(_UNCHANGED_TARGET)
        self._history.reported_motion = Motion(self._box, self._time)
        self.target.mark_verified()
        self._update_keyframe(frame)
        return self._get_result(_UNCHANGED_TARGET.confidence)

    def _set_phase(self, best: Verification) -> None:
        phase_seconds = self._time - self._phase_time
        self._enter_phase(*get_next_phase(self._phase, phase_seconds, best, self._config))

    def _enter_phase(self, phase: Phase, reason: str) -> None:
        if phase is self._phase:
            return
        _logger.debug("%s -> %s at %.3f s: %s", self._phase.name, phase.name, self._time, reason)
        if self._phase is Phase.LOST:
            self._reacquisition_count += 1
        elif self._phase is Phase.CONFIRMING and phase is Phase.LOST:
            # An unconfirmed object must not move the expected position.
            self._history.reported_motion = self._history.verified_motion
        elif phase is Phase.LOST:
            self.target.record_loss()
            self._redetector.restart_schedule()
        self._phase, self._phase_time, self._reason = phase, self._time, reason

    def _compensate_camera_motion(
        self, frame: Frame, orientation: CameraOrientation | None
    ) -> None:
        """Move all positions with the camera, if its rotation is known or the target is lost."""
        self._camera.add_frame(frame)
        self.target.rotation.add_orientation(orientation)
        if self.target.rotation.is_known:
            self._move_scene(self.target.rotation.rotate_box)
        elif self._phase is Phase.LOST:
            dx, dy = self._camera.estimate_translation()
            if math.hypot(dx / frame.width, dy / frame.height) > self._config.min_lost_shift:
                self._move_scene(lambda box: box.translate(dx, dy))

    def _move_scene(self, move_box: Callable[[Box], Box]) -> None:
        redetector, box = self._redetector, self._history.verified_motion.box
        dx, dy = np.subtract(move_box(box).center, box.center).tolist()
        self.target.compensate_camera_motion(move_box)
        self.target.detector.add_image_shift(dx, dy, self._time)
        redetector.keyframe.translate(dx, dy)
        redetector.pending_box = redetector.pending_box and move_box(redetector.pending_box)

    def _get_result(self, confidence: float) -> Result:
        state = PUBLIC_STATES[self._phase]
        return Result(self._box, state, confidence, self._reacquisition_count, self._reason)
