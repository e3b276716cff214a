"""The long-term layer's tuned values. `target-tracker evaluate --set NAME=VALUE` overrides them."""

from dataclasses import dataclass

from tracking_node.anchors import STRIDE
from tracking_node.errors import InputError


@dataclass(frozen=True)
class LongTermConfig:
    """A probability is the verifier's, that a candidate is the target.

    Evidence is that probability, smoothed over the candidate's recent frames in log-odds. A size is
    the target's geometric mean size.

    Raises:
        InputError: A time constant, interval or crop size is out of range.
    """

    # State machine
    min_probability: float = 0.3
    """The target is lost at once if its best candidate has a lower probability."""
    loss_evidence: float = 0.6
    """The target is lost when the evidence falls below this."""
    tracking_probability: float = 0.8
    """The state is `TRACKING`, and the models adapt, only from this probability."""
    adaptation_probability: float = 0.97
    """The templates' update rate rises from 0 at `tracking_probability` to its maximum here."""
    reacquisition_evidence: float = 0.75
    """A lost target is reported again, as `UNCERTAIN`, from this evidence."""
    confirmation_evidence: float = 0.85
    confirmation_seconds: float = 0.2
    """It is then `TRACKING` from this evidence, and after at least this time."""
    evidence_seconds: float = 0.07
    """The time constant of the evidence."""

    # Priors for cases that are too rare in the training video
    min_distractor_seconds: float = 0.25
    distractor_penalty: float = 5.0
    """Log-odds against an object that was seen beside the verified target for this long."""
    distractor_tolerance: float = 0.1
    """The penalty is waived if it is this much more similar to the target than to its past self."""
    border_tolerance: float = 0.1
    border_penalty: float = 40.0
    """Log-odds per unit of similarity below the target's mean, beyond the tolerance, against an
    object that appears mid-image after the target left through a border."""
    absence_seconds: float = 2.0
    crowd_penalty: float = 3.0
    """After that absence, log-odds per unit of the initial template's score on other objects."""
    crowd_exempt_similarity: float = 0.8
    """That penalty is waived for a candidate that is more similar to the gallery."""
    min_initial_score: float = 0.25
    min_initial_similarity: float = 0.55
    drift_seconds: float = 3.0
    drift_log_odds: float = 0.7
    """The limit, which means `UNCERTAIN`, for an object below both minimums for that long."""
    original_similarity: float = 0.9
    """An object that is more similar to the initial embedding outranks such a drifted one."""

    # Re-detection
    pending_probability: float = 0.15
    """From this probability, a search tile's candidate is localized in the next frame."""
    unverified_search_seconds: float = 0.7
    """After this time in `UNCERTAIN`, the rest of the image is also searched."""
    search_interval: int = 3
    """While a candidate is undecided, one in this many frames searches elsewhere."""
    tile_size: int = 240
    """Crop pixels searched in one frame. Its square sets the cost of a lost frame."""

    # Target and distractor models
    keyframe_seconds: float = 0.3
    """The interval between updates of the keyframe and the galleries."""
    keyframe_size: int = 560
    """Crop pixels, about 14 sizes. Objects inside are known as distractors after a loss."""
    max_tracklet_count: int = 24
    min_association_score: float = 0.8
    """The IoU plus cosine similarity from which a candidate continues a tracklet."""
    baseline_seconds: float = 1.0
    """The time constant of the target's typical similarity and size."""

    # Motion
    camera_check_score: float = 0.6
    camera_check_iou: float = 0.45
    """Below this score or IoU with the last box, the images are compared for camera motion."""
    min_tracked_shift: float = 0.4
    """Sizes. While the target is reported, a smaller shift of the image is ignored."""
    min_lost_shift: float = 0.03
    """The same while it is lost, as a fraction of the image per frame."""
    deadband: float = 0.02
    """Sizes. A smaller change of the reported box is suppressed, which removes jitter."""

    def __post_init__(self) -> None:
        for name in ("evidence_seconds", "baseline_seconds", "search_interval"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} is {getattr(self, name)}: it must be positive")
        if self.tile_size % STRIDE or not 80 <= self.tile_size <= 1024:
            raise InputError(f"tile_size is {self.tile_size}: expected 80, 96, ... 1024")
