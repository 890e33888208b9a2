"""A test that replicates deviate in one direction, on which a single outlying replicate has little influence.

The statistic is the mean product of different replicates: an unbiased estimate of the squared effect (Chen and Qin
2010). Its null distribution is simulated from a `NoiseModel`, with an error that all the replicates share.
"""

from itertools import combinations

import numpy as np

from wellscope.core.arrays import Array
from wellscope.stats.noise import NoiseModel
from wellscope.stats.testing import MIN_P_VALUE

_MAX_LENGTH_RATIO = 1.5
"""The longest replicate is shortened to this multiple of the second longest."""
_DRAW_COUNT = 24_000
_EXTRAPOLATION_RANKS = (400, 25)
"""Counted from the largest draw. Beyond the second, p falls as the power law through both, which is conservative."""


def compute_mean_products(replicates: Array) -> Array:
    """Return the statistic of each treatment in `replicates` (treatments, two or more replicates, features).

    >>> compute_mean_products(np.array([[[2.0], [3.0]], [[2.0], [300.0]], [[2.0], [-2.0]]])).tolist()
    [6.0, 6.0, -4.0]
    """
    products = np.einsum("tif,tjf->ijt", replicates, replicates).astype(float) / replicates.shape[2]
    return _average_products(products, np.zeros(products.shape[1:]), np.zeros(len(replicates)))


def _average_products(products: Array, projections: Array, shifts: Array) -> Array:
    """Return the statistic of vectors with the inner `products`, each moved by `shifts` along one axis.

    `products` is (replicates, replicates, treatments), and `projections` is (replicates, treatments) on that axis.
    """
    cross_terms = shifts * projections + shifts**2 / 2
    squares = np.array([products[index, index] + 2 * terms for index, terms in enumerate(cross_terms)])
    pairs = list(combinations(range(len(squares)), 2))
    second_largest = np.max([np.minimum(squares[first], squares[second]) for first, second in pairs], axis=0)
    ratios = _MAX_LENGTH_RATIO**2 * second_largest / np.maximum(squares, np.finfo(squares.dtype).tiny ** 0.5)
    factors = np.sqrt(np.clip(ratios, 0, 1))
    total = sum(
        factors[first] * factors[second] * (products[first, second] + cross_terms[first] + cross_terms[second])
        for first, second in pairs
    )
    return np.asarray(total / len(pairs))


class ReplicateNull:
    """The statistic of `replicate_count` inactive replicates. `bias_dimension` is that of `bias_variance` below."""

    def __init__(self, noise: NoiseModel, replicate_count: int, bias_dimension: float, seed: int) -> None:
        rng = np.random.default_rng(seed)
        mean_squares, self._variances = noise.draw_mean_squares(rng, replicate_count, _DRAW_COUNT)
        vectors = _draw_directions(rng, replicate_count, noise.dimension) * np.sqrt(mean_squares)[:, None]
        vectors = (vectors / np.sqrt(noise.variance)).astype(np.float32)
        self._unit = noise.variance
        self._products = np.einsum("ift,jft->ijt", vectors, vectors)
        self._projections = vectors[:, 0]
        self._center_squares = rng.chisquare(noise.dimension, _DRAW_COUNT) / noise.dimension
        self._bias_squares = rng.chisquare(bias_dimension, _DRAW_COUNT) / bias_dimension

    def compute_p_values(self, statistics: Array, center_variance: float, bias_variance: float) -> Array:
        """Return the p-value of each of `statistics`, whose replicates share two errors, in noise variances.

        `center_variance` is that of what they are compared with, and `bias_variance` that of an unmodeled effect.
        """
        shared_squares = center_variance * self._center_squares + bias_variance * self._bias_squares
        shifts = np.sqrt(shared_squares * self._variances / self._unit).astype(np.float32)
        draws = np.sort(_average_products(self._products, self._projections, shifts)).astype(float) * self._unit
        p_values = 1 - np.searchsorted(draws, statistics) / _DRAW_COUNT
        inner_rank, outer_rank = _EXTRAPOLATION_RANKS
        exponent = np.log(inner_rank / outer_rank) / np.log(draws[-outer_rank] / draws[-inner_rank])
        is_extreme = statistics > draws[-outer_rank]
        p_values[is_extreme] = outer_rank / _DRAW_COUNT * (statistics[is_extreme] / draws[-outer_rank]) ** -exponent
        return np.asarray(np.maximum(p_values, MIN_P_VALUE))


def _draw_directions(rng: np.random.Generator, count: int, dimension: float) -> Array:
    """Return (count, coordinates, draws) unit vectors, uniform in `dimension`, by Bartlett's decomposition.

    The first coordinate is along a fixed axis, and each vector adds one more.
    """
    if dimension < count + 1:
        vectors = rng.standard_normal((count, int(dimension), _DRAW_COUNT), np.float32)
    else:
        vectors = np.zeros((count, count + 1, _DRAW_COUNT), np.float32)
        for index in range(count):
            vectors[index, : index + 1] = rng.standard_normal((index + 1, _DRAW_COUNT), np.float32)
            vectors[index, index + 1] = np.sqrt(rng.chisquare(dimension - index - 1, _DRAW_COUNT))
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny))
