"""The fits of one readout over the dose series of a screen, anchored by the controls of their blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from wellscope.analyses.curve_responses import ResponseSource
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import MIN_DOSE_COUNT
from wellscope.analyses.readout import Readout
from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import format_count
from wellscope.plates.doses import DILUTION
from wellscope.stats.curves import ABOVE_RANGE, ACTIVE_ALPHA, BELOW_RANGE, Curve, to_log_doses
from wellscope.stats.series_curves import DoseResponses, classify_insignificant_curve, fit_series_curve
from wellscope.stats.testing import benjamini_hochberg


@dataclass(frozen=True, eq=False)
class SeriesFit:
    """One row of `curves`, its rows of `curve_points`, and the exclusions of its outlying and toxic wells."""

    curve: Curve
    parameters: dict[str, object]
    points: pl.DataFrame
    diagnostics: DiagnosticLog


@dataclass(frozen=True, eq=False)
class _Series:
    """The wells of a series that have a response, then its negative controls, at concentration 0."""

    treatment: str
    unit: str | None
    indices: Array
    doses: Array
    concentrations: Array
    """The doses, or their reciprocals if they are dilutions."""
    is_toxic: Array
    fitted: DoseResponses
    """The wells that are not toxic."""
    responses: Array
    positive_level: float | None
    tested_doses: Array
    toxic_doses: Array
    """With `tested_doses`, the distinct doses of all the wells of the series, even those without a response."""


@dataclass(frozen=True)
class _Crossing:
    """The concentration at which a curve reaches a level; else NaN, and the side of the tested range on which it is."""

    concentration: float
    bound: str | None


def fit_dose_series(dataset: WellDataset, source: ResponseSource, dose_series: Sequence[Array]) -> list[SeriesFit]:
    """Fit each of `dose_series`: the row indices of the positive doses of one treatment in one unit.

    A series is active if its q-value among `dose_series` is below `ACTIVE_ALPHA`. Toxic doses are left out unless the
    readout measures viability. A dilution series is fitted on the reciprocal of the dilution, and its results are given
    as dilutions.
    """
    collected = [_collect_series(dataset, source, indices) for indices in dose_series]
    curves = [_fit_series(series) for series in collected]
    q_values = benjamini_hochberg(np.array([curve.p_value for curve in curves]))
    fits = []
    for series, curve, q_value in zip(collected, curves, q_values.tolist(), strict=True):
        final_curve = classify_insignificant_curve(series.fitted, curve) if q_value >= ACTIVE_ALPHA else curve
        fits.append(_describe_fit(dataset, source, series, final_curve, q_value))
    return fits


def find_toxic_wells(dataset: WellDataset, series_indices: Array) -> Array:
    """Return whether the dose of each of `series_indices` has a mean viability below `hits.toxic_below`."""
    is_toxic = np.zeros(len(series_indices), bool)
    for members in group_indices_by_code(dataset.treatment_ids[series_indices]):
        viability = compute_nanmean(dataset.viability[series_indices[members]])
        is_toxic[members] = viability < dataset.settings.hits.toxic_below
    return is_toxic


def _collect_series(dataset: WellDataset, source: ResponseSource, series_indices: Array) -> _Series:
    all_doses = dataset.wells["dose"].to_numpy()
    toxic_indices = series_indices[:0]
    if not source.readout.measures_viability:
        toxic_indices = series_indices[find_toxic_wells(dataset, series_indices)]
    responses = source.compute_responses(series_indices, ~np.isin(series_indices, toxic_indices))
    indices = responses.indices
    treatment, unit = dataset.wells.select("treatment", "unit").row(int(series_indices[0]))
    doses = np.where(dataset.is_negative[indices], 0, all_doses[indices])
    concentrations = np.divide(1, doses, out=np.zeros(len(indices)), where=doses > 0) if unit == DILUTION else doses
    is_toxic = np.isin(indices, toxic_indices)
    wells = DoseResponses(
        to_log_doses(concentrations), responses.values, dataset.experiment_ids[indices], responses.shared_covariance
    )
    return _Series(
        treatment=treatment,
        unit=unit,
        indices=indices,
        doses=doses,
        concentrations=concentrations,
        is_toxic=is_toxic,
        fitted=wells.select(~is_toxic),
        responses=responses.values,
        positive_level=responses.positive_level,
        tested_doses=np.unique(all_doses[series_indices]),
        toxic_doses=np.unique(all_doses[toxic_indices]),
    )


def _fit_series(series: _Series) -> Curve:
    if len(series.toxic_doses) and len(series.tested_doses) - len(series.toxic_doses) < MIN_DOSE_COUNT:
        doses = f"{len(series.toxic_doses)} of {format_count(len(series.tested_doses), 'dose')}"
        return Curve("not testable", reason=f"toxic at {doses}, which leaves fewer than {MIN_DOSE_COUNT}")
    return fit_series_curve(series.fitted)


def _describe_fit(
    dataset: WellDataset, source: ResponseSource, series: _Series, curve: Curve, q_value: float
) -> SeriesFit:
    readout = source.readout
    is_control = series.doses == 0
    is_dosed = ~is_control & ~series.is_toxic
    negative_level = float(np.median(series.responses[is_control])) if is_control.any() else None
    half_level = _compute_half_level(readout, negative_level, series.positive_level)
    crossing = _compute_absolute_ic50(
        curve, series.concentrations[is_dosed], series.responses[is_dosed], negative_level, half_level
    )
    parameters = {"readout": readout.name} | _describe_curve(curve, crossing, series)
    first_toxic_dose = np.nan
    if len(series.toxic_doses):
        first_toxic_dose = series.toxic_doses.max() if series.unit == DILUTION else series.toxic_doses.min()
    parameters |= {
        "n_wells": len(series.fitted.responses),
        "readout_unit": source.unit,
        "q_value": q_value,
        "toxic_from": float(first_toxic_dose),
        "reason": curve.reason,
    }

    is_outlier = np.isin(series.indices, series.indices[~series.is_toxic][list(curve.outliers)])
    log = DiagnosticLog()
    curve_name = f"the {readout.name} curve of {series.treatment}"
    for is_excluded, reason in (
        (is_outlier, f"far off {curve_name}, and left out of that fit"),
        (series.is_toxic, f"at a toxic dose, and left out of {curve_name}"),
    ):
        if is_excluded.any():
            log.exclude("well", dataset.get_well_names(series.indices[is_excluded]), reason)
    points = dataset.wells.select("plate", "well")[series.indices].with_columns(
        dose=series.doses, response=series.responses, outlier=is_outlier, toxic=series.is_toxic
    )
    return SeriesFit(curve, parameters, points, log)


def _compute_half_level(readout: Readout, negative_level: float | None, positive_level: float | None) -> float:
    """Return half the negative controls' count, or the midpoint of the two controls; NaN without the controls."""
    if negative_level is None:
        return np.nan
    if readout.measures_viability:
        return negative_level / 2
    return np.nan if positive_level is None else (negative_level + positive_level) / 2


def _compute_absolute_ic50(
    curve: Curve, concentrations: Array, responses: Array, negative_level: float | None, half_level: float
) -> _Crossing:
    if negative_level is None or not len(concentrations) or not np.isfinite(half_level) or half_level == negative_level:
        return _Crossing(np.nan, curve.bound or (ABOVE_RANGE if np.isnan(curve.ec50) else None))
    concentration = curve.find_dose(half_level)
    is_in_range = concentrations.min() <= concentration <= concentrations.max()
    if is_in_range and curve.verdict not in ("inactive", "not testable"):
        return _Crossing(concentration, None)
    # 0 at the negative controls, and 1 at `half_level`.
    relative_responses = (responses - negative_level) / (half_level - negative_level)
    lowest_dose_response = relative_responses[concentrations == concentrations.min()].mean()
    is_below_range = lowest_dose_response >= 1 and relative_responses.mean() >= 1
    return _Crossing(np.nan, BELOW_RANGE if is_below_range else ABOVE_RANGE)


def _describe_curve(curve: Curve, crossing: _Crossing, series: _Series) -> dict[str, object]:
    """Return the columns of `curves` from `ec50` to `rss`, with doses in the unit of `series`."""
    is_dilution = series.unit == DILUTION
    parameters: dict[str, object] = {
        "ec50": curve.ec50,
        "ec50_low": curve.ec50_low,
        "ec50_high": curve.ec50_high,
        "unit": series.unit,
        "verdict": curve.verdict,
        "bound": curve.bound,
        "titre" if is_dilution else "absolute_ic50": crossing.concentration,
        "hill": float(curve.hill),
        "start": float(curve.start),
        "end": float(curve.end),
        "midpoint": float(curve.midpoint),
        "emax": float(curve.emax),
        "auc": float(curve.auc),
        "p_value": float(curve.p_value),
        "rss": float(curve.rss),
    }
    if is_dilution:
        doses = np.setdiff1d(series.tested_doses, series.toxic_doses)
        bounds = {ABOVE_RANGE: f"< {doses.min():g}", BELOW_RANGE: f"> {doses.max():g}"} if len(doses) else {}
        parameters |= {
            "ec50": 1 / curve.ec50,
            "ec50_low": 1 / curve.ec50_high,
            "ec50_high": 1 / curve.ec50_low,
            "bound": bounds.get(crossing.bound or ""),
            "titre": 1 / crossing.concentration,
            "hill": float(-curve.hill),
            "midpoint": float(1 / curve.midpoint),
        }
    return parameters
