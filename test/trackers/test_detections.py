"""Relating an external detector's boxes to the target."""

import pytest

from tracking_node import Box
from tracking_node.trackers.detections import DetectorInput
from tracking_node.trackers.motion import Motion

TARGET_BOX = Box(100, 100, 40, 100)
PERIOD_SECONDS = 0.2


def get_distractor_box(time):
    """Return a box that passes through the target's position after 2 s."""
    return TARGET_BOX.translate(100 * (time - 2), 0)


def add_frames(detector, indices, is_target_visible):
    for index in indices:
        time = index * PERIOD_SECONDS
        if is_target_visible:
            detector.record_verified(TARGET_BOX, time)
        boxes = [get_distractor_box(time), *[TARGET_BOX] * is_target_visible]
        detector.set_detections(boxes, time, TARGET_BOX)


@pytest.fixture
def detector():
    """Return an input that has seen the target and a distractor for 0.8 s."""
    detector = DetectorInput()
    add_frames(detector, range(5), is_target_visible=True)
    return detector


def test_detected_target_has_no_penalty(detector):
    assert detector.compute_penalty(Motion(TARGET_BOX, 0.9)) == 0


def test_undetected_position_is_penalized(detector):
    assert detector.compute_penalty(Motion(TARGET_BOX.translate(300, 0), 0.9)) > 0


def test_one_missed_detection_is_not_penalized(detector):
    add_frames(detector, [5], is_target_visible=False)
    assert detector.compute_penalty(Motion(TARGET_BOX, 1.1)) == 0


def test_distractor_stays_known_at_the_position_of_the_hidden_target(detector):
    add_frames(detector, range(5, 11), is_target_visible=False)
    undetected_penalty = detector.compute_penalty(Motion(TARGET_BOX.translate(300, 0), 2.0))
    assert detector.compute_penalty(Motion(get_distractor_box(2.0), 2.0)) > undetected_penalty


def test_stopped_detector_has_no_effect(detector):
    assert detector.compute_penalty(Motion(get_distractor_box(2.0), 2.0)) == 0
    assert detector.compute_iou(Motion(get_distractor_box(2.0), 2.0)) is None


def test_detector_of_another_class_has_no_effect():
    detector = DetectorInput()
    detector.record_verified(TARGET_BOX, 0.0)
    detector.set_detections([get_distractor_box(0.0)], 0.0, TARGET_BOX)
    assert detector.compute_penalty(Motion(TARGET_BOX, 0.1)) == 0


def test_frames_with_equal_stamps_are_matched():
    detector = DetectorInput()
    for box in (TARGET_BOX, TARGET_BOX.translate(1, 0)):
        detector.record_verified(box, 0.0)
    detector.set_detections([TARGET_BOX.translate(8, 0)], 0.0, TARGET_BOX)
    assert detector.correct_box(TARGET_BOX) == TARGET_BOX.translate(4, 0)


def test_late_detections_follow_the_image_shift(detector):
    for time in (0.9, 1.0, 1.1):
        detector.add_image_shift(80, 0, time)
    detector.set_detections([TARGET_BOX.translate(160, 0)], 1.0, TARGET_BOX.translate(240, 0))
    motion = Motion(TARGET_BOX.translate(240, 0), 1.1)
    assert (detector.compute_iou(motion), detector.compute_penalty(motion)) == (1, 0)
    assert detector.pop_candidate() == motion.box


def test_only_the_nearest_of_very_many_detections_are_candidates():
    detector = DetectorInput()
    boxes = [TARGET_BOX.translate(dx, 0) for dx in range(5000)]
    detector.set_detections(boxes[::-1], 0.0, TARGET_BOX)
    assert list(iter(detector.pop_candidate, None)) == boxes[:64]
