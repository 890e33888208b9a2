"""Pearson's correlation of two channels within objects, and the Costes thresholds that are derived from it."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel, compile_vector_kernel

_THRESHOLD_COUNT = 4096
"""The number of candidate thresholds, evenly spaced over the range of the first channel."""
_MIN_RELATIVE_VARIANCE = 1e-13
"""A variance below this fraction of the mean square is a rounding error."""


@compile_kernel
def compute_correlations(x: Array, y: Array, offsets: Array) -> Array:
    """Return Pearson's r of `x` and `y` in each slice `offsets[k] : offsets[k + 1]`; NaN where either is constant."""
    correlations = np.empty(len(offsets) - 1)
    for k in range(len(correlations)):
        start, stop = offsets[k], offsets[k + 1]
        count, sum_x, sum_y, sum_xx, sum_yy, sum_xy = _sum_moments(x[start:stop], y[start:stop])
        centered_xx = sum_xx - sum_x * sum_x / count
        centered_yy = sum_yy - sum_y * sum_y / count
        if centered_xx > _MIN_RELATIVE_VARIANCE * sum_xx and centered_yy > _MIN_RELATIVE_VARIANCE * sum_yy:
            correlations[k] = (sum_xy - sum_x * sum_y / count) / np.sqrt(centered_xx * centered_yy)
        else:
            correlations[k] = np.nan
    return correlations


def compute_costes_thresholds(x: Array, y: Array) -> tuple[float, float]:
    """Return the thresholds of the 1D intensities `x` and `y` by the method of Costes et al. (2004).

    They are the highest point of the orthogonal regression line at which the pixels below either threshold have a
    negative correlation. They are the maxima if `x` and `y` are not positively correlated, and exclude no pixel if no
    point qualifies.

    >>> compute_costes_thresholds(np.float32([1, 2, 3]), np.float32([9, 8, 7]))
    (3.0, 9.0)
    """
    min_x = float(x.min())
    max_x = float(x.max())
    count, sum_x, sum_y, sum_xx, sum_yy, sum_xy = _sum_moments(x, y)
    centered_xy = sum_xy - sum_x * sum_y / count
    if centered_xy <= 0:
        return max_x, float(y.max())
    centered_difference = sum_yy - sum_y * sum_y / count - sum_xx + sum_x * sum_x / count
    slope = (centered_difference + np.hypot(centered_difference, 2 * centered_xy)) / (2 * centered_xy)
    intercept = (sum_y - slope * sum_x) / count

    scale = (_THRESHOLD_COUNT - 1) / ((max_x - min_x) or 1)
    cumulative_moments = np.cumsum(_sum_moments_by_level(x, y, slope, intercept, min_x, scale), axis=0)
    counts, sums_x, sums_y, _, _, sums_xy = cumulative_moments.T
    anticorrelated_levels = np.flatnonzero((counts > 2) & (sums_xy * counts < sums_x * sums_y))
    if len(anticorrelated_levels):
        threshold = min_x + (anticorrelated_levels[-1] + 1) / scale
    else:
        threshold = min(min_x, (float(y.min()) - intercept) / slope)
    return threshold, slope * threshold + intercept


@compile_vector_kernel
def _sum_moments(x: Array, y: Array) -> tuple[float, float, float, float, float, float]:
    """Return the sums of 1, x, y, x², y² and xy."""
    sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for index in range(len(x)):
        x_value = np.float64(x[index])
        y_value = np.float64(y[index])
        sum_x += x_value
        sum_y += y_value
        sum_xx += x_value * x_value
        sum_yy += y_value * y_value
        sum_xy += x_value * y_value
    return float(len(x)), sum_x, sum_y, sum_xx, sum_yy, sum_xy


@compile_vector_kernel
def _sum_moments_by_level(x: Array, y: Array, slope: float, intercept: float, min_x: float, scale: float) -> Array:
    """Return (levels, 6): `_sum_moments` by the highest candidate threshold that a pixel reaches in both channels."""
    sums = np.zeros((_THRESHOLD_COUNT, 6))
    for index in range(len(x)):
        x_value = np.float64(x[index])
        y_value = np.float64(y[index])
        threshold = min(x_value, (y_value - intercept) / slope)
        level = np.uint64(min(max((threshold - min_x) * scale, 0.0), _THRESHOLD_COUNT - 1.0))
        terms = (1.0, x_value, y_value, x_value * x_value, y_value * y_value, x_value * y_value)
        for column, term in enumerate(terms):
            sums[level, column] += term
    return sums
