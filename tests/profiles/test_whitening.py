"""Whitening, against its definition and scikit-learn's Ledoit-Wolf covariance."""

import numpy as np
import pytest
from sklearn.covariance import LedoitWolf

import wellscope as ws


def test_whitening_is_regularized_with_more_features_than_rows():
    training_rows, test_rows = np.random.default_rng(0).normal(100, 1, (2, 10, 50))
    assert np.abs(ws.profiles.Whitener.fit(training_rows).transform(test_rows)).max() < 10


def test_whitening_without_shrinkage_gives_identity_covariance():
    rng = np.random.default_rng(0)
    rows = 100 + rng.normal(size=(2000, 5)) @ rng.normal(size=(5, 5))
    whitened = ws.profiles.Whitener.fit(rows, shrinkage=0).transform(rows)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(5), atol=0.01)


@pytest.mark.parametrize("row_count", [10, 200])
def test_squared_norms_match_ledoit_wolf(row_count):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(row_count + 5, 20)) @ rng.normal(size=(20, 20))
    whitener = ws.profiles.Whitener.fit(rows[:row_count])
    expected = LedoitWolf().fit(rows[:row_count]).mahalanobis(rows)
    np.testing.assert_allclose(whitener.compute_squared_norms(rows - whitener.center), expected)
    np.testing.assert_allclose((whitener.transform(rows) ** 2).sum(axis=1), expected)
