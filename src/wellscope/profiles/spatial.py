"""Effects of a well's position on its plate."""

import numpy as np

from wellscope.core.arrays import Array, compute_nanmedian, compute_scaled_mad, group_indices_by_code, validate_matrix

_MIN_WELLS_PER_LINE = 3
_MAX_POLISH_ITERATIONS = 200
_POLISH_TOLERANCE = 1e-5
"""The relative change in the sum of absolute residuals at which a feature has converged, as in cellHTS2."""


def apply_median_polish(values: Array, rows: Array, columns: Array, is_reference: Array) -> Array:
    """Return `values` (wells, features) minus the overall, row and column effects (Tukey 1977).

    `rows` and `columns` are the wells' plate coordinates. The effects are fitted where `is_reference` is true; a row
    or column with fewer than three such wells has no effect.
    """
    residuals = values - compute_nanmedian(values[is_reference])
    lines = group_indices_by_code(rows) + group_indices_by_code(columns)
    lines = [indices for indices in lines if is_reference[indices].sum() >= _MIN_WELLS_PER_LINE]
    active_features = np.arange(values.shape[1])
    previous_sums = np.full(values.shape[1], np.inf)
    for _ in range(_MAX_POLISH_ITERATIONS):
        active_residuals = residuals.take(active_features, axis=1)
        for indices in lines:
            line_effect = compute_nanmedian(active_residuals[indices[is_reference[indices]]])
            active_residuals[indices] -= np.nan_to_num(line_effect)
        residuals[:, active_features] = active_residuals
        absolute_sums = np.nansum(np.abs(active_residuals[is_reference]), axis=0)
        is_changing = np.abs(absolute_sums - previous_sums) > _POLISH_TOLERANCE * absolute_sums
        active_features = active_features[is_changing]
        previous_sums = absolute_sums[is_changing]
        if not len(active_features):
            break
    return residuals


def b_score(plate: Array) -> Array:
    """Compute B-scores: median-polish residuals over their scaled median absolute deviation (Brideau et al. 2003).

    Parameters
    ----------
    plate
        The values of one feature, with shape (rows, columns). Unused wells are NaN.

    Returns
    -------
    The B-scores in robust standard deviations, with the shape of `plate` and NaN for unused wells.

    >>> plate = np.random.default_rng(0).normal(size=(8, 12)) + 10 * np.arange(12)
    >>> plate[2, 3] += 20
    >>> np.argwhere(b_score(plate) > 10).tolist()
    [[2, 3]]
    """
    grid = np.asarray(plate, float)
    validate_matrix(np.nan_to_num(grid), "plate")
    rows, columns = np.indices(grid.shape).reshape(2, -1)
    residuals = apply_median_polish(grid.reshape(-1, 1), rows, columns, np.isfinite(grid).ravel())
    return np.asarray(residuals / compute_scaled_mad(residuals)).reshape(grid.shape)


def build_edge_indicators(rows: Array, columns: Array) -> Array:
    """Return (wells, 2) indicators of the outermost and second rings of the bounding box of `rows` and `columns`."""
    edge_distances = np.minimum.reduce(
        [rows - rows.min(), rows.max() - rows, columns - columns.min(), columns.max() - columns]
    )
    return np.column_stack([edge_distances == 0, edge_distances == 1]).astype(float)
