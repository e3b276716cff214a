"""The public tracker: validates arguments, keeps time, and converts image coordinates."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from tracking_node.errors import InputError
from tracking_node.image.frame import ArrayFrame, Frame
from tracking_node.image.scaled_frame import Scaling
from tracking_node.image.texture import validate_texture
from tracking_node.trackers.appearance.matcher import (
    BATCH_SIZES,
    Matches,
    SearchRequest,
    SiameseMatcher,
)
from tracking_node.trackers.appearance.model import AppearanceModel
from tracking_node.trackers.base import ShortTermTrackerFactory
from tracking_node.trackers.long_term.config import LongTermConfig
from tracking_node.trackers.long_term.features import CandidateFeatures
from tracking_node.trackers.long_term.tracker import LongTermTracker
from tracking_node.trackers.long_term.verifier import Verifier
from tracking_node.types import Box, CameraOrientation, Result, State, clip_initial_box

DEFAULT_FRAME_INTERVAL = 1 / 30
"""Seconds between frames that have no time, or a time that does not advance."""
_MAX_ASPECT_RATIO = 4.0
"""The networks are trained up to this aspect ratio. A thinner box is stretched to it."""


@dataclass(frozen=True)
class Model:
    """Loaded networks and their configuration. Any number of trackers can share one."""

    create_short_term_tracker: ShortTermTrackerFactory
    matcher: SiameseMatcher
    verifier: Verifier
    config: LongTermConfig
    uses_batches: bool = False

    def new_tracker(self) -> Tracker:
        return Tracker(self)


class Tracker:
    """Tracks one target.

    A frame is an H×W×3 BGR or H×W grayscale uint8 array, and a time is in seconds. Every method
    raises a subclass of `InputError`, which is a `ValueError`, for an invalid argument, and then
    leaves the tracker unchanged.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._long_term: LongTermTracker | None = None
        self._time: float | None = None
        self._scaling = Scaling()
        self._image_size: tuple[int, int] | None = None

    def start(self, frame: np.ndarray | Frame, box: Box, time: float | None = None) -> Result:
        """Replace any earlier target with the one in `box`, which is clipped to the image."""
        frame, box = _validate_user_box(frame, box)
        self._advance_time(time)
        self._start_long_term_tracker(frame, box)
        self._image_size = frame.width, frame.height
        return Result(box, State.TRACKING, 1.0, reason="initialized")

    def start_from_reference(self, reference_frame: np.ndarray | Frame, box: Box) -> Result:
        """Take the target from `box` in another image. The next updates search the whole frame."""
        frame, box = _validate_user_box(reference_frame, box)
        result = self._start_long_term_tracker(frame, box).forget_position()
        self._time = self._image_size = None
        return replace(result, box=box)

    def update(
        self,
        frame: np.ndarray | Frame,
        time: float | None = None,
        *,
        camera_orientation: CameraOrientation | None = None,
        precomputed_matches: Matches | None = None,
    ) -> Result:
        """Track the target in the next frame.

        `camera_orientation` replaces the image-based estimate of the camera's motion.
        `precomputed_matches` is this tracker's entry from `precompute_matches` for `frame`.
        """
        long_term, frame = self._get_long_term_tracker(), _to_frame(frame)
        elapsed_seconds = self._advance_time(time)
        scaled_frame = self._scale_frame(frame)
        if camera_orientation and scaled_frame is not frame:
            camera_matrix = np.diag([*self._scaling, 1]) @ camera_orientation.camera_matrix
            camera_orientation = replace(camera_orientation, camera_matrix=camera_matrix)
        result = long_term.update(
            scaled_frame, elapsed_seconds, camera_orientation, precomputed_matches
        )
        if scaled_frame is frame:
            return result
        return replace(result, box=self._scaling.revert(result.box))

    def correct(self, frame: np.ndarray | Frame, box: Box, time: float | None = None) -> Result:
        """Give a better box for the same target, lost or not, keeping the adapted models."""
        long_term = self._get_long_term_tracker()
        frame, box = _validate_user_box(frame, box)
        elapsed_seconds = self._advance_time(time)
        scaled_frame = self._scale_frame(frame)
        result = long_term.correct(scaled_frame, self._scaling.apply(box), elapsed_seconds)
        return replace(result, box=box)

    def add_detections(
        self, frame: np.ndarray | Frame, boxes: Sequence[Box], time: float | None = None
    ) -> None:
        """Give a detector's `boxes` for `frame`, which had `time` and may be an earlier one.

        A detection corrects the target's box, marks a distractor, or is a candidate while the
        target is lost. Boxes that are empty, not finite or outside the image are ignored,
        as is a `frame` that is over 1 s old or has another resolution than the last one.
        """
        long_term, frame = self._get_long_term_tracker(), _to_frame(frame)
        _validate_time(time)
        if self._image_size != (frame.width, frame.height):
            return
        clipped_boxes = [
            Box(*box).intersection(frame.bounds) for box in boxes if all(map(math.isfinite, box))
        ]
        long_term.add_detections(
            self._scaling.view(frame),
            [self._scaling.apply(box) for box in clipped_boxes if min(box.width, box.height) >= 1],
            0.0 if time is None or self._time is None else max(self._time - time, 0.0),
        )

    def get_candidates(self) -> list[tuple[Box, CandidateFeatures]]:
        """Return the box and the verifier's input for each candidate of the last update."""
        return [
            (self._scaling.revert(scored.candidate.box), scored.features)
            for scored in self._get_long_term_tracker().target.scored_candidates
        ]

    def _start_long_term_tracker(self, frame: Frame, box: Box) -> LongTermTracker:
        model = self._model
        scaling = Scaling(
            max(box.height / box.width / _MAX_ASPECT_RATIO, 1),
            max(box.width / box.height / _MAX_ASPECT_RATIO, 1),
        )
        frame, box = scaling.view(frame), scaling.apply(box)
        appearance = AppearanceModel(model.matcher, frame, box)
        short_term = model.create_short_term_tracker(frame, box, appearance)
        self._long_term = LongTermTracker(
            short_term, appearance, model.verifier, model.config, frame, box
        )
        self._scaling = scaling
        return self._long_term

    def _get_long_term_tracker(self) -> LongTermTracker:
        if self._long_term is None:
            raise InputError("the tracker has no target: call start first")
        return self._long_term

    def _advance_time(self, time: float | None) -> float:
        """Store `time`, and return the seconds since the previous frame."""
        _validate_time(time)
        previous_time, self._time = self._time, time
        if time is None or previous_time is None or time <= previous_time:
            return DEFAULT_FRAME_INTERVAL
        return float(time - previous_time)

    def _scale_frame(self, frame: Frame) -> Frame:
        """Return `frame` in the tracker's coordinates, which a resolution change does not alter."""
        image_size = frame.width, frame.height
        if self._image_size and self._image_size != image_size:
            (width, height), (x, y) = self._image_size, self._scaling
            self._scaling = Scaling(x * width / frame.width, y * height / frame.height)
        self._image_size = image_size
        return self._scaling.view(frame)

    def _create_batch_request(self, frame: Frame) -> SearchRequest | None:
        long_term = self._get_long_term_tracker()
        is_unscaled = self._scaling == (1, 1) and self._image_size == (frame.width, frame.height)
        return (
            long_term.create_search_request() if self._model.uses_batches and is_unscaled else None
        )


def precompute_matches(trackers: Sequence[Tracker], frame: Frame) -> list[Matches | None]:
    """Run the trackers' first searches of `frame` in batches, where that is faster.

    Return each tracker's `precomputed_matches` for `Tracker.update`.

    Raises:
        InputError: A tracker has no target.
    """
    groups: dict[tuple[SiameseMatcher, str], list[tuple[int, SearchRequest]]] = defaultdict(list)
    for index, tracker in enumerate(trackers):
        if request := tracker._create_batch_request(frame):
            groups[tracker._model.matcher, request.operator_name].append((index, request))
    matches: dict[int, Matches] = {}
    for (matcher, _), group in groups.items():
        for size in BATCH_SIZES:
            while len(group) >= size:
                (indices, requests), group = zip(*group[:size], strict=True), group[size:]
                matches.update(zip(indices, matcher.search_batch(frame, requests), strict=True))
    return [matches.get(index) for index in range(len(trackers))]


def update_together(
    trackers: Sequence[Tracker], frame: np.ndarray | Frame, time: float | None = None
) -> list[Result]:
    """Update several trackers with one frame. On a GPU they share batches, which is faster.

    Raises:
        InputError: An argument is invalid, or a tracker has no target. No tracker is changed.
    """
    frame = _to_frame(frame)
    return [
        tracker.update(frame, time, precomputed_matches=matches)
        for tracker, matches in zip(trackers, precompute_matches(trackers, frame), strict=True)
    ]


def _to_frame(frame: np.ndarray | Frame) -> Frame:
    return frame if isinstance(frame, Frame) else ArrayFrame(frame)


def _validate_user_box(frame: np.ndarray | Frame, box: Box) -> tuple[Frame, Box]:
    frame = _to_frame(frame)
    box = clip_initial_box(box, frame.width, frame.height)
    validate_texture(frame, box)
    return frame, box


def _validate_time(time: float | None) -> None:
    if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
        raise InputError(f"time is {time!r}: it must be a finite number of seconds")
