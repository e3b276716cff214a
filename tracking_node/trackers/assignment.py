"""Assigns observations to tracks, one to one."""

from collections.abc import Iterable
from typing import TypeVar

Track = TypeVar("Track")


def assign_greedily(pairs: Iterable[tuple[float, int, Track]]) -> dict[int, Track]:
    """Return a track for each observation index, from (score, index, track) by descending score."""
    assigned: dict[int, Track] = {}
    for _, index, track in sorted(pairs, key=lambda pair: -pair[0]):
        if index not in assigned and track not in assigned.values():
            assigned[index] = track
    return assigned
