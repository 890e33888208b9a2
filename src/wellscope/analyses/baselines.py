"""Adjustment of each well's endpoint for its own value before treatment, by analysis of covariance."""

import numpy as np
from scipy.special import fdtrc, stdtr

from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code

_MIN_DEGREES_OF_FREEDOM = 6
"""Of the residuals among replicate wells, for a slope to be estimated."""
_MIN_SLOPE_T_STATISTIC = 3
"""A weaker slope would add as much noise as it removes."""
_IMBALANCE_P_VALUE = 0.001
"""Below this, the treatments differ in a feature at the first time point."""
_MAX_IMBALANCED_FRACTION = 0.1
"""If the treatments differ in more of the features, the first time point is after the treatment for all of them."""


def compute_baseline_adjustments(
    baselines: Array, endpoints: Array, replicate_group_ids: Array, *, is_pretreatment: bool
) -> Array:
    """Return the part of `endpoints` that `baselines` predicts; 0 where it predicts nothing or is NaN.

    Both arrays are (wells, features), and centered on the controls. The slope comes from the differences between
    replicate wells alone. Unless `is_pretreatment` is true, a feature in which the treatments already differ at
    baseline is not adjusted, since that would subtract their effects.
    """
    is_paired = np.isfinite(baselines) & np.isfinite(endpoints)
    paired_baselines = np.where(is_paired, baselines, np.nan)
    paired_endpoints = np.where(is_paired, endpoints, np.nan)
    groups = group_indices_by_code(replicate_group_ids)
    if not groups:
        return np.zeros(baselines.shape)
    well_counts = np.array([is_paired[indices].sum(axis=0) for indices in groups])
    baseline_means, baseline_residuals = _center_groups(paired_baselines, groups)
    _, endpoint_residuals = _center_groups(paired_endpoints, groups)
    degrees_of_freedom = np.maximum(well_counts - 1, 0).sum(axis=0)

    with np.errstate(divide="ignore", invalid="ignore"):
        baseline_squares = (baseline_residuals**2).sum(axis=0)
        slopes = (baseline_residuals * endpoint_residuals).sum(axis=0) / baseline_squares
        error_variances = ((endpoint_residuals - slopes * baseline_residuals) ** 2).sum(axis=0) / (
            degrees_of_freedom - 1
        )
        t_statistics = slopes * np.sqrt(baseline_squares / error_variances)
        is_adjusted = (degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM) & (t_statistics > _MIN_SLOPE_T_STATISTIC)
        if not is_pretreatment:
            variances = baseline_squares / degrees_of_freedom
            is_adjusted &= ~_detect_imbalance(baseline_means, well_counts, variances, degrees_of_freedom)
    return np.asarray(np.nan_to_num(baselines) * np.where(is_adjusted, slopes, 0))


def _center_groups(values: Array, groups: list[Array]) -> tuple[Array, Array]:
    """Return the mean of each of `groups`, and the residuals of `values` from it: 0 where undefined."""
    means = np.array([compute_nanmean(values[indices]) for indices in groups])
    residuals = np.zeros(values.shape)
    for indices, mean in zip(groups, means, strict=True):
        residuals[indices] = np.nan_to_num(values[indices] - mean)
    return means, residuals


def _detect_imbalance(means: Array, well_counts: Array, variances: Array, degrees_of_freedom: Array) -> Array:
    """Return the features in which the groups' `means` differ, by an F test or by their most extreme t statistic."""
    grand_means = np.nansum(means * well_counts, axis=0) / well_counts.sum(axis=0)
    squared_statistics = np.nan_to_num(well_counts * (means - grand_means) ** 2 / variances)
    contrast_counts = (well_counts > 0).sum(axis=0) - 1
    f_p_values = fdtrc(contrast_counts, degrees_of_freedom, squared_statistics.sum(axis=0) / contrast_counts)
    extreme_p_values = 2 * contrast_counts * stdtr(degrees_of_freedom, -np.sqrt(squared_statistics.max(axis=0)))
    is_imbalanced = np.minimum(f_p_values, extreme_p_values) < _IMBALANCE_P_VALUE
    return np.asarray(is_imbalanced | (is_imbalanced.mean() > _MAX_IMBALANCED_FRACTION))
