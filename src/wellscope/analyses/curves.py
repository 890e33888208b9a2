"""Dose-response curves of the readout, the object count and the features that the `curves` setting names."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Dependency, Requirement
from wellscope.analyses.curve_fitting import SeriesFit, find_toxic_wells, fit_dose_series
from wellscope.analyses.curve_projection import ProjectionSource
from wellscope.analyses.curve_responses import ReadoutSource
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import MIN_DOSE_COUNT
from wellscope.analyses.preparation import PreparedScreen
from wellscope.analyses.readout import COUNT_READOUT, DISTANCE_READOUT, Readout, build_readout, resolve_readout
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.well_classifiers import list_class_share_columns
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.stats.curves import Curve

_MIN_COUNT_CHANGE = 0.2
"""The fraction by which a series must significantly raise or lower the count for count curves to be reported."""


def fit_curves(inputs: AnalysisInput) -> AnalysisResult:
    """Return `curves`, with a row for each readout and dose series; `curve_points`; and `ec50_by_condition`."""
    dataset = inputs.dataset
    dose_series = _group_dose_series(dataset)
    fits_by_readout = _fit_readouts(inputs, dose_series)
    if not fits_by_readout:
        return AnalysisResult(skip_reason="There is no readout. Name one, as in --set readout=count.")
    fits = [fit for readout_fits in fits_by_readout for fit in readout_fits]
    metadata = dataset.describe_groups(dose_series * len(fits_by_readout), dataset.series_columns).drop("unit")
    parameters = pl.DataFrame([fit.parameters for fit in fits], infer_schema_length=None)
    curves = metadata.hstack(parameters).with_columns(pl.col("bound", "reason").cast(pl.String))
    points = pl.concat(fit.points.with_columns(curve=index) for index, fit in enumerate(fits))
    tables = {"curves": curves, "curve_points": points}
    if dataset.group_by:
        tables["ec50_by_condition"] = _pivot_by_condition(dataset, curves.head(len(dose_series)))
    log = DiagnosticLog(exclusions=[exclusion for fit in fits for exclusion in fit.diagnostics.exclusions])
    return AnalysisResult(tables, diagnostics=log)


def _group_dose_series(dataset: WellDataset) -> list[Array]:
    """Return the row indices of each treatment that has enough positive doses."""
    doses = dataset.wells["dose"].to_numpy()
    is_dosed = dataset.is_included & (doses > 0)
    groups = group_indices_by_code(np.where(is_dosed, dataset.series_ids, -1))
    return [indices for indices in groups if len(set(doses[indices])) >= MIN_DOSE_COUNT]


def _fit_readouts(inputs: AnalysisInput, dose_series: list[Array]) -> list[list[SeriesFit]]:
    """Return the fits of each requested readout, and those of the count if a series changes it."""
    dataset = inputs.dataset
    normalized = inputs.screen.by_well

    def fit_readout(readout: Readout) -> list[SeriesFit]:
        is_distance = readout.name == DISTANCE_READOUT and readout.name not in dataset.feature_names
        source = ProjectionSource(normalized, readout) if is_distance else ReadoutSource(dataset, readout)
        return fit_dose_series(dataset, source, dose_series)

    readouts = _collect_readouts(inputs)
    fits = [fit_readout(readout) for readout in readouts]
    if np.isnan(dataset.density).all() or any(readout.measures_viability for readout in readouts):
        return fits
    count_fits = fit_readout(resolve_readout(normalized, COUNT_READOUT, "curves"))
    has_toxic_dose = any(find_toxic_wells(dataset, indices).any() for indices in dose_series)
    if not fits or has_toxic_dose or any(_has_count_change(fit.curve) for fit in count_fits):
        fits.append(count_fits)
    return fits


def _has_count_change(curve: Curve) -> bool:
    return curve.verdict != "inactive" and abs(curve.emax) > _MIN_COUNT_CHANGE * abs(curve.start)


def _collect_readouts(inputs: AnalysisInput) -> list[Readout]:
    dataset = inputs.dataset
    screen = inputs.screen
    class_shares = inputs.upstream_tables.get("classes", {}).get("class_shares", pl.DataFrame())
    readouts = {screen.readout.name: screen.readout} if screen.readout else {}
    for name in inputs.settings.curves:
        if name in class_shares and name not in dataset.wells:
            shares = class_shares[name].to_numpy()
            readout = build_readout(dataset, name, "share", shares)
        else:
            readout = resolve_readout(screen.by_well, name, "curves")
        readouts.setdefault(readout.name, readout)
    return list(readouts.values())


def _pivot_by_condition(dataset: WellDataset, curves: pl.DataFrame) -> pl.DataFrame:
    curves = curves.with_columns(condition=pl.concat_str(dataset.group_by, separator=" / ", ignore_nulls=True))
    index_columns = [column for column in dataset.series_columns if column not in dataset.group_by]
    return curves.pivot("condition", index=index_columns, values="ec50", aggregate_function="first")


def _has_dose_series(inputs: AnalysisInput) -> bool:
    return bool(_group_dose_series(inputs.dataset))


def _has_class_share_curves(screen: PreparedScreen, auxiliary_tables: Mapping[str, pl.DataFrame]) -> bool:
    dataset = screen.by_well.dataset
    names = set(dataset.settings.curves)
    return bool(names) and not names.isdisjoint(list_class_share_columns(dataset))


CURVES = Analysis(
    fit_curves,
    requirements=(Requirement(_has_dose_series, f"No treatment has {MIN_DOSE_COUNT} doses."),),
    dependencies=(Dependency("classes", is_needed=_has_class_share_curves),),
)
