"""Moving boxes by the camera's known rotation."""

import math

import cv2
import numpy as np
import pytest

from tracking_node import Box, CameraOrientation
from tracking_node.trackers.camera_rotation import CameraRotation

CAMERA_MATRIX = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


def pan_camera(box, yaw_angles):
    camera = CameraRotation()
    for yaw in yaw_angles:
        rotation = cv2.Rodrigues(np.array([0.0, yaw, 0.0]))[0]
        camera.add_orientation(CameraOrientation(CAMERA_MATRIX, rotation))
        box = camera.rotate_box(box) if camera.is_known else box
    return box


def test_known_rotation_moves_a_box_by_the_pinhole_model():
    box = pan_camera(Box(310, 230, 20, 20), [0, 0.3])
    assert box.center == pytest.approx((320 - 500 * math.tan(0.3), 240))


def test_box_returns_after_a_full_turn():
    box = Box(100, 50, 20, 20)
    assert pan_camera(box, np.linspace(0, 2 * math.pi, 50)).center == pytest.approx(box.center)
