"""A constant-velocity model of a bounding box in the image."""

from __future__ import annotations

import math
from typing import NamedTuple

from tracking_node.types import Box

_VELOCITY_SECONDS = 0.2
"""The time constant of the velocity estimate."""
_MAX_EXTRAPOLATION_SECONDS = 0.7


class Motion(NamedTuple):
    """A box as observed at `time`, in seconds, with its velocity in pixels per second."""

    box: Box
    time: float
    velocity_x: float = 0.0
    velocity_y: float = 0.0

    def predict_box(self, time: float) -> Box:
        seconds = min(time - self.time, _MAX_EXTRAPOLATION_SECONDS)
        return self.box.translate(self.velocity_x * seconds, self.velocity_y * seconds)

    def add_observation(self, box: Box, time: float) -> Motion:
        """Return the motion after an observation of `box`. An older observation is ignored."""
        if time <= self.time:
            return self
        (x, y), (previous_x, previous_y) = box.center, self.box.center
        duration = time - self.time + _VELOCITY_SECONDS
        return Motion(
            box,
            time,
            (self.velocity_x * _VELOCITY_SECONDS + x - previous_x) / duration,
            (self.velocity_y * _VELOCITY_SECONDS + y - previous_y) / duration,
        )


def compute_rate(elapsed_seconds: float, time_constant: float) -> float:
    """Return the weight of a new value in an exponential moving average."""
    return 1 - math.exp(-max(elapsed_seconds, 0) / time_constant)


def apply_deadband(box: Box, previous_box: Box, deadband_ratio: float) -> Box:
    """Suppress jitter by interpolating `box` toward `previous_box`.

    A change of at most `deadband_ratio * box.mean_size` pixels returns `previous_box`. Above that,
    the weight of `previous_box` falls with the inverse square of the change.
    """
    size = box.mean_size
    change = math.dist(box.center, previous_box.center) + abs(size - previous_box.mean_size)
    return box.interpolate(previous_box, min(deadband_ratio * size / (change + 1e-9), 1) ** 2)
