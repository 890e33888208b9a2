"""Robust summaries of the lengths and directions of noise vectors, whose correlated features act as fewer."""

import numpy as np
from scipy.special import chdtri

from wellscope.core.arrays import Array

MEDIAN_VARIANCE_RATIO = np.pi / 2
"""The variance of the median of many normal values, over that of their mean."""
_MAX_VECTOR_COUNT = 120
"""Vectors whose pairs estimate a dimension."""
_MAX_WEIGHT = 4
"""The limit on a vector's weight in an estimate of dimension, as a multiple of the median squared norm."""
_INLIER_TAIL_PROBABILITY = 0.005
_CLIPPING_ITERATION_COUNT = 5
_LOWER_HALF_QUANTILES = np.array([0.15, 0.5])
_SPREAD_DIMENSIONS = np.geomspace(1, 4096, 49)


def compute_mean_squares(vectors: Array) -> Array:
    """Return the mean square of each row of `vectors`.

    >>> compute_mean_squares(np.array([[1.0, 3.0]])).tolist()
    [5.0]
    """
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64) / vectors.shape[1])


def estimate_dimension(*samples: Array) -> float:
    """Return the number of independent normal features whose vectors would be as aligned as those in `samples`.

    Each sample is (vectors, features), and only vectors of one sample are paired. The result is lowered by two standard
    errors, since too high a dimension makes chance agreement look significant.

    >>> 30 < estimate_dimension(np.random.default_rng(0).normal(size=(100, 40))) <= 40
    True
    """
    feature_count = samples[0].shape[1]
    weighted_sum = weight_sum = 0.0
    pair_count = 0
    for sample in samples:
        vectors = sample[:: len(sample) // _MAX_VECTOR_COUNT + 1]
        vectors = vectors[vectors.any(axis=1)]
        if feature_count == 1 or len(vectors) < 2:
            continue
        products = (vectors @ vectors.T).astype(float)
        squared_norms = products.diagonal()
        weights = np.minimum(squared_norms / np.median(squared_norms), _MAX_WEIGHT)
        pair_weights = np.triu(np.outer(weights, weights), 1)
        weighted_sum += float((pair_weights * products**2 / np.outer(squared_norms, squared_norms)).sum())
        weight_sum += float(pair_weights.sum())
        pair_count += len(vectors) * (len(vectors) - 1) // 2
    if not weighted_sum:
        return 1.0
    return float(np.clip(weight_sum / weighted_sum / (1 + 2 * np.sqrt(2 / pair_count)), 1, feature_count))


def estimate_dimension_from_spread(mean_squares: Array) -> float:
    """Return the dimension of normal vectors whose lower half spreads as that of `mean_squares` does.

    >>> 8 < estimate_dimension_from_spread(np.random.default_rng(0).chisquare(10, 4000)) < 12
    True
    """
    lower, median = np.quantile(mean_squares, _LOWER_HALF_QUANTILES)
    ratios = np.divide(*chdtri(_SPREAD_DIMENSIONS, 1 - _LOWER_HALF_QUANTILES[:, None]))
    return float(np.interp(lower / median if median else 0, ratios, _SPREAD_DIMENSIONS))


def compute_inlier_limit(dimension: float) -> float:
    """Return the mean square that 0.5% of standard normal vectors of `dimension` exceed.

    >>> round(compute_inlier_limit(1), 2)
    7.88
    """
    return float(chdtri(dimension, _INLIER_TAIL_PROBABILITY) / dimension)


def estimate_inlier_variance(mean_squares: Array, dimension: float) -> float:
    """Return the variance of the normal vectors of `dimension` that are the majority among `mean_squares`.

    >>> values = np.random.default_rng(0).normal(size=4000) + np.repeat([0, 0, 0, 9], 1000)
    >>> round(estimate_inlier_variance(values**2, 1), 1)
    1.0
    """
    median_ratio = chdtri(dimension, 0.5) / dimension
    limit = compute_inlier_limit(dimension)
    inliers = np.sort(mean_squares)
    variance = 0.0
    for _ in range(_CLIPPING_ITERATION_COUNT):
        variance = float((inliers[(len(inliers) - 1) // 2] + inliers[len(inliers) // 2]) / 2 / median_ratio)
        inliers = inliers[: np.searchsorted(inliers, limit * variance, "right")]
    # Most values of a discrete measure can be exactly 0.
    return variance or float(np.mean(mean_squares))


def compute_outlier_weights(mean_squares: Array, dimension: float) -> Array:
    """Return 1 for each inlier among `mean_squares`, and for each outlier the inlier limit over its value.

    >>> compute_outlier_weights(np.array([1.0, 1.0, 1.0, 1e6]), 1).round(3).tolist()
    [1.0, 1.0, 1.0, 0.0]
    """
    limit = compute_inlier_limit(dimension) * estimate_inlier_variance(mean_squares, dimension)
    return np.divide(limit, mean_squares, out=np.ones(len(mean_squares)), where=mean_squares > limit)
