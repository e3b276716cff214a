"""Links a detector's boxes over time, so that a distractor stays known while the target is away."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tracking_node.trackers.assignment import assign_greedily
from tracking_node.trackers.motion import Motion
from tracking_node.types import Box

_MIN_LINK_IOU = 0.3
_MAX_GAP_SECONDS = 1.0
_MIN_DISTRACTOR_VOTES = 2
_MIN_VOTES, _MAX_VOTES = -3, 5
"""The votes are bounded, so that a track that changed its object is soon relabeled."""


@dataclass(eq=False)
class DetectionTrack:
    motion: Motion
    distractor_votes: int = 0
    """Its detections beside the verified target, minus its detections as the target."""

    @property
    def is_distractor(self) -> bool:
        return self.distractor_votes >= _MIN_DISTRACTOR_VOTES

    def add_vote(self, is_target: bool) -> None:
        votes = self.distractor_votes + (-1 if is_target else 1)
        self.distractor_votes = min(max(votes, _MIN_VOTES), _MAX_VOTES)


def link_detections(
    tracks: Sequence[DetectionTrack], boxes: Sequence[Box], time: float
) -> list[DetectionTrack]:
    """Return a track for each of `boxes`, by greedy IoU matching, then other recent tracks."""
    tracks = [track for track in tracks if time - track.motion.time < _MAX_GAP_SECONDS]
    assigned = assign_greedily(
        (iou, index, track)
        for track in tracks
        for index, iou in enumerate(map(track.motion.predict_box(time).iou, boxes))
        if iou > _MIN_LINK_IOU
    )
    for index, track in assigned.items():
        track.motion = track.motion.add_observation(boxes[index], time)
    return [
        *(assigned.get(i) or DetectionTrack(Motion(box, time)) for i, box in enumerate(boxes)),
        *(track for track in tracks if track not in assigned.values()),
    ]
