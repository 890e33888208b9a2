"""Column-wise hypothesis tests, and the false discovery rate."""

import numpy as np
from scipy.special import fdtrc, stdtr

from wellscope.core.arrays import Array

MIN_P_VALUE = 1e-300
"""The floor of every p-value, which keeps its logarithm finite."""


def benjamini_hochberg(p_values: Array) -> Array:
    """Adjust p-values for the false discovery rate (Benjamini and Hochberg 1995).

    Parameters
    ----------
    p_values
        A 1D array. NaN stays NaN, and does not count as a test.

    Returns
    -------
    The q-values, in the order of `p_values`.

    >>> benjamini_hochberg(np.array([0.01, np.nan, 0.04])).tolist()
    [0.02, nan, 0.04]
    """
    p_values = np.asarray(p_values, float)
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]
    adjusted = p_values[order] * test_count / np.arange(1, test_count + 1)
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum.accumulate(adjusted[::-1])[::-1]
    return np.asarray(np.minimum(q_values, 1))


def compute_two_sided_p_value(t: Array | float, degrees_of_freedom: Array | float) -> Array:
    """Return the two-sided p-value of the statistic `t` with `degrees_of_freedom`, floored at `MIN_P_VALUE`.

    >>> round(float(compute_two_sided_p_value(2.228, 10)), 3)
    0.05
    """
    return np.asarray(np.maximum(2 * stdtr(degrees_of_freedom, -np.abs(t)), MIN_P_VALUE))


def combine_p_values(p_values: Array, weights: Array) -> Array:
    """Return the weighted Simes p-value of each row of `p_values` (hypotheses, tests), for any test's null being false.

    Tests that are NaN or have no weight pass their weight to the others. A row without any test gives NaN.

    >>> combine_p_values(np.array([[0.01, 0.9], [0.01, np.nan]]), np.array([1.0, 1.0])).tolist()
    [0.02, 0.01]
    """
    order = np.argsort(p_values, axis=1)
    sorted_p_values = np.take_along_axis(p_values, order, axis=1)
    cumulative_weights = np.cumsum(np.where(np.isnan(sorted_p_values), 0, weights[order]), axis=1)
    adjusted = sorted_p_values * cumulative_weights[:, -1:] / np.where(cumulative_weights, cumulative_weights, np.nan)
    return np.asarray(np.fmin.reduce(adjusted, axis=1, initial=np.nan))


def compute_pooled_variance(sample: Array, reference: Array, degrees_of_freedom: int) -> Array:
    """Return each column's sum of squares within `sample` and within `reference`, over `degrees_of_freedom`."""
    sum_of_squares = len(sample) * sample.var(axis=0) + len(reference) * reference.var(axis=0)
    return np.asarray(sum_of_squares / degrees_of_freedom)


def run_student_t_test(sample: Array, reference: Array, reference_block_count: int = 1) -> tuple[Array, Array]:
    """Return t and the two-sided p-value for each column of `sample` against `reference`, with a pooled variance.

    `reference` may consist of `reference_block_count` blocks that were centered separately, each at the cost of one
    degree of freedom. Both results are NaN where there are too few rows, or where neither sample varies.
    """
    degrees_of_freedom = len(sample) - 1 + len(reference) - reference_block_count
    if not len(sample) or len(reference) < 2 or degrees_of_freedom < 1:
        return np.full(sample.shape[1], np.nan), np.full(sample.shape[1], np.nan)
    pooled_variance = compute_pooled_variance(sample, reference, degrees_of_freedom)
    pooled_variance = np.where(pooled_variance > 0, pooled_variance, np.nan)
    standard_error = np.sqrt(pooled_variance * (1 / len(sample) + 1 / len(reference)))
    t = (sample.mean(axis=0) - reference.mean(axis=0)) / standard_error
    return t, compute_two_sided_p_value(t, degrees_of_freedom)


def compute_welch_t(sample: Array, reference: Array) -> Array:
    """Return Welch's t for each column of `sample` against `reference`; 0 where neither varies."""
    variance = sample.var(axis=0, ddof=1) / len(sample) + reference.var(axis=0, ddof=1) / len(reference)
    standard_error = np.sqrt(variance)
    difference = sample.mean(axis=0) - reference.mean(axis=0)
    return np.asarray(difference / np.where(standard_error > 0, standard_error, np.inf))


def run_one_way_anova(values: Array, groups: Array) -> tuple[Array, Array]:
    """Return F and the p-value for each column of `values`, whose rows belong to `groups`.

    Both are NaN if there is one group, or if no group has two rows.
    """
    _, group_codes, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    group_means = np.stack([values[group_codes == code].mean(axis=0) for code in range(len(group_sizes))])
    between_squares = group_sizes @ (group_means - values.mean(axis=0)) ** 2
    within_squares = ((values - group_means[group_codes]) ** 2).sum(axis=0)
    between_df = len(group_sizes) - 1
    within_df = len(values) - len(group_sizes)
    if between_df < 1 or within_df < 1:
        return np.full_like(between_squares, np.nan), np.full_like(between_squares, np.nan)
    f = between_squares / between_df / np.maximum(within_squares / within_df, 1e-30)
    return f, np.maximum(fdtrc(between_df, within_df, f), MIN_P_VALUE)
