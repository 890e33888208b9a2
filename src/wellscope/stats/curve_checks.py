"""Departures from a logistic dose response: outlying wells and bell shapes."""

from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array, compute_scaled_mad
from wellscope.stats.logistic import Asymptotes, DoseSummary, LogisticFit, fit_logistic
from wellscope.stats.testing import compute_two_sided_p_value

_MIN_DEGREES_OF_FREEDOM = 4
_OUTLIER_ALPHA = 0.01
"""The significance level of a deleted residual, after Bonferroni correction for the number of wells."""
_CANDIDATE_RSS_FRACTION = 0.3
_CANDIDATE_MAD_COUNT = 5
"""A residual is tested only if it reaches this many scaled MADs, or `_CANDIDATE_RSS_FRACTION` of the RSS."""
_MIN_OUTLIER_EFFECT_FRACTION = 0.4
"""Variance often grows with the response, so an outlier must also deviate by this fraction of the fitted range."""
_WELLS_PER_OUTLIER = 10
_PEAK_ALPHA = 0.001
_SECOND_DIFFERENCE_PERCENTILE = 30
_SECOND_DIFFERENCE_SCALE = 0.94
"""That percentile of the absolute second differences of standard normal noise: 0.385 * sqrt(6)."""


class Outlier(NamedTuple):
    """The `well_index` of an outlying well, and the `refit` that excludes it."""

    well_index: int
    refit: LogisticFit


def fit_without_outliers(log_doses: Array, responses: Array, asymptotes: Asymptotes) -> tuple[LogisticFit, list[int]]:
    """Return the fit without the significant outliers, and their indices: at most a tenth of the wells, or one."""
    indices = np.arange(len(responses))
    outlier_indices: list[int] = []
    fit = fit_logistic(DoseSummary.from_wells(log_doses, responses), asymptotes)
    while len(outlier_indices) < max(1, len(indices) // _WELLS_PER_OUTLIER):
        outlier = find_outlier(log_doses[indices], responses[indices], fit, asymptotes)
        if outlier is None:
            break
        outlier_indices.append(int(indices[outlier.well_index]))
        indices = np.delete(indices, outlier.well_index)
        fit = outlier.refit
    return fit, outlier_indices


def find_outlier(log_doses: Array, responses: Array, fit: LogisticFit, asymptotes: Asymptotes) -> Outlier | None:
    """Return the well with the largest residual from `fit` if its deleted residual is significant, else None.

    `asymptotes` are those that `fit` was made with. A well that is alone at the highest dose is never an outlier.
    """
    residuals = responses - fit.predict(log_doses)
    degrees_of_freedom = len(responses) - 1 - asymptotes.parameter_count
    index = int(np.abs(residuals).argmax())
    is_retained = np.arange(len(responses)) != index
    if degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM or log_doses[index] > log_doses[is_retained].max():
        return None
    residual = abs(residuals[index])
    is_small_part_of_rss = residual**2 < _CANDIDATE_RSS_FRACTION * fit.rss
    if is_small_part_of_rss and residual < _CANDIDATE_MAD_COUNT * compute_scaled_mad(residuals):
        return None
    refit = fit_logistic(DoseSummary.from_wells(log_doses[is_retained], responses[is_retained]), asymptotes)
    variance = max(refit.rss / degrees_of_freedom, 1e-12 * np.ptp(responses) ** 2)
    t = np.sqrt(max(fit.rss - refit.rss, 0) / variance)
    is_significant = compute_two_sided_p_value(t, degrees_of_freedom) * len(responses) < _OUTLIER_ALPHA
    predictions = refit.predict(log_doses)
    is_large = abs(responses[index] - predictions[index]) > _MIN_OUTLIER_EFFECT_FRACTION * np.ptp(predictions)
    return Outlier(index, refit) if is_significant and is_large else None


def find_peak_log_dose(log_doses: Array, responses: Array) -> float | None:
    """Return the one of `log_doses` after which a significant effect in `responses` falls by half, or else None."""
    summary = DoseSummary.from_wells(log_doses, responses)
    effects = summary.means - summary.means[0]
    peak_index = int(np.abs(effects).argmax())
    effects *= np.sign(effects[peak_index])
    peak_effect = effects[peak_index]
    if not 0 < peak_index < len(effects) - 1 or effects[-1] > peak_effect / 2:
        return None
    # An effect at a single dose may be a dispensing error.
    if max(effects[peak_index - 1], effects[peak_index + 1]) < peak_effect / 3:
        return None
    noise_std, degrees_of_freedom = _estimate_noise_std(summary)
    end_indices = [0, -1]
    variance_factors = 1 / summary.counts[peak_index] + 1 / summary.counts[end_indices]
    standard_errors = max(noise_std, 1e-9 * peak_effect) * np.sqrt(variance_factors)
    p_values = compute_two_sided_p_value((peak_effect - effects[end_indices]) / standard_errors, degrees_of_freedom)
    return float(summary.log_doses[peak_index]) if (p_values < _PEAK_ALPHA).all() else None


def _estimate_noise_std(summary: DoseSummary) -> tuple[float, int]:
    """Return the standard deviation of a well and its degrees of freedom, from replicates or second differences."""
    dose_count = len(summary.log_doses)
    replicate_df = int(summary.counts.sum()) - dose_count
    if replicate_df >= _MIN_DEGREES_OF_FREEDOM:
        return float(np.sqrt(summary.within_rss / replicate_df)), replicate_df
    if dose_count <= _MIN_DEGREES_OF_FREEDOM:
        return np.inf, dose_count
    second_differences = np.abs(np.diff(summary.means, 2))
    percentile = np.percentile(second_differences, _SECOND_DIFFERENCE_PERCENTILE, method="higher")
    return float(percentile / _SECOND_DIFFERENCE_SCALE), dose_count
