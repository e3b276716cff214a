"""A copy of the verified target's surroundings, which is searched for distractors after a loss.

An object that the keyframe shows beside the target cannot be the target, however similar it is.
"""

from __future__ import annotations

import numpy as np

from tracking_node.image.frame import ArrayFrame, Frame
from tracking_node.trackers.long_term.association import are_distinct
from tracking_node.trackers.long_term.target_model import TargetModel
from tracking_node.trackers.long_term.tiles import TileScheduler, compute_tile_scale
from tracking_node.types import Box

KEYFRAME_TILE_SIZE = 208
_MAX_COPY_SCALE = 1.5
"""Up to this scale the pixels are copied, which is much faster than resampling them."""


class Keyframe:
    """`size` crop pixels around `target_box`. Creating one runs no network."""

    def __init__(self, frame: Frame, target_box: Box, size: int, time: float) -> None:
        tile_scale = compute_tile_scale(target_box)
        self._scale = scale = tile_scale if tile_scale > _MAX_COPY_SCALE else 1
        extent = size * tile_scale
        area = Box.from_center(*target_box.center, extent, extent).intersection(frame.bounds)
        left, top = int(area.x), int(area.y)
        self._origin: tuple[float, float] = left, top
        width, height = max(int(area.width / scale), 1), max(int(area.height / scale), 1)
        source = Box(left, top, width * scale, height * scale)
        self._image = ArrayFrame(frame.crop(source, width, height))
        self._target_box = Box(*(value / scale for value in target_box.translate(-left, -top)))
        self._tile_scale, self._tiles = tile_scale / scale, TileScheduler(KEYFRAME_TILE_SIZE)
        self.time, self.is_searched = time, False

    def translate(self, dx: float, dy: float) -> None:
        """Translate the keyframe by a shift of the camera's image."""
        self._origin = self._origin[0] + dx, self._origin[1] + dy

    def crop_target(self, width: int, height: int) -> np.ndarray:
        return self._image.crop(self._target_box, width, height)

    def search_next_tile(self, target: TargetModel) -> None:
        """Add one more tile's objects and background to `target`'s distractors."""
        image, target_box = self._image, self._target_box
        region = self._tiles.get_next_tile(image.bounds, self._tile_scale, target_box.center)
        self.is_searched = not self._tiles.remaining_count
        feature_map, (_, *candidates) = target.appearance.search(image, region, [target_box])
        target.add_background(feature_map, image.bounds, target_box)
        distractors = [
            candidate._replace(box=self._to_image_box(candidate.box))
            for candidate in candidates
            if are_distinct(candidate.box, target_box)
            and not are_distinct(candidate.box, image.bounds)
        ]
        target.pool.add_distractors(distractors, target.context.time, target.history.tracklet)

    def _to_image_box(self, box: Box) -> Box:
        return Box(*(value * self._scale for value in box)).translate(*self._origin)
