from importlib.resources import files

import numpy as np
import pytest

import wellscope as ws
from training.evaluation import evaluate_model
from wellscope.segment.network import estimate_diameter_by_network, predict_nuclei
from wellscope.segment.network_input import NETWORK_DIAMETER


def build_constant_predictor(logit, log_scale=0.0):
    return lambda tile: np.stack([np.full(tile.shape, value) for value in (logit, logit, log_scale)])


@pytest.fixture(scope="module")
def field():
    return ws.simulate.cell_field(0, size=128, count=10)


@pytest.mark.parametrize(("logit", "expected_label"), [(-5, 0), (5, 1)])
def test_labels_come_from_the_given_predictor(field, logit, expected_label):
    labels = predict_nuclei(field.images["DNA"], NETWORK_DIAMETER, build_constant_predictor(logit))
    assert np.unique(labels).tolist() == [expected_label]


def test_diameter_comes_from_the_given_predictor(field):
    image = field.images["DNA"]
    diameter = estimate_diameter_by_network(image, build_constant_predictor(5))
    larger_diameter = estimate_diameter_by_network(image, build_constant_predictor(5, log_scale=np.log(1.5)))
    assert larger_diameter == pytest.approx(1.5 * diameter)
    assert estimate_diameter_by_network(image, build_constant_predictor(-5)) is None


def test_evaluation_of_the_bundled_model_matches_the_public_function():
    image, truth = ws.simulate.nuclei_field(0, size=128, cover=0.5)
    expected = ws.segment.score(ws.segment.nuclei(image), truth).f1
    assert expected > 0.5
    assert evaluate_model(files("wellscope.segment") / "nuclei.onnx", [(image, truth)]) == expected
