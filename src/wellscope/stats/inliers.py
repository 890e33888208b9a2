"""The rows that belong to the main group, even where a large minority is shifted in one direction."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.stats.norms import compute_inlier_limit, compute_mean_squares, estimate_inlier_variance

_MIN_RESCALING_ROW_COUNT = 32
_MAX_COMPONENT_COUNT = 6
_MAX_COMPONENT_Z_SCORE = 4
_NORMAL_INTERQUARTILE_RANGE = 1.349
_MIN_RELATIVE_SCALE = 0.2
"""Of a feature's scale in the main group, over the median feature's."""


def find_inliers(rows: Array, is_candidate: Array, variances: Array, dimension: float) -> Array:
    """Return whether each of `rows` (rows, features) lies among the majority of those where `is_candidate` is true.

    `variances` are the rows' relative variances, and `dimension` is the number of independent features. A row is an
    outlier by its length or along a leading principal component, where a shared shift stands out.

    >>> rows = np.random.default_rng(0).normal(size=(200, 50))
    >>> rows[:60, :5] += 4
    >>> int(find_inliers(rows, np.ones(200, bool), np.ones(200), 50)[:60].sum())
    0
    """
    is_inlier = np.ones(len(rows), bool)
    if is_candidate.sum() >= _MIN_RESCALING_ROW_COUNT:
        rows = _standardize_by_densest_half(rows, is_candidate)
        if rows.shape[1] > 1:
            candidates = rows[is_candidate]
            lengths = np.sqrt(compute_mean_squares(candidates))
            limited = candidates / np.maximum(lengths / np.quantile(lengths, 0.75), 1)[:, None]
            axes = np.linalg.eigh(limited.T @ limited)[1][:, -_MAX_COMPONENT_COUNT:]
            for squares in _standardize_by_densest_half(rows @ axes, is_candidate).T ** 2 / variances:
                is_inlier &= squares <= _MAX_COMPONENT_Z_SCORE**2 * estimate_inlier_variance(squares[is_candidate], 1)
    mean_squares = compute_mean_squares(rows) / variances
    limit = compute_inlier_limit(dimension) * estimate_inlier_variance(mean_squares[is_candidate], dimension)
    return np.asarray(is_inlier & (mean_squares <= limit))


def find_densest_half(rows: Array) -> tuple[Array, Array]:
    """Return each column's center and scale, from the shortest interval that holds half of `rows` (Rousseeuw 1984).

    >>> center, scale = find_densest_half(np.array([[0.0], [1.0], [2.0], [50.0], [90.0]]))
    >>> center.tolist(), scale.round(2).tolist()
    ([1.0], [1.48])
    """
    values = np.sort(rows, axis=0)
    half_count = len(values) // 2
    widths = values[half_count:] - values[: len(values) - half_count]
    starts = widths.argmin(axis=0)
    columns = np.arange(rows.shape[1])
    scales = widths[starts, columns] / _NORMAL_INTERQUARTILE_RANGE
    # The shortest half locates the main group but is imprecise, so its neighborhood refines it.
    is_near = np.abs(values - values[starts + half_count // 2, columns]) <= 2 * scales
    return (values * is_near).sum(axis=0) / is_near.sum(axis=0), scales


def _standardize_by_densest_half(rows: Array, is_candidate: Array) -> Array:
    centers, scales = find_densest_half(rows[is_candidate])
    scales = np.maximum(scales, _MIN_RELATIVE_SCALE * np.median(scales))
    return np.asarray((rows - centers) / np.where(scales > 0, scales, 1))
