"""Regression floors on a few real sequences. They are well below the measured figures."""

import pytest

from tracking_node.evaluation.scoring import evaluate
from tracking_node.media.sequences import find_clips, find_sequences
from tracking_node.models import load_model
from tracking_node.registry import BUILT_IN_TRACKERS

SEQUENCE_NAMES = [
    "DAVIS_drift-straight",
    "DAVIS_libby",
    "OTB_DragonBaby",
    "OTB_Man",
    "OTB_Toy",
    "TLD_pedestrian3",
    "VOT_car",
]


@pytest.fixture(scope="module", params=BUILT_IN_TRACKERS)
def factories(request):
    return {"tracker": load_model(request.param, device="cpu").new_tracker}


def test_single_object_accuracy(factories, sequences):
    scores = evaluate(factories, find_clips(sequences, SEQUENCE_NAMES))["tracker"]
    assert scores.auc > 0.7
    assert scores.long_term_f > 0.65
    assert scores.confidence.wrong_when_tracking < 0.05
    assert scores.vanish.reported_while_hidden < 0.1
    assert scores.vanish.found_again >= 0.6
    assert scores.vanish.lost_while_visible < 0.05


def test_people_accuracy(factories, people_directory):
    crowds = find_sequences(people_directory, ["MOT17-05"])
    scores = evaluate(factories, crowds, protocols=["people"])["tracker"]
    assert scores.people.wrong_object_rate < 0.1
    assert scores.people.recall > 0.75
    assert scores.people.auc > 0.6
