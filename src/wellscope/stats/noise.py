"""The predictive distribution of an inactive well's squared distance, with uncertain scale and tails.

The noise is multivariate t, so a mean square is a scaled F variable, and a fraction of the wells may be outliers with
a power-law tail. The posterior is computed on a grid of medians and shapes, from a histogram on a log scale. A shape
that the wells cannot rule out keeps its weight, so few or heavy-tailed wells give larger p-values.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, fdtri, logsumexp, pdtr

from wellscope.core.arrays import Array
from wellscope.stats.testing import MIN_P_VALUE

_TAIL_DEGREES_OF_FREEDOM = np.array([1e4, 200, 80, 40, 24, 15, 10, 7, 5, 4, 3, 2])
_TAIL_PRIORS = np.array([0.2, 0.08, 0.08, 0.09, 0.1, 0.11, 0.11, 0.1, 0.07, 0.04, 0.015, 0.005])
_OUTLIER_FRACTIONS = np.array([0, 0.01, 0.01, 0.03, 0.03, 0.08, 0.08, 0.15, 0.15])
_OUTLIER_DECAY_LENGTHS = np.array([1.0, 0.7, 2.5, 0.7, 2.5, 0.7, 2.5, 0.7, 2.5])
"""Of the outliers' exponential tail, in natural logarithms of the mean square."""
_OUTLIER_PRIORS = np.array([0.99, 0.002, 0.002, 0.0015, 0.0015, 0.001, 0.001, 0.0005, 0.0005])
_BULK_LIMIT = 2.0
"""In spreads above the median: where outliers begin, and beyond which a sample may be active."""
_BIN_EDGES = np.concatenate([np.arange(-1.5, 4, 0.25), np.geomspace(4, 100, 12)])
"""In spreads about the median. A spread is the logarithm of the 84th percentile over the median."""
_TABLE_POINTS = np.concatenate([np.arange(-8, 8, 0.2), np.geomspace(8, 1000, 25)])
_MEDIAN_COUNT = 25
_MAX_MEDIAN_SHIFT = 3.0
_MEDIAN_RANGE_STANDARD_ERRORS = 6
_MIN_DATA_SPREAD_DIMENSION = 3
_SAME_SCALE_PRIOR = 0.5
_ONE_SIGMA_QUANTILES = np.array([0.1587, 0.5, 0.8413])


@dataclass(frozen=True)
class _Shapes:
    """The survival function of the log mean square about its median, for every tail and outlier model."""

    dimension: float
    spread: float

    @cached_property
    def f_medians(self) -> Array:
        """The median of each tail's F distribution."""
        return np.asarray(fdtri(self.dimension, _TAIL_DEGREES_OF_FREEDOM, 0.5))

    @cached_property
    def _log_survival_table(self) -> Array:
        values = self.f_medians[:, None] * np.exp(np.minimum(self.spread * _TABLE_POINTS, 600))
        survival = fdtrc(self.dimension, _TAIL_DEGREES_OF_FREEDOM[:, None], values)
        return np.asarray(np.log(np.maximum(survival, MIN_P_VALUE)))

    def compute_survival(self, offsets: Array) -> Array:
        """Return the probability beyond each of `offsets` (medians, points), as (tails, outliers, medians, points)."""
        bulk = np.exp([np.interp(offsets / self.spread, _TABLE_POINTS, row) for row in self._log_survival_table])
        excess = np.maximum(offsets - _BULK_LIMIT * self.spread, 0)
        fractions = _OUTLIER_FRACTIONS[:, None, None]
        outliers = fractions * np.exp(-excess / _OUTLIER_DECAY_LENGTHS[:, None, None])
        return np.asarray((1 - fractions) * bulk[:, None] + outliers)


@dataclass(frozen=True)
class NoiseModel:
    """A posterior over distributions of the mean square of a noise vector."""

    shapes: _Shapes
    log_medians: Array
    probabilities: Array
    """Shape (tails, outlier models, medians)."""

    @property
    def dimension(self) -> float:
        """The number of independent features that the noise is worth."""
        return self.shapes.dimension

    @property
    def variance(self) -> float:
        """That of normal noise with the same median."""
        log_median = self.probabilities.sum(axis=(0, 1)) @ self.log_medians
        return float(np.exp(log_median) / self.shapes.f_medians[0])

    def compute_p_values(self, mean_squares: Array) -> Array:
        """Return the probability that an inactive well exceeds each of `mean_squares`."""
        points = np.median(self.log_medians) + self.shapes.spread * _TABLE_POINTS
        survival = self.shapes.compute_survival(points - self.log_medians[:, None])
        log_survival = np.log(np.maximum(np.tensordot(self.probabilities, survival, 3), MIN_P_VALUE))
        log_squares = np.log(np.maximum(mean_squares, MIN_P_VALUE))
        return np.asarray(np.minimum(np.exp(np.interp(log_squares, points, log_survival)), 1))

    def draw_mean_squares(self, rng: np.random.Generator, well_count: int, draw_count: int) -> tuple[Array, Array]:
        """Return (wells, draws) mean squares, and each draw's `variance`. A draw's wells share one distribution."""
        counts = rng.multinomial(draw_count, self.probabilities.ravel())
        states = np.repeat(np.arange(len(counts)), counts)
        tails, outliers, medians = np.unravel_index(states, self.probabilities.shape)
        shape = (well_count, draw_count)
        ratios = rng.f(self.dimension, _TAIL_DEGREES_OF_FREEDOM[tails], shape) / self.shapes.f_medians[tails]
        is_outlier = rng.random(shape) < _OUTLIER_FRACTIONS[outliers]
        excess = rng.exponential(_OUTLIER_DECAY_LENGTHS[outliers][is_outlier.nonzero()[1]])
        ratios[is_outlier] = np.exp(_BULK_LIMIT * self.shapes.spread + excess)
        scales = np.exp(self.log_medians)[medians]
        return ratios * scales, scales / self.shapes.f_medians[0]


def fit_noise_model(
    mean_squares: Array, dimension: float, *, control_squares: Array | None = None, has_actives: bool = False
) -> NoiseModel:
    """Return the posterior given the `mean_squares` of noise vectors of `dimension`, of which some must be positive.

    `control_squares` are those of other noise vectors, with the same shape but perhaps another scale. With
    `has_actives`, a minority of `mean_squares` are not noise, so their upper tail is only a bound on that of the noise.

    >>> model = fit_noise_model(np.random.default_rng(0).normal(size=2000) ** 2, 1)
    >>> model.compute_p_values(np.array([1.96**2])).round(2).tolist()
    [0.05]
    """
    shapes = _Shapes(dimension, _estimate_spread(mean_squares, dimension))
    log_medians = _list_log_medians(mean_squares, shapes.spread, has_actives=has_actives)
    log_likelihoods = _compute_log_likelihoods(shapes, mean_squares, log_medians, has_actives=has_actives)
    if control_squares is not None and control_squares.any():
        same_scale = _compute_log_likelihoods(shapes, control_squares, log_medians)
        control_medians = _list_log_medians(control_squares, shapes.spread)
        separate_scale = logsumexp(
            _compute_log_likelihoods(shapes, control_squares, control_medians), -1, keepdims=True
        )
        log_likelihoods += np.logaddexp(
            same_scale + np.log(_SAME_SCALE_PRIOR), separate_scale + np.log((1 - _SAME_SCALE_PRIOR) / _MEDIAN_COUNT)
        )
    log_posterior = log_likelihoods + np.log(np.outer(_TAIL_PRIORS, _OUTLIER_PRIORS))[..., None]
    probabilities = np.exp(log_posterior - log_posterior.max())
    return NoiseModel(shapes, log_medians, probabilities / probabilities.sum())


def _compute_logarithms(mean_squares: Array) -> Array:
    """An exact 0 is a rounded value of a discrete measure, and counts as half of its smallest step."""
    positive = mean_squares[mean_squares > 0]
    is_discrete = len(positive) < _ONE_SIGMA_QUANTILES[-1] * len(mean_squares)
    floor = float(np.quantile(positive, _ONE_SIGMA_QUANTILES[0])) / 4 if is_discrete else positive.min()
    return np.asarray(np.log(np.maximum(mean_squares, floor)))


def _estimate_spread(mean_squares: Array, dimension: float) -> float:
    """Actives widen only the upper half of `mean_squares`, so the lower half gives the spread."""
    lower, upper = np.diff(np.log(fdtri(dimension, _TAIL_DEGREES_OF_FREEDOM[0], _ONE_SIGMA_QUANTILES)))
    if dimension < _MIN_DATA_SPREAD_DIMENSION:
        return float(upper)
    observed_lower = np.diff(np.quantile(_compute_logarithms(mean_squares), _ONE_SIGMA_QUANTILES[:2]))[0]
    return float(max(upper, observed_lower * upper / lower))


def _list_log_medians(mean_squares: Array, spread: float, *, has_actives: bool = False) -> Array:
    half_width = min(_MEDIAN_RANGE_STANDARD_ERRORS * 1.5 / np.sqrt(len(mean_squares)), _MAX_MEDIAN_SHIFT)
    lower_limit = -half_width - (0.75 if has_actives else 0.15)
    shifts = np.linspace(lower_limit, half_width, _MEDIAN_COUNT)
    return np.asarray(np.median(_compute_logarithms(mean_squares)) + spread * shifts)


def _compute_log_likelihoods(
    shapes: _Shapes, mean_squares: Array, log_medians: Array, *, has_actives: bool = False
) -> Array:
    """Return the log likelihood of the histogram of `mean_squares`, as (tails, outlier models, medians)."""
    logarithms = _compute_logarithms(mean_squares)
    edges = np.median(logarithms) + shapes.spread * _BIN_EDGES
    counts = np.bincount(np.searchsorted(edges, logarithms), minlength=len(edges) + 1)
    survival = shapes.compute_survival(edges - log_medians[:, None])
    if not has_actives:
        bin_probabilities = -np.diff(survival, prepend=1, append=0)[..., counts > 0]
        return np.asarray(np.log(np.maximum(bin_probabilities, MIN_P_VALUE)) @ counts[counts > 0])
    bin_count = int(np.searchsorted(_BIN_EDGES, _BULK_LIMIT)) + 1
    bulk_probabilities = np.maximum(1 - survival[..., bin_count - 1 : bin_count], MIN_P_VALUE)
    bin_probabilities = -np.diff(survival[..., :bin_count], prepend=1) / bulk_probabilities
    log_likelihoods = np.log(np.maximum(bin_probabilities, MIN_P_VALUE)) @ counts[:bin_count]
    tested_edges = slice(bin_count - 1, None, 4)
    expected_counts = counts[:bin_count].sum() * survival[..., tested_edges] / bulk_probabilities
    observed_counts = (len(logarithms) - np.cumsum(counts)[:-1])[tested_edges]
    bounds = np.clip(2 * pdtr(observed_counts, expected_counts), MIN_P_VALUE, 1)
    return np.asarray(log_likelihoods + np.log(bounds.min(axis=-1)))
