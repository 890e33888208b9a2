"""Curves of simulated series with shared errors, outliers and differences between experiments."""

import numpy as np
import pytest

from wellscope.stats.curves import to_log_doses
from wellscope.stats.series_curves import DoseResponses, fit_series_curve

DOSES = np.concatenate([np.zeros(4), np.geomspace(0.01, 100, 9)])


def fit_responses(doses, responses, experiment_ids=None, covariance=None):
    experiment_ids = np.zeros(len(doses), int) if experiment_ids is None else experiment_ids
    covariance = np.zeros((len(doses), len(doses))) if covariance is None else covariance
    return fit_series_curve(DoseResponses(to_log_doses(doses), responses, experiment_ids, covariance))


@pytest.mark.parametrize("experiment_count", [2, 3])
def test_interval_covers_ec50_that_varies_between_experiments(experiment_count):
    rng = np.random.default_rng(0)
    doses = np.tile(DOSES, 2 * experiment_count)
    experiment_ids = np.repeat(np.arange(experiment_count), 2 * len(DOSES))
    miss_count = 0
    for _ in range(60):
        ec50s = rng.lognormal(0, 0.5, experiment_count)[experiment_ids]
        curve = fit_responses(doses, rng.normal(doses / (doses + ec50s), 0.03), experiment_ids)
        miss_count += not curve.ec50 > 0 or curve.ec50_low > 1 or curve.ec50_high < 1
    assert miss_count <= 7


def test_effect_in_one_of_three_experiments_gives_no_ec50():
    doses = np.tile(DOSES, 12)
    experiment_ids = np.repeat([0, 1, 2], 4 * len(DOSES))
    responses = np.random.default_rng(0).normal((experiment_ids == 0) * doses / (doses + 1), 0.2)
    assert np.isnan(fit_responses(doses, responses, experiment_ids).ec50)


def test_single_outlier_at_top_dose_gives_no_ec50():
    for seed in range(10):
        responses = np.random.default_rng(seed).normal(15 * (DOSES == 100), 1)
        assert np.isnan(fit_responses(DOSES, responses).ec50)


def test_trend_within_shared_error_is_inactive():
    trend = 8 * DOSES / (DOSES + 1)
    responses = np.random.default_rng(0).normal(trend, 0.5)
    assert fit_responses(DOSES, responses).ec50 == pytest.approx(1, rel=0.5)
    assert fit_responses(DOSES, responses, covariance=np.outer(trend, trend)).verdict == "inactive"


def test_most_of_effect_at_lowest_dose_is_below_range():
    doses = np.repeat([0, 0.1, 0.3, 1], 4)
    responses = np.random.default_rng(0).normal(np.repeat([0, 70, 82, 100], 4), 2)
    assert fit_responses(doses, responses).bound == "below lowest dose"


def test_too_few_doses_are_not_testable_with_reason():
    curve = fit_responses(np.array([0, 0, 1, 1.0]), np.arange(4.0))
    assert curve.verdict == "not testable"
    assert "4 wells at 1 dose" in curve.reason
