"""Metrics of clusters, against scikit-learn and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import tukey_hsd
from sklearn.metrics import adjusted_rand_score, mutual_info_score

import wellscope as ws
from wellscope.discover.cluster_metrics import run_tukey_kramer_test


@given(st.integers(0, 2**16))
def test_agreement_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(0, 9, 30))
    other_labels = np.sort(rng.integers(0, 12, 30))[::-1]
    actual = ws.discover.agreement(labels, other_labels)
    assert actual.adjusted_rand_index == pytest.approx(adjusted_rand_score(labels, other_labels))
    assert actual.mutual_information == pytest.approx(mutual_info_score(labels, other_labels) / np.log(2))


def test_null_information_permutes_whole_units():
    wells = np.repeat(np.arange(4), 50)
    assert ws.discover.agreement(wells, wells, units=wells).by_chance == pytest.approx(2)
    assert ws.discover.agreement(wells, wells).by_chance < 0.1


def test_tukey_kramer_test_matches_scipy():
    labels = np.repeat([0, 1, 2], [5, 8, 12])
    values = np.random.default_rng(0).normal(size=(25, 3)) + labels[:, None] * [0, 0.8, 5]
    actual = run_tukey_kramer_test(values, labels)
    for column in range(3):
        p_values = tukey_hsd(*(values[labels == label, column] for label in range(3))).pvalue
        np.testing.assert_array_equal(actual[:, column], (p_values < 0.05).sum(axis=1))
