"""The camera's rotation between two frames, from orientations that the caller knows."""

from __future__ import annotations

import math

import numpy as np

from tracking_node.types import Box, CameraOrientation

_MAX_SPEED = 3.0
"""A target's highest speed, in its own sizes per second."""
_SPEED_MARGIN_SECONDS = 0.5
_MAX_PINHOLE_ANGLE = math.radians(60)
"""Farther from the optical axis, image coordinates grow linearly with the angle, so that every
direction has a position, also behind the camera."""
_MAX_PINHOLE_RADIUS = math.tan(_MAX_PINHOLE_ANGLE)


class CameraRotation:
    def __init__(self) -> None:
        self._orientation: CameraOrientation | None = None
        self._previous_orientation: CameraOrientation | None = None

    @property
    def is_known(self) -> bool:
        """Whether both the last frame and the one before it came with an orientation."""
        return self._orientation is not None and self._previous_orientation is not None

    def add_orientation(self, orientation: CameraOrientation | None) -> None:
        self._previous_orientation, self._orientation = self._orientation, orientation

    def rotate_box(self, box: Box) -> Box:
        """Move a box of the previous frame to the same direction in the last one."""
        assert self._orientation and self._previous_orientation
        direction = _to_direction(box.center, self._previous_orientation)
        return box.with_center(*_to_pixel(direction, self._orientation))

    def is_reachable(self, box: Box, start_box: Box, target_size: float, seconds: float) -> bool:
        """Return whether a target of `target_size` pixels can move from `start_box` to `box`."""
        assert self._orientation
        x, y = box.center
        direction, start_direction, edge_direction = (
            _to_direction(point, self._orientation)
            for point in ((x, y), start_box.center, (x + target_size, y))
        )
        cosines = np.clip([direction @ start_direction, direction @ edge_direction], -1, 1)
        angle, angular_size = np.arccos(cosines)
        return bool(angle < _MAX_SPEED * (seconds + _SPEED_MARGIN_SECONDS) * angular_size)


def _to_direction(pixel: tuple[float, float], orientation: CameraOrientation) -> np.ndarray:
    (focal_x, _, center_x), (_, focal_y, center_y), _ = orientation.camera_matrix.tolist()
    x, y = (pixel[0] - center_x) / focal_x, (pixel[1] - center_y) / focal_y
    radius = math.hypot(x, y) + 1e-12
    angle = math.atan(min(radius, _MAX_PINHOLE_RADIUS)) + max(radius - _MAX_PINHOLE_RADIUS, 0)
    scale = math.sin(angle) / radius
    return orientation.rotation @ np.array([x * scale, y * scale, math.cos(angle)])


def _to_pixel(direction: np.ndarray, orientation: CameraOrientation) -> tuple[float, float]:
    (focal_x, _, center_x), (_, focal_y, center_y), _ = orientation.camera_matrix.tolist()
    x, y, z = (direction @ orientation.rotation).tolist()
    sine = math.hypot(x, y) + 1e-12
    angle = math.atan2(sine, z)
    radius = math.tan(min(angle, _MAX_PINHOLE_ANGLE)) + max(angle - _MAX_PINHOLE_ANGLE, 0)
    return center_x + focal_x * x * radius / sine, center_y + focal_y * y * radius / sine
