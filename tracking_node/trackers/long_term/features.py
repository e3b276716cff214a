"""The verifier's input. Changing a feature's definition requires refitting the verifier."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from tracking_node.trackers.appearance.matcher import Candidate
from tracking_node.trackers.long_term.association import Tracklet, TrackletPool
from tracking_node.trackers.long_term.gallery import Similarities
from tracking_node.trackers.motion import Motion, compute_rate
from tracking_node.types import Box

TOUCHING_PROXIMITY = 0.75**2
"""The border proximity of a box that touches the border."""
_LOG_OFFSET = 0.03
_SIZE_SECONDS = 3.0
"""The time constant with which an unverified target's scale change is discounted."""
_MAX_DURATION_SECONDS, _MAX_DISTANCE = 5.0, 10.0
"""Durations and distances saturate at these values, which the training data covers."""


class CandidateFeatures(NamedTuple):
    """Distances are in target sizes. Durations and distances are compressed logarithmically."""

    initial_score: float
    dynamic_score: float
    initial_similarity: float
    recent_similarity: float
    gallery_similarity: float
    background_similarity: float
    log_score: float
    recent_similarity_ratio: float
    """The log ratio of the target's mean cosine distance to this one: strict for rigid targets."""
    is_target_tracklet: float
    tracklet_age: float
    tracklet_initial_score: float
    min_dynamic_score: float
    tracklet_distractor_duration: float
    distractor_score: float
    prior_iou: float
    prior_distance: float
    verified_distance: float
    width_change: float
    height_change: float
    entry_proximity: float
    exit_proximity: float
    unverified_duration: float
    unreported_duration: float
    frame_interval: float
    is_search_tile: float
    has_position: float
    has_detector: float
    detection_iou: float


class FrameContext(NamedTuple):
    time: float
    elapsed_seconds: float
    bounds: Box
    frame_index: int = 0
    is_lost: bool = False


@dataclass(slots=True)
class TargetHistory:
    reported_motion: Motion
    verified_motion: Motion
    typical_box: Box
    """The running mean of the verified boxes, since an occluder shrinks a single box."""
    mean_similarity: float = 1.0
    """The running mean of the verified target's `recent_similarity`."""
    tracklet: Tracklet | None = None
    has_position: bool = True
    """False until a target that was started from a reference image is first verified."""


def extract_features(
    candidate: Candidate,
    similarities: Similarities,
    tracklet: Tracklet,
    pool: TrackletPool,
    target: TargetHistory,
    context: FrameContext,
    is_search_tile: bool,
    detection_iou: float | None,
) -> CandidateFeatures:
    """Describe `candidate`, the last one of `tracklet`. Without a detector, the IoU is None."""
    box, initial_score, dynamic_score, _ = candidate
    time, elapsed_seconds, bounds, *_ = context
    distance = 1 + _LOG_OFFSET - similarities.recent
    prior_iou, prior_distance, unreported_duration = _compare_motion(
        box, target.reported_motion, target, context
    )
    _, verified_distance, unverified_duration = _compare_motion(
        box, target.verified_motion, target, context
    )
    width_change = math.log(box.width / target.typical_box.width)
    height_change = math.log(box.height / target.typical_box.height)
    seconds = time - elapsed_seconds - target.verified_motion.time
    tolerance = compute_rate(seconds, _SIZE_SECONDS) if target.has_position else 1
    ignored_change = tolerance * (width_change + height_change) / 2
    return CandidateFeatures(
        initial_score,
        dynamic_score,
        *similarities,
        log_score=math.log(candidate.score + _LOG_OFFSET),
        recent_similarity_ratio=math.log((1 + _LOG_OFFSET - target.mean_similarity) / distance),
        is_target_tracklet=tracklet is target.tracklet,
        tracklet_age=_compress_duration(min(time - tracklet.start_time, 1.0)),
        tracklet_initial_score=tracklet.mean_initial_score,
        min_dynamic_score=tracklet.min_dynamic_score,
        tracklet_distractor_duration=_compress_duration(tracklet.distractor_seconds),
        distractor_score=pool.get_distractor_score(tracklet, target.tracklet),
        prior_iou=prior_iou,
        prior_distance=prior_distance,
        verified_distance=verified_distance,
        width_change=width_change - ignored_change,
        height_change=height_change - ignored_change,
        entry_proximity=_compute_border_proximity(tracklet.start_box, bounds)
        * (tracklet is not target.tracklet),
        exit_proximity=_compute_border_proximity(target.verified_motion.box, bounds)
        * target.has_position,
        unverified_duration=unverified_duration,
        unreported_duration=unreported_duration,
        frame_interval=_compress_duration(min(elapsed_seconds, 0.3)),
        is_search_tile=is_search_tile,
        has_position=target.has_position,
        has_detector=detection_iou is not None,
        detection_iou=detection_iou or 0.0,
    )


def _compare_motion(
    box: Box, motion: Motion, target: TargetHistory, context: FrameContext
) -> tuple[float, float, float]:
    """Return the IoU with and distance from `motion`, stopped or continued, and its age."""
    if not target.has_position:
        return 0.0, math.log1p(_MAX_DISTANCE), _compress_duration(math.inf)
    predicted_box, center = motion.predict_box(context.time), box.center
    pixels = min(math.dist(center, motion.box.center), math.dist(center, predicted_box.center))
    return (
        max(box.iou(motion.box), box.iou(predicted_box)),
        math.log1p(min(pixels / target.typical_box.mean_size, _MAX_DISTANCE)),
        _compress_duration(context.time - context.elapsed_seconds - motion.time),
    )


def _compute_border_proximity(box: Box, bounds: Box) -> float:
    """Return 1 for a center on the border, and 0 from two box sizes inside it."""
    x, y = box.center
    distance = min(min(x, bounds.width - x) / box.width, min(y, bounds.height - y) / box.height)
    return min(max(1 - distance / 2, 0.0), 1.0) ** 2


def _compress_duration(seconds: float) -> float:
    return math.log1p(10 * min(max(seconds, 0.0), _MAX_DURATION_SECONDS))
