"""Rejects a box that has nothing to track."""

import cv2
import numpy as np

from tracking_node.errors import InvalidBoxError
from tracking_node.image.frame import Frame
from tracking_node.types import Box

_CONTEXT_FACTOR = 1.3
_MIN_CONTRAST = 6
"""The range of gray levels, after smoothing, below which a region is blank."""


def validate_texture(frame: Frame, box: Box) -> None:
    """Raise `InvalidBoxError` if `box` and its surroundings have one uniform color."""
    pixels = cv2.blur(frame.crop(box.scale(_CONTEXT_FACTOR), 96, 96), (7, 7))
    if np.ptp(pixels, axis=(0, 1)).max() < _MIN_CONTRAST:
        raise InvalidBoxError(
            "the box covers a blank region with no texture or edges: draw it around an object"
        )
