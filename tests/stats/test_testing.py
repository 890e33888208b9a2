"""Hypothesis tests, against SciPy."""

import numpy as np
import pytest
from helpers import analyze_table, build_well_table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import wellscope as ws
from wellscope.stats.testing import (
    MIN_P_VALUE,
    compute_two_sided_p_value,
    compute_welch_t,
    run_one_way_anova,
    run_student_t_test,
)

SAMPLE = np.random.default_rng(0).normal(1, 2, (5, 4))
REFERENCE = np.random.default_rng(1).normal(size=(9, 4))


@given(st.integers(0, 2**16))
def test_benjamini_hochberg_matches_scipy_and_ignores_nan(seed):
    p_values = np.random.default_rng(seed).random(20) ** 3
    actual = ws.stats.benjamini_hochberg(np.insert(p_values, 3, np.nan))
    np.testing.assert_allclose(actual, np.insert(stats.false_discovery_control(p_values), 3, np.nan))


def test_student_t_test_matches_scipy():
    np.testing.assert_allclose(run_student_t_test(SAMPLE, REFERENCE), tuple(stats.ttest_ind(SAMPLE, REFERENCE)))


def test_student_t_test_is_nan_without_variance_or_replicates():
    assert np.isnan(run_student_t_test(np.ones((3, 2)), np.zeros((3, 2)))).all()
    assert np.isnan(run_student_t_test(SAMPLE, REFERENCE[:1])).all()


def test_welch_t_matches_scipy():
    expected = stats.ttest_ind(SAMPLE, REFERENCE, equal_var=False).statistic
    np.testing.assert_allclose(compute_welch_t(SAMPLE, REFERENCE), expected)


def test_one_way_anova_matches_scipy():
    actual = run_one_way_anova(np.vstack([SAMPLE, REFERENCE]), np.repeat(["a", "b", "c"], [5, 3, 6]))
    np.testing.assert_allclose(actual, tuple(stats.f_oneway(SAMPLE, REFERENCE[:3], REFERENCE[3:])))


def test_p_value_is_floored_only_on_underflow():
    assert compute_two_sided_p_value(-40, 100) == pytest.approx(2 * stats.t.sf(40, 100), rel=1e-9, abs=0)
    assert compute_two_sided_p_value(1e6, 100) == MIN_P_VALUE


def test_readout_p_value_of_small_design_matches_scipy(tmp_path):
    table = build_well_table(["DMSO"] * 3 + ["a"] * 2, a=9)
    expected = stats.ttest_ind(table["f0"][3:], table["f0"][:3]).pvalue
    assert analyze_table(tmp_path, table, readout="f0").hits["p_value"].item() == pytest.approx(expected, rel=1e-4)
