"""Chooses where to search for a lost target: one region in each frame."""

from __future__ import annotations

from collections import defaultdict
from itertools import cycle

import cv2

from tracking_node.image.frame import Frame
from tracking_node.trackers.detections import DetectorInput
from tracking_node.trackers.long_term.keyframe import Keyframe
from tracking_node.trackers.long_term.tiles import TileScheduler, compute_tile_scale
from tracking_node.trackers.search_region import SearchRegion, create_search_region
from tracking_node.types import Box

BOX_CROP_SIZE = 112
"""Crop pixels in which a box from a detector or from the coarse search is evaluated."""
_SCHEDULE = ("local", "sweep", "zoom", "local", "sweep", "zoom", "sweep")
_ZOOM_FACTORS = (1.7, 0.6, 1.7, 0.6, 2.9, 0.35, None)
"""Multiples of the expected size. None stands for the initial size."""
_LOCAL_ZOOM_FACTOR = 1.15
_MAX_FINE_TILE_COUNT = 40
"""If a sweep takes more tiles, every second frame searches coarsely."""
_COARSE_TARGET_SIZE = 8
"""The target's size in the coarse search, in pixels."""


class SearchScheduler:
    """Alternates between the expected position and sweeps of the whole image at several scales."""

    def __init__(self, tile_size: int, initial_size: float) -> None:
        self._tile_size, self._initial_size = tile_size, initial_size
        self._schedule, self._zoom_factors = cycle(_SCHEDULE), cycle(_ZOOM_FACTORS)
        self._sweeps: dict[object, TileScheduler] = defaultdict(lambda: TileScheduler(tile_size))
        self._step_count = 0

    def get_next_region(
        self, frame: Frame, expected_box: Box, keyframe: Keyframe, detector: DetectorInput
    ) -> tuple[SearchRegion, Box]:
        """Return the region to search, and the most likely box in it."""
        self._step_count += 1
        scale, center = compute_tile_scale(expected_box), expected_box.center
        tile_count = frame.bounds.area / (scale * self._tile_size) ** 2
        if self._step_count % 2:
            box = detector.pop_candidate()
            if not box and tile_count > _MAX_FINE_TILE_COUNT:
                box = self._search_coarsely(frame, expected_box, keyframe)
            if box:
                return create_search_region(box, BOX_CROP_SIZE), box
        task = next(self._schedule)
        if task == "local":
            box = expected_box.scale(_LOCAL_ZOOM_FACTOR)
            return create_search_region(box, self._tile_size), expected_box
        factor = 1.0 if task == "sweep" else next(self._zoom_factors)
        box = expected_box.scale(factor or self._initial_size / expected_box.mean_size)
        region = self._sweeps[factor].get_next_tile(frame.bounds, compute_tile_scale(box), center)
        return region, box.with_center(region.center_x, region.center_y)

    def _search_coarsely(self, frame: Frame, expected_box: Box, keyframe: Keyframe) -> Box:
        """Return the best match of the target's pixels in one tile of the downsampled image."""
        scale = max(expected_box.mean_size / _COARSE_TARGET_SIZE, 1.0)
        region = self._sweeps["coarse"].get_next_tile(frame.bounds, scale, expected_box.center)
        crop_box = region.to_crop_box(expected_box)
        width, height = (
            min(max(round(length), 2), region.size) for length in (crop_box.width, crop_box.height)
        )
        template = keyframe.crop_target(width, height)
        differences = cv2.matchTemplate(region.crop(frame), template, cv2.TM_SQDIFF)
        left, top = cv2.minMaxLoc(differences)[2]
        return region.to_image_box(
            Box(left - region.size / 2, top - region.size / 2, width, height)
        )
