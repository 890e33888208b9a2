"""The curve of a dose series in a screen, where wells share errors, noise has heavy tails and experiments differ."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from wellscope.core.arrays import Array
from wellscope.stats.curve_checks import find_peak_log_dose, fit_without_outliers
from wellscope.stats.curves import ABOVE_RANGE, Curve, Noise, classify_curve, find_degenerate_curve, is_identifiable
from wellscope.stats.logistic import Asymptotes, DoseSummary, LogisticFit, build_averaging_matrix, fit_logistic

_ASYMPTOTES = Asymptotes()
"""Both are fitted: a partial agonist does not reach the plateau of the positive controls."""
_CONFIRMATION_ALPHA = 0.05
"""The significance level of an effect without its most influential well, and of its agreement between experiments."""
_MAX_AGREEMENT_T = 3
"""The limit on the t statistic that agreement requires. Two experiments reach it if they differ less than twofold."""
_MIN_SCALE_CONTROL_COUNT = 4
_MIN_IRREGULAR_EFFECT_SD = 4
"""A well this many standard deviations from the controls has an effect, even if no curve describes it."""
_MAX_SHARED_VARIANCE_RATIO = 1e6
"""The limit on a shared variance over the noise variance, which can be 0."""
_NOISE_VARIANCE_FRACTION = 0.5
"""The part of an EC50's variance from noise that is subtracted from its jackknife variance, which includes it.

Subtracting all of it would too often hide a difference in potency between two experiments.
"""
_MAX_LOG_HALF_WIDTH = np.log(1000)
"""An interval that extends further than this from the EC50, in log dose, is open."""


@dataclass(frozen=True, eq=False)
class DoseResponses:
    """The finite responses of a series and of its negative controls, whose log dose is -inf."""

    log_doses: Array
    responses: Array
    experiment_ids: Array
    shared_covariance: Array
    """Shape (wells, wells), in squared response units: the errors that replicates do not average out."""

    def select(self, is_selected: Array) -> Self:
        """Return the wells where `is_selected` is true."""
        covariance = self.shared_covariance[np.ix_(is_selected, is_selected)]
        return type(self)(
            self.log_doses[is_selected], self.responses[is_selected], self.experiment_ids[is_selected], covariance
        )

    def list_experiments(self) -> Array:
        """Return the ids of the experiments that have a positive dose."""
        return np.unique(self.experiment_ids[np.isfinite(self.log_doses)])

    def average_within_experiments(self) -> Self:
        """Return one mean for each experiment and dose; the wells themselves unless experiments repeat the doses."""
        keys = np.column_stack([self.experiment_ids, self.log_doses])
        _, first_indices, codes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        log_doses = self.log_doses[first_indices]
        tested_log_doses = log_doses[np.isfinite(log_doses)]
        if len(set(tested_log_doses)) == len(tested_log_doses) or len(log_doses) <= _ASYMPTOTES.parameter_count:
            return self
        averaging = build_averaging_matrix(codes)
        covariance = averaging @ self.shared_covariance @ averaging.T
        return type(self)(log_doses, averaging @ self.responses, self.experiment_ids[first_indices], covariance)


def fit_series_curve(wells: DoseResponses) -> Curve:
    """Return the curve of `wells`, by generalized least squares with the experiments as the replicates.

    An EC50 is given only if the effect does not rest on one well, and if the experiments agree on it.
    """
    if (curve := find_degenerate_curve(wells.log_doses, wells.responses, _ASYMPTOTES)) is not None:
        return curve
    fit, outlier_indices = fit_without_outliers(wells.log_doses, wells.responses, _ASYMPTOTES)
    wells = wells.select(~np.isin(np.arange(len(wells.responses)), outlier_indices))
    peak_log_dose = find_peak_log_dose(wells.log_doses, wells.responses)
    if peak_log_dose is None:
        curve = _fit_monotonic_curve(wells, fit)
    else:
        curve = _fit_monotonic_curve(wells.select(wells.log_doses <= peak_log_dose))
        if curve.verdict in ("complete", "partial"):
            curve = replace(curve, verdict="bell-shaped", bound=None if curve.bound == ABOVE_RANGE else curve.bound)
    return replace(curve, outliers=tuple(outlier_indices))


def classify_insignificant_curve(wells: DoseResponses, curve: Curve) -> Curve:
    """Return `curve` without an EC50: `inactive`, or `not testable` if two adjacent doses are far from the controls."""
    is_control = np.isinf(wells.log_doses)
    if is_control.sum() < _MIN_SCALE_CONTROL_COUNT:
        return remove_ec50(curve, "inactive")
    controls = wells.responses[is_control]
    deviations = wells.responses - np.median(controls)
    limits = _MIN_IRREGULAR_EFFECT_SD * np.sqrt(controls.var(ddof=1) + wells.shared_covariance.diagonal())
    signs = np.sign(deviations) * (np.abs(deviations) > limits)
    dose_signs = DoseSummary.from_wells(wells.log_doses[~is_control], signs[~is_control]).means
    if (dose_signs[1:] * dose_signs[:-1] == 1).any():
        return remove_ec50(curve, "not testable", reason="the doses have effects, but follow no logistic curve")
    return remove_ec50(curve, "inactive")


def remove_ec50(curve: Curve, verdict: str, *, bound: str | None = None, reason: str | None = None) -> Curve:
    """Return `curve` with another `verdict`, and without its EC50 and interval."""
    return replace(curve, verdict=verdict, ec50=np.nan, ec50_low=np.nan, ec50_high=np.nan, bound=bound, reason=reason)


def _fit_monotonic_curve(wells: DoseResponses, well_fit: LogisticFit | None = None) -> Curve:
    replicates = wells.average_within_experiments()
    curve = _fit_replicates(replicates, well_fit if replicates is wells else None)
    if curve.verdict == "inactive":
        return curve
    if replicates is not wells and not _has_agreeing_experiments(replicates, curve):
        return remove_ec50(curve, "not testable", reason="the experiments disagree on the effect")
    if np.isnan(curve.ec50):
        return curve
    if not is_identifiable(wells.log_doses, _ASYMPTOTES):
        return remove_ec50(curve, "partial")
    influential_index = _find_most_influential_well(wells, curve)
    other_wells = wells.select(np.arange(len(wells.responses)) != influential_index)
    if _fit_replicates(other_wells.average_within_experiments()).p_value >= _CONFIRMATION_ALPHA:
        is_at_top_dose = wells.log_doses[influential_index] > other_wells.log_doses.max()
        return remove_ec50(curve, "partial", bound=ABOVE_RANGE if is_at_top_dose else None)
    return curve if replicates is wells else _widen_by_experiments(replicates, curve)


def _fit_replicates(replicates: DoseResponses, ordinary_fit: LogisticFit | None = None) -> Curve:
    """Return the classified fit. `ordinary_fit`, if it is known, is the fit that ignores the shared errors."""
    summary = DoseSummary.from_wells(replicates.log_doses, replicates.responses)
    fit = ordinary_fit or fit_logistic(summary, _ASYMPTOTES)
    noise = _estimate_noise(replicates, summary, fit)
    largest_variance = replicates.shared_covariance.max()
    if largest_variance > 0:
        variance = max(noise.variance, largest_variance / _MAX_SHARED_VARIANCE_RATIO)
        noise = replace(noise, variance=variance)
        covariance = replicates.shared_covariance / variance
        summary = DoseSummary.from_wells(replicates.log_doses, replicates.responses, covariance)
        fit = fit_logistic(summary, _ASYMPTOTES)
    return classify_curve(summary, fit, _ASYMPTOTES, noise)


def _estimate_noise(replicates: DoseResponses, summary: DoseSummary, fit: LogisticFit) -> Noise:
    """Return the largest of the mean squares of all residuals, of the treated ones, and of the lack of fit.

    Treated wells often scatter more than controls, and a dose's replicates share its dispensing error and position.
    """
    residuals = replicates.responses - fit.predict(replicates.log_doses)
    parameter_count = min(_ASYMPTOTES.parameter_count, len(summary.means))
    residual_df = len(residuals) - parameter_count
    if residual_df < 1:
        return Noise(np.inf, 1)
    is_treated = np.isfinite(replicates.log_doses)
    treated_df = is_treated.sum() - parameter_count + (0 if is_treated.all() else 1)
    sums_of_squares = (
        (fit.rss, residual_df),
        (float((residuals[is_treated] ** 2).sum()), treated_df),
        (fit.rss - summary.within_rss, len(summary.means) - parameter_count),
    )
    return Noise(max(total / count for total, count in sums_of_squares if count > 0), residual_df)


def _find_most_influential_well(wells: DoseResponses, curve: Curve) -> int:
    """Return the index of the well whose squared residual `curve` reduces most, compared with a constant."""
    predictions = curve.predict(np.exp(wells.log_doses))
    reductions = (wells.responses - wells.responses.mean()) ** 2 - (wells.responses - predictions) ** 2
    return int(reductions.argmax())


def _has_agreeing_experiments(replicates: DoseResponses, curve: Curve) -> bool:
    """Return whether the amplitudes of `curve` in the single experiments are positive by a t test."""
    amplitudes = []
    for experiment_id in replicates.list_experiments():
        is_member = replicates.experiment_ids == experiment_id
        predictions = curve.predict(np.exp(replicates.log_doses[is_member]))
        # An experiment whose doses span little of the curve has no amplitude to compare.
        if np.ptp(predictions) > abs(curve.emax) / 2:
            predictions -= predictions.mean()
            amplitudes.append(predictions @ replicates.responses[is_member] / (predictions @ predictions))
    if len(amplitudes) < 2:
        return True
    min_t = min(stdtrit(len(amplitudes) - 1, 1 - _CONFIRMATION_ALPHA), _MAX_AGREEMENT_T)
    return bool(np.mean(amplitudes) > min_t * np.std(amplitudes, ddof=1) / np.sqrt(len(amplitudes)))


def _widen_by_experiments(replicates: DoseResponses, curve: Curve) -> Curve:
    """Return `curve` with its interval widened by a t interval of the jackknife variance between experiments."""
    log_midpoints = []
    for experiment_id in replicates.list_experiments():
        others = replicates.select(replicates.experiment_ids != experiment_id)
        log_midpoints.append(
            fit_logistic(DoseSummary.from_wells(others.log_doses, others.responses), _ASYMPTOTES).log_ec50
        )
    degrees_of_freedom = len(log_midpoints) - 1
    half_widths = np.abs(np.log([curve.ec50_low / curve.ec50, curve.ec50_high / curve.ec50]))
    noise_variance = (np.nan_to_num(np.fmin(*half_widths)) / ndtri(0.975)) ** 2
    excess_variance = max(degrees_of_freedom * np.var(log_midpoints) - _NOISE_VARIANCE_FRACTION * noise_variance, 0)
    half_widths = np.hypot(half_widths, stdtrit(degrees_of_freedom, 0.975) * np.sqrt(excess_variance))
    low_factor, high_factor = np.exp(np.where(half_widths <= _MAX_LOG_HALF_WIDTH, half_widths, np.nan))
    return replace(curve, ec50_low=float(curve.ec50 / low_factor), ec50_high=float(curve.ec50 * high_factor))
