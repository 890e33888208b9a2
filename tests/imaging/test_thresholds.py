import numpy as np
import pytest
from skimage import filters

from wellscope.imaging.thresholds import (
    compute_isodata_threshold,
    compute_max_correlation_threshold,
    compute_multiotsu_centroids,
    compute_otsu_threshold,
)

VALUES = np.random.default_rng(0).gamma(2, 20, 5000)
BIN_WIDTH = np.ptp(VALUES) / 256


def test_otsu_threshold_matches_scikit_image():
    assert compute_otsu_threshold(VALUES) == pytest.approx(filters.threshold_otsu(VALUES), abs=BIN_WIDTH)


def test_max_correlation_threshold_maximizes_the_correlation():
    def compute_correlation(threshold):
        return np.corrcoef(VALUES, threshold < VALUES)[0, 1]

    max_correlation = max(map(compute_correlation, np.percentile(VALUES, range(5, 99))))
    assert compute_correlation(compute_max_correlation_threshold(VALUES)) > max_correlation - 1e-3


def test_isodata_threshold_is_midway_between_the_class_means():
    threshold = compute_isodata_threshold(VALUES)
    is_foreground = threshold < VALUES
    assert threshold == pytest.approx((VALUES[is_foreground].mean() + VALUES[~is_foreground].mean()) / 2)


def test_multiotsu_centroids_recover_three_unequal_modes():
    values = np.random.default_rng(0).normal(np.repeat([10, 60, 200], [3000, 500, 200]), 4)
    np.testing.assert_allclose(compute_multiotsu_centroids(values), [10, 60, 200], atol=1)


@pytest.mark.parametrize("compute_threshold", [compute_otsu_threshold, compute_isodata_threshold])
def test_threshold_of_constant_values_is_that_value(compute_threshold):
    assert compute_threshold(np.full(9, 7)) == 7
