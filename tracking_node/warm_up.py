"""Runs a model once while it loads, so that no target waits for kernel selection or capture."""

import numpy as np

from tracking_node.image.frame import ArrayFrame
from tracking_node.tracker import Model
from tracking_node.trackers.appearance.matcher import BATCH_SIZES
from tracking_node.trackers.appearance.model import AppearanceModel
from tracking_node.trackers.long_term.keyframe import KEYFRAME_TILE_SIZE
from tracking_node.trackers.long_term.search_schedule import BOX_CROP_SIZE
from tracking_node.trackers.search_region import create_search_region
from tracking_node.types import Box

_BOX = Box(140, 100, 40, 40)


def warm_up_model(model: Model) -> None:
    """Call each compiled function with every input shape that tracking uses on a GPU."""
    matcher = model.matcher
    if not matcher.backend.is_gpu:
        return
    frame = _create_frame()
    appearance = AppearanceModel(matcher, frame, _BOX)
    # SiamRPNBIG has another crop size for small targets.
    for box in (_BOX.scale(0.3), _BOX):
        short_term = model.create_short_term_tracker(frame, box, appearance)
        short_term.correct(frame, box)
        matches = short_term.localize(frame, box)
        # DiMP refines only a candidate with a high score.
        short_term.refine_box(frame, box, matches.candidates[0]._replace(initial_score=1.0))
        short_term.update_model(matches, box, has_distractor=True)
        matcher.extract_template(matches.feature_map, box)
    for size in (model.config.tile_size, KEYFRAME_TILE_SIZE, BOX_CROP_SIZE):
        appearance.search(frame, create_search_region(_BOX, size), [_BOX])
    if model.uses_batches and (request := short_term.create_search_request(_BOX)):
        for batch_size in BATCH_SIZES:
            matcher.search_batch(frame, [request] * batch_size)


def _create_frame() -> ArrayFrame:
    """Return a white square at `_BOX`. DiMP runs its IoU-Net only if it finds the target."""
    x, y, width, height = map(int, _BOX)
    image = np.zeros((240, 320, 3), np.uint8)
    image[y : y + height, x : x + width] = 255
    return ArrayFrame(image)
