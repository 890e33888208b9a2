"""Prediction of mechanisms, on hand-computed examples."""

import numpy as np
import pytest
from scipy.special import softmax

from wellscope.stats.neighbors import (
    compute_cosine_similarities,
    estimate_null_similarity,
    predict_mechanism_by_vote,
    predict_nearest_mechanism,
)

SIMILARITIES = np.array([0.99, 0.6, 0.8, 0.7])
MECHANISMS = np.array(["a", "b", "c", "b"])
IS_ELIGIBLE = np.array([False, True, True, True])


def test_nearest_mechanism_skips_ineligible_references():
    prediction = predict_nearest_mechanism(SIMILARITIES, MECHANISMS, IS_ELIGIBLE, 0.5)
    assert prediction.mechanism == "c"
    assert prediction.reference_indices.tolist() == [2, 3, 1]
    assert prediction.certainty == pytest.approx(softmax([8, 7, 5])[0])


def test_nearest_mechanism_requires_more_than_null_similarity():
    assert predict_nearest_mechanism(SIMILARITIES, MECHANISMS, IS_ELIGIBLE, 0.9).mechanism == "unlike any reference"
    assert predict_nearest_mechanism(SIMILARITIES, MECHANISMS, np.zeros(4, bool), 0).mechanism is None


@pytest.mark.parametrize(("neighbor_count", "expected"), [(2, "c"), (3, "b")])
def test_vote_selects_majority_and_breaks_ties_by_similarity(neighbor_count, expected):
    assert predict_mechanism_by_vote(SIMILARITIES, MECHANISMS, IS_ELIGIBLE, neighbor_count).mechanism == expected


@pytest.mark.parametrize(("null_count", "max_scale"), [(0, 1), (2000, 10)])
def test_noise_exceeds_null_similarity_at_nominal_rate(null_count, max_scale):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6005, 30)) * np.geomspace(1, max_scale, 30)
    cosines = compute_cosine_similarities(rows[5:], rows[:5])
    threshold = estimate_null_similarity(cosines[:null_count], np.array(list("abcde")), 30, 0.05)
    assert (cosines[2000:].max(axis=1) > threshold).mean() == pytest.approx(0.05, abs=0.015)
