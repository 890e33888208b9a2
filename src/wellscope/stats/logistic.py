"""Least squares for the four-parameter logistic function of the natural logarithm of the dose."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from wellscope.core.arrays import Array
from wellscope.stats.least_squares import minimize_squares

_GRID_MARGIN = np.log(1000)
"""How far the grid of midpoints extends beyond the tested doses, in log dose."""
_GRID_MIDPOINT_COUNT = 161
_GRID_HILL_SLOPES = np.geomspace(0.2, 20, 19)
_BOUND_MARGIN = 10
"""How far the fitted midpoint may lie beyond the grid, in log dose."""
_MIN_HILL_SLOPE = 0.05
_MAX_HILL_SLOPE = 60
_MAX_START_COUNT = 3
_MAX_START_RSS_RATIO = 1.5
"""A local minimum of the grid is refined only if its RSS is within this multiple of the lowest."""
_FINE_MIDPOINT_OFFSETS = np.geomspace(0.003, 1.5, 30)
"""The offsets, in log dose, of the fine profile on each side of the optimum."""
_FINE_HILL_FACTORS = np.geomspace(0.25, 4, 61)
_SLOPE_PENALTY = 1e-4
"""The fraction of the RSS added per unit of Hill slope. Any steep slope fits a step; this selects the smallest."""


@dataclass(frozen=True)
class Asymptotes:
    """The fixed responses at dose 0 (`start`) and at infinite dose (`end`). None means that the value is fitted."""

    start: float | None = None
    end: float | None = None

    @property
    def parameter_count(self) -> int:
        """The number of fitted parameters: the midpoint, the slope and each asymptote that is not fixed."""
        return 2 + (self.start, self.end).count(None)


@dataclass(frozen=True)
class Logistic:
    """A four-parameter logistic function. `start` and `end` are in response units."""

    start: float
    end: float
    log_ec50: float
    hill: float

    def predict(self, log_dose: Array | float) -> Array:
        """Return the response at `log_dose`, which is -inf for dose 0.

        >>> Logistic(start=2, end=4, log_ec50=0, hill=1).predict(np.array([-np.inf, 0, np.inf])).tolist()
        [2.0, 3.0, 4.0]
        """
        effect_fraction = _compute_effect_fraction(log_dose, self.log_ec50, self.hill)
        return np.asarray(self.start + (self.end - self.start) * effect_fraction)


@dataclass(frozen=True)
class LogisticFit(Logistic):
    """A fitted function, with its residual sum of squares (RSS) and the profile of the RSS over the midpoint."""

    rss: float
    profile_midpoints: Array
    """Ascending, in log dose."""
    profile_rss: Array
    """The minimum RSS at each of `profile_midpoints`."""


@dataclass(frozen=True)
class DoseSummary:
    """The sufficient statistics of the responses at each distinct log dose, in ascending order of dose."""

    log_doses: Array
    means: Array
    counts: Array
    within_rss: float
    """The sum of squares of the responses about the mean at their dose."""
    whitening: Array
    """The matrix that makes the errors of `means` independent, with the variance of one response."""

    @classmethod
    def from_wells(cls, log_doses: Array, responses: Array, covariance: Array | None = None) -> Self:
        """Summarize the `responses` of wells at `log_doses`.

        `covariance` (wells, wells) is that of errors in addition to the independent noise, over the noise variance.
        """
        distinct_doses, dose_codes, counts = np.unique(log_doses, return_inverse=True, return_counts=True)
        means = np.bincount(dose_codes, responses) / counts
        whitening = np.diag(np.sqrt(counts))
        if covariance is not None:
            averaging = build_averaging_matrix(dose_codes)
            whitening = np.linalg.inv(np.linalg.cholesky(np.diag(1 / counts) + averaging @ covariance @ averaging.T))
        return cls(distinct_doses, means, counts, float(((responses - means[dose_codes]) ** 2).sum()), whitening)

    def compute_constant_rss(self, response: float | None) -> float:
        """Return the RSS about the constant `response`, or about the best constant if that is None."""
        constant = self.whitening.sum(axis=1)
        means = self.whitening @ self.means
        level = constant @ means / (constant @ constant) if response is None else response
        return float(((means - level * constant) ** 2).sum()) + self.within_rss


def build_averaging_matrix(codes: Array) -> Array:
    """Return the matrix (codes, values) that averages the values of each of `codes`, which have no gaps.

    >>> build_averaging_matrix(np.array([0, 1, 1])).tolist()
    [[1.0, 0.0, 0.0], [0.0, 0.5, 0.5]]
    """
    is_member = codes == np.arange(codes.max() + 1)[:, None]
    return np.asarray(is_member / is_member.sum(axis=1, keepdims=True))


def fit_logistic(summary: DoseSummary, asymptotes: Asymptotes) -> LogisticFit:
    """Fit the responses in `summary` (whose log dose is -inf for dose 0), holding any fixed `asymptotes` constant.

    The best local minima of a grid over midpoint and slope are refined by least squares.
    """
    tested_doses = summary.log_doses[np.isfinite(summary.log_doses)]
    response_range = float(np.ptp(summary.means) + np.sqrt(summary.within_rss / summary.counts.sum())) or 1.0
    midpoints = np.linspace(tested_doses[0] - _GRID_MARGIN, tested_doses[-1] + _GRID_MARGIN, _GRID_MIDPOINT_COUNT)
    grid_rss = _compute_grid_rss(summary, asymptotes, midpoints, _GRID_HILL_SLOPES)
    coarse_rss = grid_rss.min(axis=1)

    def compute_penalized_residuals(parameters: Array) -> Array:
        hill = np.exp(parameters[:, 1])
        residuals = _compute_residuals(summary, asymptotes, parameters[:, 0], hill)
        penalty = np.sqrt(_SLOPE_PENALTY * hill * ((residuals**2).sum(axis=1) + summary.within_rss))
        return np.asarray(np.column_stack([residuals, penalty]) / response_range)

    lower_bounds = np.array([midpoints[0] - _BOUND_MARGIN, np.log(_MIN_HILL_SLOPE)])
    upper_bounds = np.array([midpoints[-1] + _BOUND_MARGIN, np.log(_MAX_HILL_SLOPE)])
    solutions = [
        minimize_squares(
            compute_penalized_residuals,
            np.array([midpoints[index], np.log(_GRID_HILL_SLOPES[grid_rss[index].argmin()])]),
            lower_bounds,
            upper_bounds,
        )
        for index in _select_local_minima(coarse_rss, tolerance=1e-12 * response_range**2)
    ]
    optimum = min(solutions, key=lambda solution: float(solution.residuals @ solution.residuals))
    log_ec50 = float(optimum.parameters[0])
    hill = float(np.exp(optimum.parameters[1]))
    start, end = _solve_asymptotes(summary, asymptotes, _compute_effect_fraction(summary.log_doses, log_ec50, hill))
    # The whole confidence interval of a precise fit may lie between two midpoints of the coarse grid.
    fine_midpoints = log_ec50 + np.concatenate([-_FINE_MIDPOINT_OFFSETS, [0], _FINE_MIDPOINT_OFFSETS])
    fine_slopes = np.clip(hill * _FINE_HILL_FACTORS, _MIN_HILL_SLOPE, _MAX_HILL_SLOPE)
    fine_rss = _compute_grid_rss(summary, asymptotes, fine_midpoints, fine_slopes).min(axis=1)
    profile_midpoints = np.concatenate([midpoints, fine_midpoints])
    order = np.argsort(profile_midpoints)
    return LogisticFit(
        start=float(start),
        end=float(end),
        log_ec50=log_ec50,
        hill=hill,
        rss=float((optimum.residuals[:-1] ** 2).sum() * response_range**2 + summary.within_rss),
        profile_midpoints=profile_midpoints[order],
        profile_rss=np.concatenate([coarse_rss, fine_rss])[order] + summary.within_rss,
    )


def _compute_effect_fraction(log_dose: Array | float, log_ec50: Array | float, hill: Array | float) -> Array:
    return np.asarray(expit(hill * (log_dose - log_ec50)))


def _solve_asymptotes(summary: DoseSummary, asymptotes: Asymptotes, effect_fractions: Array) -> tuple[Array, Array]:
    """Return `start` and `end` by linear regression on `effect_fractions`, whose last axis is the dose."""
    if asymptotes.start is not None and asymptotes.end is not None:
        shape = effect_fractions.shape[:-1]
        return np.full(shape, asymptotes.start), np.full(shape, asymptotes.end)
    precision = summary.whitening.T @ summary.whitening
    if asymptotes.start is None:
        weights = precision.sum(axis=1) / precision.sum()
        origin_fraction = (effect_fractions @ weights)[..., None]
        origin_response = summary.means @ weights
    else:
        origin_fraction = np.zeros(1)
        origin_response = asymptotes.start
    centered = effect_fractions - origin_fraction
    weighted = centered @ precision
    amplitude = weighted @ (summary.means - origin_response) / ((weighted * centered).sum(axis=-1) + 1e-12)
    start = origin_response - amplitude * origin_fraction[..., 0]
    end = origin_response + amplitude * (1 - origin_fraction[..., 0])
    return start, end


def _compute_residuals(summary: DoseSummary, asymptotes: Asymptotes, log_ec50: Array, hill: Array) -> Array:
    """Return the whitened residuals of the doses' means (last axis) for each pair of `log_ec50` and `hill`."""
    effect_fractions = _compute_effect_fraction(summary.log_doses, log_ec50[..., None], hill[..., None])
    start, end = _solve_asymptotes(summary, asymptotes, effect_fractions)
    predictions = start[..., None] + (end - start)[..., None] * effect_fractions
    return np.asarray((predictions - summary.means) @ summary.whitening.T)


def _compute_grid_rss(summary: DoseSummary, asymptotes: Asymptotes, midpoints: Array, slopes: Array) -> Array:
    """Return the RSS of the doses' means, with shape (midpoints, slopes)."""
    residuals = _compute_residuals(summary, asymptotes, *np.meshgrid(midpoints, slopes, indexing="ij"))
    return np.asarray((residuals**2).sum(axis=-1))


def _select_local_minima(rss: Array, tolerance: float) -> Array:
    """Return the indices of the local minima of `rss` to refine, the lowest first."""
    is_minimum = (rss <= np.append(rss[1:], np.inf)) & (rss < np.append(np.inf, rss[:-1]))
    indices = np.flatnonzero(is_minimum)
    indices = indices[np.argsort(rss[indices])[:_MAX_START_COUNT]]
    return np.asarray(indices[rss[indices] <= _MAX_START_RSS_RATIO * rss.min() + tolerance])
