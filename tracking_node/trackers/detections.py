"""An external detector's boxes, which arrive late and at their own rate."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

from tracking_node.trackers.detection_tracks import DetectionTrack, link_detections
from tracking_node.trackers.motion import Motion
from tracking_node.types import Box

MAX_DETECTION_AGE_SECONDS = 1.0
"""Older detections are ignored."""
_TIME_TOLERANCE_SECONDS = 0.05
_MATCH_IOU = 0.5
_AMBIGUOUS_IOU = 0.3
"""A detection is not matched to the target if a second one overlaps the target by more."""
_CORRECTION_WEIGHT = 0.5
"""The fraction of the offset from a detector's box that corrects the target's box."""
_MAX_BOX_COUNT = 64
"""The number of detections, nearest to the target first, that are used."""
_DISTRACTOR_COUNT = 2
"""The number of those for which the network computes an embedding."""
_MAX_SHIFT_COUNT = 256
"""The length of the image shift history, which must cover `MAX_DETECTION_AGE_SECONDS`."""
_MAX_CANDIDATE_SIZE_RATIO = 3.0
_SUPPORT_IOU, _SUPPORT_SECONDS = 0.3, 0.5
"""An object is undetected unless a detection of at most this age overlaps it by this much."""
_DISTRACTOR_IOU_MARGIN = 0.15
_UNDETECTED_PENALTY, _DISTRACTOR_PENALTY = 2.0, 3.0
"""In log-odds. The target's own track earns no bonus, since tracks swap where objects cross."""


class DetectorInput:
    """Relates the newest detections to where the target was verified at their time.

    Boxes are stored in stabilized coordinates: minus the cumulative image shift at their frame.
    """

    def __init__(self) -> None:
        self.time = -math.inf
        """The time of the newest detections."""
        self._total_shifts = deque([(-math.inf, 0.0, 0.0)], maxlen=_MAX_SHIFT_COUNT)
        self._verified_boxes: deque[tuple[float, Box]] = deque()
        self._boxes: list[Box] = []
        self._tracks: list[DetectionTrack] = []
        self._candidates: list[Box] = []
        self._verified_box: Box | None = None
        self._matched_box: Box | None = None
        self._detects_target = False

    def add_image_shift(self, dx: float, dy: float, time: float) -> None:
        """Record that the camera's motion has shifted the frame at `time`."""
        _, x, y = self._total_shifts[-1]
        self._total_shifts.append((time, x + dx, y + dy))

    def record_verified(self, box: Box, time: float) -> None:
        self._verified_boxes.append((time, self._stabilize(box)))
        while time - self._verified_boxes[0][0] > MAX_DETECTION_AGE_SECONDS:
            self._verified_boxes.popleft()
        self._candidates = []

    def set_detections(self, boxes: Sequence[Box], time: float, expected_box: Box) -> None:
        """Match `boxes` to the target, or queue them if it was not verified at `time`."""
        seconds, target_box = min(
            ((abs(other_time - time), box) for other_time, box in self._verified_boxes),
            key=lambda pair: pair[0],
            default=(math.inf, None),
        )
        self._verified_box = target_box = target_box if seconds < _TIME_TOLERANCE_SECONDS else None
        center = (target_box or self._stabilize(expected_box)).center
        boxes = [self._stabilize(box, time) for box in boxes]
        self._boxes = sorted(boxes, key=lambda box: math.dist(box.center, center))[:_MAX_BOX_COUNT]
        self._tracks = link_detections(self._tracks, self._boxes, time)[: 2 * _MAX_BOX_COUNT]
        self.time, self._matched_box = time, None
        if target_box is None:
            self._queue_candidates(expected_box.mean_size)
            return
        overlapping = [box for box in self._boxes if box.iou(target_box) > _AMBIGUOUS_IOU]
        if len(overlapping) == 1 and overlapping[0].iou(target_box) > _MATCH_IOU:
            self._matched_box, self._detects_target = overlapping[0], True
            for box, track in zip(self._boxes, self._tracks, strict=False):
                track.add_vote(is_target=box is self._matched_box)

    def correct_box(self, box: Box) -> Box:
        """Return the target's present `box`, corrected by its offset from its detection."""
        if not (self._matched_box and self._verified_box):
            return box
        values = zip(box, self._matched_box, self._verified_box, strict=True)
        corrected = Box(*(value + _CORRECTION_WEIGHT * (new - old) for value, new, old in values))
        return corrected if corrected.iou(box) > _MATCH_IOU else box

    def get_distractor_boxes(self) -> list[Box]:
        """Return the nearest detections beside the verified target, in their own frame."""
        target_box = self._verified_box
        boxes = [box for box in self._boxes if target_box and not box.iou(target_box)]
        return [box.translate(*self._get_shift(self.time)) for box in boxes[:_DISTRACTOR_COUNT]]

    def pop_candidate(self) -> Box | None:
        """Return the next detection that may be the lost target, in the last frame."""
        return self._candidates.pop().translate(*self._get_shift()) if self._candidates else None

    def compute_iou(self, motion: Motion) -> float | None:
        """Return the best IoU of the detections with the object of `motion`, at their time.

        Return None unless the detector is still running, and has ever detected the target.
        """
        if not self._is_active(motion.time):
            return None
        return max([0.0, *map(self._stabilize(motion.predict_box(self.time)).iou, self._boxes)])

    def compute_penalty(self, motion: Motion) -> float:
        """Return the log-odds against an object that is undetected, or detected as a distractor."""
        if not self._is_active(motion.time):
            return 0.0
        motion = motion._replace(box=self._stabilize(motion.box))
        distractor_iou = other_iou = 0.0
        for track in self._tracks:
            if self.time - track.motion.time < _SUPPORT_SECONDS:
                iou = motion.predict_box(track.motion.time).iou(track.motion.box)
                if track.is_distractor:
                    distractor_iou = max(distractor_iou, iou)
                else:
                    other_iou = max(other_iou, iou)
        if max(distractor_iou, other_iou) < _SUPPORT_IOU:
            return _UNDETECTED_PENALTY
        return _DISTRACTOR_PENALTY if distractor_iou > other_iou + _DISTRACTOR_IOU_MARGIN else 0.0

    def _is_active(self, time: float) -> bool:
        return self._detects_target and time - self.time <= MAX_DETECTION_AGE_SECONDS

    def _get_shift(self, time: float = math.inf) -> tuple[float, float]:
        shifts = (each for each in reversed(self._total_shifts) if each[0] < time + 1e-6)
        return next(shifts, self._total_shifts[0])[1:]

    def _stabilize(self, box: Box, time: float = math.inf) -> Box:
        x, y = self._get_shift(time)
        return box.translate(-x, -y)

    def _queue_candidates(self, size: float) -> None:
        # A partly evaluated queue keeps its length, so that the far boxes are reached.
        remaining_count, ratio = len(self._candidates) or None, _MAX_CANDIDATE_SIZE_RATIO
        boxes = [box for box in self._boxes if size / ratio < box.mean_size < size * ratio]
        self._candidates = boxes[::-1][:remaining_count]
