"""Training, saving and loading classifiers."""

import json

import numpy as np
import polars as pl
import pytest

import wellscope as ws


@pytest.mark.parametrize("method", ["ensemble", "hill"])
def test_saved_classifier_predicts_held_out_objects(tmp_path, method):
    labels = np.repeat(["well", "poor"], 40)
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(80, 3)) + np.repeat([0, 10], 40)[:, None])
    ws.curate.train_classifier(table[::2], labels[::2], method=method).save(tmp_path / "model.npz")
    assert (ws.curate.Classifier.load(tmp_path / "model.npz").predict(table[1::2]) == labels[1::2]).all()


def test_features_are_selected_inside_the_folds():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2000)))
    classifier = ws.curate.train_classifier(noise, np.repeat(["a", "b"], 30), method="hill-published")
    assert classifier.summary["accuracy"] < 0.7


def test_file_format_1_is_loaded(tmp_path):
    metadata = json.dumps({"format": 1, "features": ["x"], "classes": ["a", "b"], "summary": {}})
    linear_model = {"0/weights": [[1.0]], "0/offset": [0.0], "0/steepness": 1.0, "0/centre": [5.0], "0/scale": [2.0]}
    tree = {"1/roots": [0], "1/left": [1, -1, -1], "1/right": [2, -1, -1], "1/feature": [0] * 3, "1/cut": [6.0] * 3}
    tree["1/shares"] = [[0.5, 0.5], [1.0, 0.0], [0.0, 1.0]]
    np.savez(tmp_path / "model.npz", json=metadata, fill=[5.0], **linear_model, **tree)
    probabilities = ws.curate.Classifier.load(tmp_path / "model.npz").predict_probabilities(
        np.array([[np.nan], [99.0]])
    )
    np.testing.assert_allclose(probabilities, [[0.75, 0.25], [0, 1]], atol=1e-9)
