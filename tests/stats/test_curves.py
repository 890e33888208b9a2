"""Dose-response fits, against simulated curves and SciPy."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import wellscope as ws
from wellscope.errors import InputError

DOSES = np.repeat(np.geomspace(0.01, 100, 9), 2)
NOISE = np.random.default_rng(0).normal(0, 0.02, 18)


def evaluate_hill_equation(dose, start, end, ec50, hill):
    return start + (end - start) * dose**hill / (dose**hill + ec50**hill)


def test_fit_curve_matches_scipy():
    responses = evaluate_hill_equation(DOSES, 1, 0.2, 0.7, 1.5) + NOISE
    expected, _ = curve_fit(evaluate_hill_equation, DOSES, responses, [1, 0.2, 0.7, 1.5])
    curve = ws.stats.fit_curve(DOSES, responses)
    assert curve.verdict == "complete"
    np.testing.assert_allclose([curve.start, curve.end, curve.ec50, curve.hill], expected, rtol=1e-3)


def test_predict_matches_hill_equation_and_has_an_inverse():
    curve = ws.stats.Curve("complete", start=1, end=0.2, midpoint=0.7, hill=1.5)
    doses = np.append(0, DOSES)
    np.testing.assert_allclose(curve.predict(doses), evaluate_hill_equation(doses, 1, 0.2, 0.7, 1.5))
    assert curve.find_dose(float(curve.predict(3))) == pytest.approx(3)
    assert np.isnan(curve.find_dose(0.1))


def test_ec50_interval_covers_ground_truth():
    doses = np.repeat(np.geomspace(0.01, 100, 9), 3)
    rng = np.random.default_rng(0)
    curves = [ws.stats.fit_curve(doses, 1 / (1 + doses / 0.7) + rng.normal(0, 0.05, 27)) for _ in range(60)]
    assert np.mean([curve.ec50_low <= 0.7 <= curve.ec50_high for curve in curves]) > 0.87


def test_fit_curve_excludes_outlier():
    responses = evaluate_hill_equation(DOSES, 1, 0.5, 1, 1) + NOISE
    responses[12] += 2
    responses[0] = np.nan
    curve = ws.stats.fit_curve(DOSES, responses)
    assert curve.outliers == (12,)
    assert curve.ec50 == pytest.approx(1, rel=0.3)
    assert ws.stats.fit_curve(DOSES, responses, robust=False).outliers == ()


def test_fit_curve_detects_bell_shape():
    assert ws.stats.fit_curve(DOSES, np.exp(-(np.log(DOSES) ** 2) / 4) + NOISE).verdict == "bell-shaped"


def test_constant_response_is_inactive():
    assert ws.stats.fit_curve(DOSES, np.ones(18)).verdict == "inactive"


def test_step_response_has_ec50_between_adjacent_doses():
    assert 1 < ws.stats.fit_curve(DOSES, DOSES > 2).ec50 < 3.2


def test_ec50_above_tested_doses_is_reported_as_bound():
    curve = ws.stats.fit_curve(DOSES, DOSES / (DOSES + 5000))
    assert np.isnan(curve.ec50)
    assert curve.bound == "above top dose"


def test_fixed_asymptotes_make_three_doses_testable():
    doses = np.array([0.5, 2, 8])
    responses = evaluate_hill_equation(doses, 1, 0, 2, 1)
    assert ws.stats.fit_curve(doses, responses).verdict == "not testable"
    assert ws.stats.fit_curve(doses, responses, start=1, end=0).ec50 == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    ("doses", "options", "message"),
    [(DOSES[1:], {}, "one response for each dose"), (np.log(DOSES), {}, "logarithms"), (DOSES, {"end": 0}, "start")],
)
def test_fit_curve_rejects_invalid_arguments(doses, options, message):
    with pytest.raises(InputError, match=message):
        ws.stats.fit_curve(doses, NOISE, **options)
