"""Redundant features, against NumPy and simulated correlations."""

import numpy as np

from wellscope.profiles.selection import correlate_features, find_redundant_features


def test_feature_correlations_match_numpy():
    values = np.random.default_rng(0).normal(size=(50, 4))
    np.testing.assert_allclose(correlate_features(values), np.corrcoef(values.T), atol=1e-6)


def test_feature_correlated_only_with_dropped_feature_is_retained():
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    assert find_redundant_features(np.column_stack([x, x + y, y, -y]), 0.6).tolist() == [-1, 0, -1, 2]
