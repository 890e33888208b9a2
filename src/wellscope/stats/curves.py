"""Dose-response curves, classified by what the tested doses can establish."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, logit, stdtrit

from wellscope.core.arrays import Array
from wellscope.errors import InputError, format_count
from wellscope.stats.curve_checks import find_peak_log_dose, fit_without_outliers
from wellscope.stats.logistic import Asymptotes, DoseSummary, Logistic, LogisticFit, fit_logistic
from wellscope.stats.testing import MIN_P_VALUE

ABOVE_RANGE = "above top dose"
BELOW_RANGE = "below lowest dose"
ACTIVE_ALPHA = 0.01
_COMPLETE_ALPHA = 0.001
_MIN_COMPLETE_EFFECT = 3
"""The minimum effect of a complete curve, in residual standard deviations."""
_MAX_LOWEST_DOSE_EFFECT_FRACTION = 0.5
"""With more of the top dose's effect than this at the lowest dose, the EC50 is below the tested doses."""
_AUC_POINT_COUNT = 200
_MAX_LOG_DOSE_RATIO = 200
"""The limit on the logarithm of a dose relative to the midpoint, which prevents overflow."""


@dataclass(frozen=True)
class Curve:
    """A dose-response curve from `fit_curve`, in the units of its doses and responses. Unsupported values are NaN.

    >>> curve = Curve("complete", start=0, end=10, midpoint=2, hill=1)
    >>> float(curve.predict(2)), curve.find_dose(5)
    (5.0, 2.0)
    """

    verdict: str
    """`complete` (both plateaus are reached), `partial`, `bell-shaped`, `inactive`, or `not testable`."""
    ec50: float = np.nan
    """The dose of half the fitted effect, only if within the tested doses. For a bell shape, that of the rise."""
    ec50_low: float = np.nan
    """With `ec50_high`, a 95% interval. A limit that the tested doses cannot establish is NaN."""
    ec50_high: float = np.nan
    bound: str | None = None
    """`above top dose` or `below lowest dose`, if the midpoint is outside the tested doses."""
    hill: float = np.nan
    start: float = np.nan
    """The fitted response at dose 0."""
    end: float = np.nan
    """The fitted response at infinite dose."""
    midpoint: float = np.nan
    """The fitted dose of half the effect, even if outside the tested doses. It serves to plot the curve."""
    emax: float = np.nan
    """The fitted change from `start` at the highest dose."""
    auc: float = np.nan
    """The mean fitted change from `start` over the tested log doses."""
    p_value: float = np.nan
    """The p-value of an F test against a constant response."""
    rss: float = np.nan
    """The residual sum of squares of the fitted wells."""
    outliers: tuple[int, ...] = ()
    """The indices of the wells that were excluded from the fit."""
    reason: str | None = None
    """Why the verdict is `not testable`."""

    def predict(self, dose: ArrayLike) -> Array:
        """Return the fitted response at each `dose`, which may be 0. It is NaN if no curve was fitted."""
        logistic = Logistic(self.start, self.end, float(np.log(self.midpoint)), self.hill)
        return logistic.predict(to_log_doses(np.asarray(dose, float)))

    def find_dose(self, response: float) -> float:
        """Return the dose at which the curve equals `response`, as for an absolute IC50, or NaN if it never does."""
        effect_fraction = (response - self.start) / ((self.end - self.start) or np.nan)
        if not 0 < effect_fraction < 1:
            return np.nan
        log_ratio = np.clip(logit(effect_fraction) / self.hill, -_MAX_LOG_DOSE_RATIO, _MAX_LOG_DOSE_RATIO)
        return float(self.midpoint * np.exp(log_ratio))


@dataclass(frozen=True)
class Noise:
    """The variance of one response about a curve, and its degrees of freedom."""

    variance: float
    degrees_of_freedom: float


def fit_curve(
    dose: ArrayLike, response: ArrayLike, *, robust: bool = True, start: float | None = None, end: float | None = None
) -> Curve:
    """Fit `start + (end - start) / (1 + (ec50 / dose) ** hill)` by multi-start least squares.

    Parameters
    ----------
    dose
        The concentration in each well, in any one unit. It may be 0.
    response
        The response of each well. Wells with a dose or response that is not finite are ignored.
    robust
        Whether to exclude significant outliers: at most a tenth of the wells, or one.
    start, end
        Fixed responses at dose 0 and at infinite dose, such as those of the controls. `end` requires `start`.

    Returns
    -------
    A `Curve`, whose verdict is `not testable` if there are too few doses or wells for its parameters.

    >>> dose = np.geomspace(0.01, 100, 9)
    >>> curve = fit_curve(dose, 10 / (1 + 2 / dose))
    >>> curve.verdict, round(curve.ec50, 3)
    ('complete', 2.0)
    """
    doses = np.asarray(dose, float)
    responses = np.asarray(response, float)
    asymptotes = Asymptotes(start, end)
    _validate_arguments(doses, responses, asymptotes)
    well_indices = np.flatnonzero(np.isfinite(doses) & np.isfinite(responses))
    log_doses = to_log_doses(doses[well_indices])
    responses = responses[well_indices]
    if (curve := find_degenerate_curve(log_doses, responses, asymptotes)) is not None:
        return curve
    fit, outlier_indices = fit_without_outliers(log_doses, responses, asymptotes) if robust else (None, [])
    log_doses = np.delete(log_doses, outlier_indices)
    responses = np.delete(responses, outlier_indices)
    peak_log_dose = find_peak_log_dose(log_doses, responses) if end is None else None
    if peak_log_dose is not None and is_identifiable(log_doses[log_doses <= peak_log_dose], asymptotes):
        responses = responses[log_doses <= peak_log_dose]
        log_doses = log_doses[log_doses <= peak_log_dose]
        fit = None
    summary = DoseSummary.from_wells(log_doses, responses)
    fit = fit or fit_logistic(summary, asymptotes)
    residual_df = len(responses) - asymptotes.parameter_count
    curve = classify_curve(summary, fit, asymptotes, Noise(fit.rss / residual_df, residual_df))
    curve = replace(curve, outliers=tuple(well_indices[outlier_indices].tolist()))
    return curve if peak_log_dose is None else replace(curve, verdict="bell-shaped", bound=None)


def find_degenerate_curve(log_doses: Array, responses: Array, asymptotes: Asymptotes) -> Curve | None:
    """Return the curve of finite `responses` that are too few to fit, or constant; None for all others."""
    dose_count = len(set(log_doses) - {-np.inf})
    if not is_identifiable(log_doses, asymptotes) or dose_count < 2:
        wells = f"{format_count(len(responses), 'well')} at {format_count(dose_count, 'dose')}"
        return Curve("not testable", reason=f"too few values for {asymptotes.parameter_count} parameters: {wells}")
    if np.ptp(responses) == 0 and asymptotes.start in (None, responses[0]):
        return Curve("inactive", start=responses[0], end=responses[0], emax=0, auc=0, p_value=1, rss=0)
    return None


def _validate_arguments(doses: Array, responses: Array, asymptotes: Asymptotes) -> None:
    if doses.ndim != 1 or doses.shape != responses.shape:
        raise InputError(
            f"dose has shape {doses.shape} and response has shape {responses.shape}. "
            "Give 1D arrays with one response for each dose."
        )
    if (doses < 0).any():
        raise InputError(f"dose has the negative value {np.nanmin(doses)}. Give concentrations, not their logarithms.")
    if asymptotes.start is None and asymptotes.end is not None:
        raise InputError(f"end={asymptotes.end} requires start. Give start as well as end.")


def to_log_doses(doses: Array) -> Array:
    """Return the natural logarithm of `doses`; -inf for dose 0."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(doses))


def is_identifiable(log_doses: Array, asymptotes: Asymptotes) -> bool:
    """Return whether there is a distinct dose for each parameter, and a residual degree of freedom."""
    return len(set(log_doses)) >= asymptotes.parameter_count and len(log_doses) > asymptotes.parameter_count


def classify_curve(summary: DoseSummary, fit: LogisticFit, asymptotes: Asymptotes, noise: Noise) -> Curve:
    """Return the curve of `fit` to `summary`, with the test, the interval and the verdict that `noise` allows."""
    tested_log_doses = summary.log_doses[np.isfinite(summary.log_doses)]
    min_log_dose = float(tested_log_doses.min())
    max_log_dose = float(tested_log_doses.max())
    residual_df = noise.degrees_of_freedom
    model_df = asymptotes.parameter_count - 1 if asymptotes.start is None else asymptotes.parameter_count
    null_rss = summary.compute_constant_rss(asymptotes.start)
    variance = max(noise.variance, 1e-18 * null_rss, 1e-300)
    f_statistic = max(null_rss - fit.rss, 0) / model_df / variance
    curve = Curve(
        "inactive",
        hill=fit.hill,
        start=fit.start,
        end=fit.end,
        midpoint=float(np.exp(fit.log_ec50)),
        emax=float(fit.predict(max_log_dose)) - fit.start,
        auc=float(fit.predict(np.linspace(min_log_dose, max_log_dose, _AUC_POINT_COUNT)).mean()) - fit.start,
        p_value=max(float(fdtrc(model_df, residual_df, f_statistic)), MIN_P_VALUE),
        rss=fit.rss,
    )
    if curve.p_value >= ACTIVE_ALPHA:
        return curve
    max_rss = fit.rss + variance * stdtrit(residual_df, 0.975) ** 2 + 1e-9 * null_rss
    log_low, log_high = _find_profile_interval(fit, float(max_rss))
    is_start_known = asymptotes.start is not None or np.isinf(summary.log_doses).any()
    # A shallow slope with a distant midpoint can fit a response that is near its plateau at every dose.
    lowest_dose_effect = abs(float(fit.predict(min_log_dose)) - fit.start)
    is_saturated = is_start_known and lowest_dose_effect > _MAX_LOWEST_DOSE_EFFECT_FRACTION * abs(curve.emax)
    is_bracketed = min_log_dose <= log_low and log_high <= max_log_dose
    if fit.log_ec50 < min_log_dose or (is_saturated and not is_bracketed):
        return replace(curve, verdict="partial", bound=BELOW_RANGE)
    if fit.log_ec50 > max_log_dose:
        return replace(curve, verdict="partial", bound=ABOVE_RANGE)
    # The EC10 and the EC90 lie this far from the EC50, in log dose.
    half_width = np.log(9) / fit.hill
    has_start = fit.log_ec50 - half_width >= min_log_dose or is_start_known
    has_end = fit.log_ec50 + half_width <= max_log_dose
    is_strong = curve.p_value < _COMPLETE_ALPHA and abs(curve.emax) > _MIN_COMPLETE_EFFECT * np.sqrt(variance)
    return replace(
        curve,
        verdict="complete" if has_start and has_end and is_strong else "partial",
        ec50=curve.midpoint,
        ec50_low=float(np.exp(log_low)) if log_low >= min_log_dose else np.nan,
        ec50_high=float(np.exp(log_high)) if log_high <= max_log_dose else np.nan,
    )


def _find_profile_interval(fit: LogisticFit, max_rss: float) -> Array:
    """Return the two log midpoints of the profile that enclose all those with an RSS of at most `max_rss`."""
    indices = np.flatnonzero(fit.profile_rss <= max_rss)
    return np.asarray(fit.profile_midpoints.take([indices[0] - 1, indices[-1] + 1], mode="clip"))
