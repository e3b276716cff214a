"""The camera's motion between two frames, estimated from the images."""

from __future__ import annotations

import math

import cv2
import numpy as np

from tracking_node.image.frame import Frame

_THUMBNAIL_SIZE = 48
_MIN_CORRELATION = 0.2
"""The phase correlation's response, which unrelated images rarely reach."""
_TAPER = np.minimum(np.hanning(_THUMBNAIL_SIZE + 2)[1:-1] * 6, 1).astype(np.float32)
_BORDER_WINDOW = np.outer(_TAPER, _TAPER)
"""This keeps the image border from correlating with itself."""


class CameraMotion:
    """Adding a frame is cheap. Images are only compared by `estimate_translation`."""

    def __init__(self, frame: Frame) -> None:
        self._pixels = self._previous_pixels = _subsample(frame)
        self._image_size = frame.width, frame.height

    def add_frame(self, frame: Frame) -> None:
        self._previous_pixels, self._pixels = self._pixels, _subsample(frame)
        self._image_size = frame.width, frame.height

    def estimate_translation(self) -> tuple[float, float]:
        """Return the shift in pixels since the previous frame, or zeros if it is unclear."""
        thumbnails = map(_create_thumbnail, (self._previous_pixels, self._pixels))
        (dx, dy), response = cv2.phaseCorrelate(*thumbnails)
        if not (response > _MIN_CORRELATION and math.isfinite(dx + dy)):
            return 0.0, 0.0
        width, height = self._image_size
        return dx * width / _THUMBNAIL_SIZE, dy * height / _THUMBNAIL_SIZE


def _subsample(frame: Frame) -> np.ndarray:
    plane = frame.get_intensity_plane()
    step_y, step_x = (max(length // (2 * _THUMBNAIL_SIZE), 1) for length in plane.shape)
    return plane[::step_y, ::step_x].copy()


def _create_thumbnail(pixels: np.ndarray) -> np.ndarray:
    thumbnail = cv2.resize(
        np.nan_to_num(pixels.astype(np.float32)),
        (_THUMBNAIL_SIZE, _THUMBNAIL_SIZE),
        interpolation=cv2.INTER_AREA,
    )
    return (thumbnail - thumbnail.mean()) * _BORDER_WINDOW
