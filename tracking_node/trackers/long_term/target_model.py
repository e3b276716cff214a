"""What is known about one target and its distractors, and the scoring of candidates by it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tracking_node.trackers.appearance.matcher import Candidate, FeatureMap
from tracking_node.trackers.appearance.model import AppearanceModel
from tracking_node.trackers.camera_rotation import CameraRotation
from tracking_node.trackers.detections import DetectorInput
from tracking_node.trackers.long_term.association import Tracklet, TrackletPool, are_distinct
from tracking_node.trackers.long_term.config import LongTermConfig
from tracking_node.trackers.long_term.features import (
    TOUCHING_PROXIMITY,
    CandidateFeatures,
    FrameContext,
    TargetHistory,
    extract_features,
)
from tracking_node.trackers.long_term.gallery import EmbeddingGallery
from tracking_node.trackers.long_term.state_machine import Verification
from tracking_node.trackers.long_term.verifier import Verifier, to_probability
from tracking_node.trackers.motion import Motion, compute_rate
from tracking_node.types import Box


class ScoredCandidate(NamedTuple):
    candidate: Candidate
    tracklet: Tracklet
    features: CandidateFeatures
    verification: Verification


class TargetModel:
    """The target at `box`. `context` describes the current frame."""

    def __init__(
        self,
        appearance: AppearanceModel,
        verifier: Verifier,
        config: LongTermConfig,
        context: FrameContext,
        box: Box,
    ) -> None:
        self.appearance, self._verifier, self._config = appearance, verifier, config
        self.history = TargetHistory(Motion(box, context.time), Motion(box, context.time), box)
        self.gallery, self.pool = EmbeddingGallery(appearance.embedding), TrackletPool(config)
        self.detector, self.rotation = DetectorInput(), CameraRotation()
        self.context, self._update_count = context, 0
        self.scored_candidates: list[ScoredCandidate] = []

    def select_candidate(
        self, candidates: Sequence[Candidate], is_search_tile: bool = False
    ) -> ScoredCandidate | None:
        """Associate and verify one crop's `candidates`, and return the most probable one."""
        context, time = self.context, self.context.time
        candidates = [each for each in candidates if self._is_feasible_box(each.box)]
        if not candidates:
            return None
        tracklets = self.pool.associate(candidates, time)
        features = [
            extract_features(
                candidate,
                self.gallery.compute_similarities(candidate.embedding, self.appearance.embedding),
                *(tracklet, self.pool, self.history, context, is_search_tile),
                self.detector.compute_iou(tracklet.motion),
            )
            for candidate, tracklet in zip(candidates, tracklets, strict=True)
        ]
        evidence_rate = compute_rate(context.elapsed_seconds, self._config.evidence_seconds)
        scored = []
        for tracklet, row, (log_odds, iou_log_odds) in zip(
            tracklets, features, self._verifier.evaluate(features), strict=True
        ):
            log_odds = self._apply_priors(log_odds, tracklet, row, time)
            tracklet.log_odds += evidence_rate * (log_odds - tracklet.log_odds)
            probability = to_probability(log_odds)
            confidence = probability * to_probability(iou_log_odds)
            verification = Verification(probability, to_probability(tracklet.log_odds), confidence)
            scored.append(ScoredCandidate(tracklet.candidate, tracklet, row, verification))
        self.scored_candidates += scored
        return max(scored, key=lambda each: each.verification.probability)

    def adapt(self, target: ScoredCandidate) -> bool:
        """Learn from the verified `target`. Return whether the frame has a distractor."""
        history, box = self.history, self.history.reported_motion.box
        self.mark_verified()
        history.tracklet, target.tracklet.distractor_seconds = target.tracklet, 0.0
        self._update_count += 1
        rate = compute_rate(self.context.elapsed_seconds, self._config.baseline_seconds)
        rate = max(rate, 1 / self._update_count)
        similarity_change = target.features.recent_similarity - history.mean_similarity
        history.mean_similarity += rate * similarity_change
        history.typical_box = history.typical_box.interpolate(box, min(2 * rate, 1))
        others = [each for each in self.scored_candidates if are_distinct(each.candidate.box, box)]
        for distractor in others:
            distractor.tracklet.mark_distractor(self.context.elapsed_seconds)
        return bool(others)

    def add_background(self, feature_map: FeatureMap, bounds: Box, target_box: Box) -> None:
        embeddings = self.appearance.matcher.backend.to_numpy(feature_map.embeddings)
        self.gallery.add_background(embeddings, feature_map.region, bounds, target_box)

    def get_expected_box(self) -> Box:
        """Return a box of the target's typical size at its predicted position inside the image."""
        bounds, box = self.context.bounds, self.history.typical_box
        if not self.history.has_position:
            size = min(bounds.width, bounds.height) / 5
            return box.with_center(*bounds.center).scale(size / box.mean_size)
        x, y = self.history.reported_motion.predict_box(self.context.time).center
        return box.with_center(min(max(x, 0), bounds.width), min(max(y, 0), bounds.height))

    def record_loss(self) -> None:
        """Discard what may have been learned from an occluder, or from a drifted box."""
        self.gallery.discard_pending()
        if self._has_drifted(self.history.tracklet):
            self.appearance.reset()

    def mark_verified(self) -> None:
        """Record that the last reported box is the target's."""
        self.history.verified_motion, self.history.has_position = self.history.reported_motion, True
        self.detector.record_verified(self.history.verified_motion.box, self.context.time)

    def compensate_camera_motion(self, move_box: Callable[[Box], Box]) -> None:
        def move(motion: Motion) -> Motion:
            return motion._replace(box=move_box(motion.box))

        self.history.reported_motion = move(self.history.reported_motion)
        self.history.verified_motion = move(self.history.verified_motion)
        for tracklet in self.pool.tracklets:
            tracklet.motion = move(tracklet.motion)

    def _is_feasible_box(self, box: Box) -> bool:
        """Return whether `box` is in the image, and in a direction that the target can reach."""
        if not box.intersection(self.context.bounds).area:
            return False
        if not (self.context.is_lost and self.rotation.is_known and self.history.has_position):
            return True
        motion, time = self.history.reported_motion, self.context.time
        size = self.history.typical_box.mean_size
        return self.rotation.is_reachable(box, motion.predict_box(time), size, time - motion.time)

    def _apply_priors(
        self, log_odds: float, tracklet: Tracklet, features: CandidateFeatures, time: float
    ) -> float:
        config = self._config
        log_odds -= self.detector.compute_penalty(tracklet.motion)
        if tracklet.distractor_seconds >= config.min_distractor_seconds:
            own_similarity = tracklet.candidate.embedding.dot(tracklet.distractor_embedding)
            if own_similarity > features.gallery_similarity - config.distractor_tolerance:
                log_odds -= config.distractor_penalty
        if not features.is_target_tracklet and features.exit_proximity > TOUCHING_PROXIMITY:
            similarity = max(features.gallery_similarity, features.recent_similarity)
            shortfall = max(self.history.mean_similarity - config.border_tolerance - similarity, 0)
            border_change = max(features.exit_proximity - features.entry_proximity, 0)
            log_odds -= config.border_penalty * border_change * shortfall
        is_exempt = features.gallery_similarity > config.crowd_exempt_similarity
        if time - self.history.verified_motion.time > config.absence_seconds and not is_exempt:
            log_odds -= config.crowd_penalty * features.distractor_score
        if (
            features.initial_score >= config.min_initial_score
            or features.initial_similarity >= config.min_initial_similarity
        ):
            tracklet.initial_match_time = time
        if self._has_drifted(tracklet):
            return min(log_odds, config.drift_log_odds)
        is_original = features.initial_similarity > config.original_similarity
        if is_original and self._has_drifted(self.history.tracklet):
            return max(log_odds, 2 * config.drift_log_odds)
        return log_odds

    def _has_drifted(self, tracklet: Tracklet | None) -> bool:
        seconds = tracklet.motion.time - tracklet.initial_match_time if tracklet else 0
        return seconds > self._config.drift_seconds
