"""One target's appearance: its initial template, its dynamic template and its embedding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tracking_node.image.frame import Frame
from tracking_node.trackers.appearance.matcher import (
    Candidate,
    FeatureMap,
    Matches,
    SearchRequest,
    SiameseMatcher,
    Template,
)
from tracking_node.trackers.search_region import SearchRegion, create_search_region
from tracking_node.types import Box

TEMPLATE_CROP_SIZE = 176
"""The size of the crop that a user's box is encoded in. It has a cell at its center."""
_UPDATE_RATE = 0.3
"""The fraction of the dynamic template and embedding that an update of weight 1 replaces."""
_UPDATE_INTERVAL = 5
"""Tracked frames between updates."""
_IMMEDIATE_UPDATE_SCORE = 0.7
"""A dynamic score below this means a fast appearance change, and triggers an update."""


class AppearanceModel:
    """The initial template never adapts. The dynamic template follows the verified frames."""

    def __init__(self, matcher: SiameseMatcher, frame: Frame, box: Box) -> None:
        self.matcher = matcher
        self.template, self.embedding = self._encode_box(frame, box)
        self._initial_embedding = self.embedding
        self._frame_count = 0

    def search(self, frame: Frame, region: SearchRegion, seed_boxes: Sequence[Box]) -> Matches:
        """Return the candidates in `region`: at `seed_boxes` first, then at the highest peaks."""
        return self.matcher.search(frame, SearchRequest(region, self.template, seed_boxes))

    def update(
        self, feature_map: FeatureMap, candidate: Candidate, box: Box, weight: float
    ) -> None:
        """Adapt to the verified `candidate` at its refined `box`, with a `weight` from 0 to 1."""
        self._frame_count += 1
        is_due = self._frame_count % _UPDATE_INTERVAL == 0
        if not is_due and candidate.dynamic_score > _IMMEDIATE_UPDATE_SCORE:
            return
        template, rate = self.matcher.extract_template(feature_map, box), weight * _UPDATE_RATE
        for part, previous_part in zip(template, self.template, strict=True):
            part[0] = previous_part[0]
            part[1] = previous_part[1] + rate * (part[1] - previous_part[1])
        template.keys[1] = normalize_vectors(template.keys[1])
        self.template = template
        change = candidate.embedding - self.embedding
        self.embedding = normalize_vectors(self.embedding + rate * change)

    def reset(self) -> None:
        """Discard the adaptation, which has learned another object."""
        self.template = Template(*(part[:1].repeat(2, axis=0) for part in self.template))
        self.embedding = self._initial_embedding

    def correct(self, frame: Frame, box: Box) -> None:
        """Replace the initial template with a user's new `box`, and keep the dynamic template."""
        template, self.embedding = self._encode_box(frame, box)
        self._initial_embedding = self.embedding
        for part, previous_part in zip(template, self.template, strict=True):
            part[1] = previous_part[1]
        self.template = template

    def _encode_box(self, frame: Frame, box: Box) -> tuple[Template, np.ndarray]:
        region = create_search_region(box, TEMPLATE_CROP_SIZE)
        feature_map = self.matcher.encode_crop(region.crop(frame), region)
        embeddings = self.matcher.backend.to_numpy(feature_map.embeddings)[0]
        center = embeddings.shape[1] // 2
        embedding = normalize_vectors(embeddings[:, center, center])
        return self.matcher.extract_template(feature_map, box), embedding


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit length along the last axis."""
    return vectors / np.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-12)
