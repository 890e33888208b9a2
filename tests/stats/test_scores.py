"""Linear scores of the controls, on simulated wells."""

import numpy as np
import pytest

from wellscope.stats.scores import cross_validate_scores, fit_score

IS_POSITIVE = np.arange(32) % 2 == 1


def test_score_selects_informative_feature_and_maps_controls_to_zero_and_one():
    values = np.random.default_rng(0).normal(size=(32, 30))
    values[IS_POSITIVE, 7] += 20
    score = fit_score(values, IS_POSITIVE)
    assert score.columns.tolist() == [7]
    assert score(values[~IS_POSITIVE]).mean() == pytest.approx(0)
    assert score(values[IS_POSITIVE]).mean() == pytest.approx(1)
    np.testing.assert_allclose(cross_validate_scores(values, IS_POSITIVE, score), score(values))


def test_cross_validated_scores_do_not_separate_noise():
    values = np.random.default_rng(0).normal(size=(32, 500))
    scores = cross_validate_scores(values, IS_POSITIVE, fit_score(values, IS_POSITIVE))
    assert scores[IS_POSITIVE].mean() - scores[~IS_POSITIVE].mean() < 0.4


@pytest.mark.parametrize(("preferred_shift", "expected_column"), [(80, 3), (10, 7)])
def test_preferred_feature_is_selected_only_if_z_prime_is_close(preferred_shift, expected_column):
    values = np.random.default_rng(0).normal(size=(32, 30))
    values[IS_POSITIVE, 7] += 200
    values[IS_POSITIVE, 3] += preferred_shift
    assert fit_score(values, IS_POSITIVE, [np.array([2, 3])]).columns.tolist() == [expected_column]
