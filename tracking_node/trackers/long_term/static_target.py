"""Recognizes a target whose pixels have not changed since the user boxed it.

This needs no network, so it also holds for a repeating pattern or a patch that is no object.
"""

import cv2
import numpy as np

from tracking_node.image.frame import Frame
from tracking_node.types import Box

_PATCH_SIZE = 24
_CONTEXT_FACTOR = 1.3
_MAX_RELATIVE_DIFFERENCE = 0.1
"""The RMS difference from the user's patch, relative to that patch's standard deviation."""


class StaticTargetDetector:
    def __init__(self, frame: Frame, box: Box) -> None:
        self.box = box
        self._region = box.scale(_CONTEXT_FACTOR)
        self._patch = frame.crop(self._region, _PATCH_SIZE, _PATCH_SIZE)
        deviations = self._patch - self._patch.mean(axis=(0, 1))
        self._max_difference = _MAX_RELATIVE_DIFFERENCE * float(np.linalg.norm(deviations))

    def is_unchanged(self, frame: Frame) -> bool:
        patch = frame.crop(self._region, _PATCH_SIZE, _PATCH_SIZE)
        return bool(cv2.norm(patch, self._patch) <= self._max_difference)
