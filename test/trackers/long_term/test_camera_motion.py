import numpy as np
import pytest

from tracking_node.image.frame import ArrayFrame
from tracking_node.trackers.long_term.camera_motion import CameraMotion


def test_translation_is_estimated_from_the_images(scene):
    image = scene.render_frame(0)
    camera = CameraMotion(ArrayFrame(image))
    camera.add_frame(ArrayFrame(np.roll(image, (-40, 120), axis=(0, 1))))
    assert camera.estimate_translation() == pytest.approx((120, -40), abs=8)
