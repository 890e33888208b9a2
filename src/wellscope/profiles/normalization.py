"""Centering and scaling of the wells of all plates."""

import numpy as np

from wellscope.core.arrays import Array, compute_nanmean, compute_nanmedian, group_indices_by_code

_ASINH_COFACTOR = 3
"""In standard deviations."""
MIN_RELATIVE_SCALE = 1e-6
"""A scale below this fraction of a feature's magnitude is rounding error."""
_MAX_ROW_COUNT = 2000
_MAD_TO_STD = 1.4826
_MAX_ROBUST_Z_SCORE = 4
_MIN_UNCLIPPED_FRACTION = 0.8


def apply_asinh_transform(z_scores: Array, cofactor: float = _ASINH_COFACTOR) -> Array:
    """Return `cofactor * asinh(z_scores / cofactor)`: near linear within `cofactor`, and logarithmic beyond it.

    >>> apply_asinh_transform(np.array([-1, 0, 100])).round(1).tolist()
    [-1.0, 0.0, 12.6]
    """
    return np.asarray(cofactor * np.arcsinh(z_scores / cofactor))


def compute_block_medians(values: Array, blocks: Array, is_reference: Array) -> Array:
    """Return, for each well of `values`, the median of the wells of its block where `is_reference` is true.

    `blocks` holds each well's non-negative block code. A block without a reference value gets the median of all the
    reference wells.

    >>> values = np.array([[1.0], [9.0], [5.0], [7.0]])
    >>> compute_block_medians(values, np.array([0, 0, 1, 2]), np.array([True, False, True, False])).ravel().tolist()
    [1.0, 1.0, 5.0, 3.0]
    """
    medians = np.empty_like(values)
    global_median = None
    for indices in group_indices_by_code(blocks):
        median = compute_nanmedian(values[indices[is_reference[indices]]])
        if np.isnan(median).any():
            if global_median is None:
                global_median = compute_nanmedian(values[is_reference])
            median = np.where(np.isnan(median), global_median, median)
        medians[indices] = median
    return medians


def compute_pooled_scale(centered: Array, blocks: Array, is_reference: Array, magnitudes: Array) -> tuple[Array, Array]:
    """Return each feature's standard deviation among the reference wells, and a mask of those that use all wells.

    `centered` is (wells, features), centered within `blocks`; `magnitudes` is each feature's magnitude before that.
    Deviations are clipped at four robust standard deviations, or at their 80th percentile if that is larger. A feature
    that is constant where `is_reference` is true takes its scale from all wells; if constant in those too, it is NaN.
    """
    reference_values = centered[is_reference]
    deviations = np.abs(reference_values[:: len(reference_values) // _MAX_ROW_COUNT + 1])
    robust_std = _MAD_TO_STD * compute_nanmedian(np.where(deviations > 0, deviations, np.nan))
    limit = _MAX_ROBUST_Z_SCORE * robust_std
    if len(deviations):
        quantile_index = int(_MIN_UNCLIPPED_FRACTION * (len(deviations) - 1))
        limit = np.maximum(limit, np.sort(np.nan_to_num(deviations), axis=0)[quantile_index])
    block_sizes = np.bincount(blocks[is_reference])
    reference_count = int(block_sizes.sum())
    degrees_of_freedom = reference_count - int(np.count_nonzero(block_sizes))
    bias_factor = max(1, degrees_of_freedom) / max(1, reference_count)
    scale = np.sqrt(compute_nanmean(np.minimum(deviations, limit) ** 2) / bias_factor)
    min_scale = MIN_RELATIVE_SCALE * magnitudes
    uses_all_wells = ~(scale > min_scale)
    scale[uses_all_wells] = np.sqrt(compute_nanmean(centered[:, uses_all_wells].astype(float) ** 2))
    scale[~(scale > min_scale)] = np.nan
    return scale, uses_all_wells & np.isfinite(scale)
