"""Drivers, on z-scores with known effects."""

import numpy as np
import pytest
from profile_fixtures import build_normalized_profiles

from wellscope.analyses.drivers import describe_drivers

TREATMENTS = ["DMSO"] * 30 + [f"c{index // 3}" for index in range(90)]
FIRST_WELLS = np.arange(30, 33)


@pytest.fixture
def z_scores():
    """Return noise in which the first compound shifts `f0` by 8 and `f1` by -6."""
    values = np.random.default_rng(0).normal(size=(len(TREATMENTS), 20))
    values[FIRST_WELLS, :2] += [8, -6]
    return values


def compute_drivers(z_scores):
    (text,) = describe_drivers(build_normalized_profiles({"treatment": TREATMENTS}, z_scores), [FIRST_WELLS])
    return {name: float(change) for name, change, _ in map(str.split, text.split("; "))}


def test_changes_are_in_control_standard_deviations(z_scores):
    drivers = compute_drivers(z_scores)
    assert list(drivers)[:2] == ["f0", "f1"]
    assert [drivers["f0"], drivers["f1"]] == pytest.approx(np.median(z_scores[FIRST_WELLS, :2], axis=0), rel=0.15)


def test_feature_that_is_constant_only_in_controls_does_not_lead(z_scores):
    z_scores[30:, 5] = np.random.default_rng(1).exponential(3000, 90)
    assert list(compute_drivers(z_scores))[:2] == ["f0", "f1"]


@pytest.mark.parametrize("changes", [[500, 0, 0], [50, 50, -50]])
def test_replicates_must_agree(z_scores, changes):
    z_scores[FIRST_WELLS, 5] = changes
    assert "f5" not in compute_drivers(z_scores)


def test_group_without_wells_has_no_drivers(z_scores):
    normalized = build_normalized_profiles({"treatment": TREATMENTS}, z_scores)
    assert describe_drivers(normalized, [np.empty(0, int)]) == [None]


def test_feature_that_scatters_among_unreplicated_samples_does_not_lead():
    treatments = ["DMSO"] * 8 + [f"c{index}" for index in range(80)]
    z_scores = np.random.default_rng(0).normal(size=(88, 20))
    z_scores[8:, 5] *= 1000
    z_scores[8, [0, 5]] = [8, 2500]
    (text,) = describe_drivers(build_normalized_profiles({"treatment": treatments}, z_scores), [np.array([8])])
    assert text.startswith("f0 +")
