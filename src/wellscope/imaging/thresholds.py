"""Global intensity thresholds. Values above a threshold are foreground."""

from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array

_BIN_COUNT = 256
_MAX_ISODATA_ITERATIONS = 100


class _CumulativeHistogram(NamedTuple):
    """The bin edges, and the count and the sum of the values below each edge."""

    edges: Array
    counts: Array
    sums: Array


def _compute_cumulative_histogram(values: Array) -> _CumulativeHistogram:
    counts, edges = np.histogram(values.astype(np.float64), _BIN_COUNT)
    sums = counts * (edges[:-1] + edges[1:]) / 2
    return _CumulativeHistogram(
        edges,
        np.cumulative_sum(counts, dtype=np.float64, include_initial=True),
        np.cumulative_sum(sums, include_initial=True),
    )


def compute_otsu_threshold(values: Array) -> float:
    """Return the threshold that maximizes the between-class variance of `values` (Otsu 1979).

    For constant `values` it is that value, so nothing is foreground.

    >>> compute_otsu_threshold(np.array([0, 0, 10, 10]))
    5.0
    """
    if values.min() == values.max():
        return float(values.max())
    edges, counts, sums = _compute_cumulative_histogram(values)
    lower_counts = counts[1:-1]
    lower_fractions = lower_counts / counts[-1]
    lower_means = sums[1:-1] / np.maximum(lower_counts, 1)
    upper_means = (sums[-1] - sums[1:-1]) / np.maximum(counts[-1] - lower_counts, 1)
    variances = lower_fractions * (1 - lower_fractions) * (upper_means - lower_means) ** 2
    # The edges of empty bins between the classes are tied: take their mean.
    is_maximum = variances >= variances.max() * (1 - 1e-12)
    return float(edges[1:-1][is_maximum].mean())


def compute_max_correlation_threshold(values: Array) -> float:
    """Return the threshold whose mask has the maximum correlation with `values` (Padmanabhan et al. 2010).

    The squared correlation with a binary mask is the between-class variance over the total variance, so this equals
    Otsu's threshold.
    """
    return compute_otsu_threshold(values)


def compute_isodata_threshold(values: Array) -> float:
    """Return a threshold midway between the means of the `values` on either side (Ridler and Calvard 1978).

    For constant `values` it is that value, so nothing is foreground.

    >>> compute_isodata_threshold(np.array([1, 3, 10]))
    6.0
    """
    threshold = (float(values.min()) + float(values.max())) / 2
    for _ in range(_MAX_ISODATA_ITERATIONS):
        is_foreground = values > threshold
        if is_foreground.all() or not is_foreground.any():
            break
        next_threshold = (float(values[is_foreground].mean()) + float(values[~is_foreground].mean())) / 2
        if next_threshold == threshold:
            break
        threshold = next_threshold
    return threshold


def compute_multiotsu_centroids(values: Array) -> Array:
    """Return the three ascending class means of `values` with the minimum within-class variance.

    This is exact k-means on the histogram. An empty class has the minimum of `values` as its centroid.

    >>> compute_multiotsu_centroids(np.array([0, 2, 50, 52, 98, 100])).round().tolist()
    [1.0, 51.0, 99.0]
    """
    _, counts, sums = _compute_cumulative_histogram(values)
    lower, upper = np.triu_indices(_BIN_COUNT + 1)
    class_counts = np.stack([counts[lower], counts[upper] - counts[lower], counts[-1] - counts[upper]])
    class_sums = np.stack([sums[lower], sums[upper] - sums[lower], sums[-1] - sums[upper]])
    best_index = np.argmax((class_sums**2 / np.maximum(class_counts, 1)).sum(axis=0))
    best_counts = class_counts[:, best_index]
    centroids = np.where(best_counts > 0, class_sums[:, best_index] / np.maximum(best_counts, 1), values.min())
    return np.asarray(np.sort(centroids))
