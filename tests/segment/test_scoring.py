import numpy as np
import pytest

import wellscope as ws
from wellscope.errors import InputError


def test_splits_and_merges_are_counted():
    truth = np.repeat([[1, 1, 0, 2, 3, 0, 4]], 4, axis=0)
    predicted = np.repeat([[1, 2, 0, 3, 3, 0, 9]], 4, axis=0)
    metrics = ws.segment.score(predicted, truth)
    assert (metrics.splits, metrics.merges, metrics.f1_by_iou[0.9], metrics.pixel_f_measure) == (1, 1, 0.25, 1)


def test_two_halves_match_one_object_once():
    assert ws.segment.score(np.array([[1, 2]]), np.array([[1, 1]])).f1 == pytest.approx(2 / 3)


def test_metrics_are_pooled_over_images():
    predicted = [np.array([[1, 1, 1, 0]]), np.array([[0, 0, 0, 0]])]
    truth = [np.array([[1, 1, 0, 0]]), np.array([[1, 0, 2, 2]])]
    metrics = ws.segment.score(iter(predicted), iter(truth))
    assert (metrics.found_objects, metrics.true_objects, metrics.f1) == (1, 3, 0.5)
    assert metrics.mean_f1 == pytest.approx(0.2)
    assert (metrics.pixel_precision, metrics.pixel_recall, metrics.pixel_iou) == (2 / 3, 2 / 5, 2 / 6)


def test_empty_label_images_agree():
    metrics = ws.segment.score(np.zeros((3, 3), int), np.zeros((3, 3), int))
    assert (metrics.mean_f1, metrics.pixel_iou) == (1, 1)


def test_shape_mismatch_is_rejected():
    with pytest.raises(InputError, match=r"\(2, 3\).*\(3, 2\)"):
        ws.segment.score(np.zeros((2, 3), int), np.zeros((3, 2), int))
