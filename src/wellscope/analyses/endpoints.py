"""Reduction of a time series to one row for each well: its response at the end. Time points are not replicates."""

from dataclasses import replace

import numpy as np
import polars as pl

from wellscope.analyses.baselines import compute_baseline_adjustments
from wellscope.analyses.dataset import WellDataset, compute_group_means
from wellscope.analyses.design_index import factorize_columns
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import format_count, format_list
from wellscope.plates.times import parse_times
from wellscope.profiles.normalization import compute_block_medians
from wellscope.profiles.objects import ObjectTable

_MIN_ENDPOINT_COVERAGE = 0.6
"""The wells of a plate's endpoint, as a fraction of those of its most complete time point."""
_PSEUDOCOUNT = 0.5
"""Objects added before a logarithm is taken."""


def reduce_to_endpoints(dataset: WellDataset) -> tuple[WellDataset, DiagnosticLog]:
    """Return each well's row at its plate's last time point; `dataset` itself if it has one time point.

    Features and counts are adjusted for the well's baseline where that reduces the noise. A well that lacks the last
    time point is excluded if a replicate has it. Otherwise its latest row is used, moved along the controls' course.
    """
    log = DiagnosticLog()
    if dataset.wells["time"].n_unique() == 1:
        return dataset, log
    times = parse_times(dataset.wells["time"])
    end_times = _find_end_times(dataset, times)
    well_groups = group_indices_by_code(dataset.well_ids)
    is_usable = dataset.is_included & (times <= end_times)
    rows = np.array([indices[np.lexsort((times[indices], is_usable[indices]))[-1]] for indices in well_groups])
    endpoints = replace(
        dataset,
        wells=dataset.wells[rows].with_columns(time=pl.lit("end")),
        values=dataset.values[rows],
        object_tables=[_select_objects(table, rows, len(times)) for table in dataset.object_tables],
        excluded_indices=np.flatnonzero(~dataset.is_included[rows]),
    )

    is_complete = is_usable[rows] & (times[rows] == end_times[rows])
    is_early = endpoints.is_included & ~is_complete
    has_complete_replicate = np.isin(endpoints.replicate_group_ids, endpoints.replicate_group_ids[is_complete])
    is_series = np.bincount(dataset.well_ids).max() > 1
    is_dropped = is_early & has_complete_replicate & is_series

    measures = _stack_measures(dataset)
    courses = _compute_control_courses(dataset, measures)
    deviations = measures - courses
    plate_ids = factorize_columns(dataset.wells, ["plate", *dataset.group_by])
    end_courses = compute_block_medians(courses, plate_ids, dataset.is_included & (times == end_times))
    shifts = np.where(is_early[:, None], np.nan_to_num(end_courses[rows] - courses[rows]), 0)
    adjustments = _adjust_for_baselines(
        dataset, deviations, times, rows, np.where(is_complete, endpoints.replicate_group_ids, -1)
    )
    endpoints = _apply_shifts(endpoints, shifts - adjustments, is_dropped)

    end_names = dataset.wells["time"][rows[is_complete]].unique(maintain_order=True)
    text = f"Each well is tested on its last time point ({format_list(end_names, 4)})"
    if adjusted_count := int(adjustments.any(axis=0).sum()):
        text += f", adjusted for its own baseline in {format_count(adjusted_count, 'measure')}"
    log.add_note(f"{text}.")
    log.exclude("well", dataset.get_well_names(rows[is_dropped]), "not tested: it lacks the last time point")
    if early_names := dataset.get_well_names(rows[is_early & ~is_dropped]):
        log.add_note(
            f"{len(early_names)} wells lack the last time point and are tested on an earlier one, so a late effect"
            f" would be missed: {format_list(early_names, 6)}.",
            warning=True,
        )
    return endpoints, log


def _find_end_times(dataset: WellDataset, times: Array) -> Array:
    """Return, for each row, the latest time of its plate and condition that most wells and any controls have."""
    end_times = np.full(len(times), np.nan)
    for indices in group_indices_by_code(factorize_columns(dataset.wells, ["plate", *dataset.group_by])):
        plate_times, time_codes = np.unique(times[indices], return_inverse=True)
        well_counts = np.bincount(time_codes, dataset.is_included[indices])
        is_candidate = well_counts >= _MIN_ENDPOINT_COVERAGE * well_counts.max()
        is_controlled = is_candidate & (np.bincount(time_codes, dataset.is_negative[indices]) > 0)
        end_times[indices] = plate_times[is_controlled if is_controlled.any() else is_candidate][-1]
    return end_times


def _stack_measures(dataset: WellDataset) -> Array:
    """Return the features, then the logarithm of the objects per field; NaN where a row has no valid value."""
    values = np.where(dataset.has_profile[:, None], dataset.values, np.nan)
    field_counts = np.maximum(dataset.wells["fields"].to_numpy(), 1)
    is_counted = dataset.is_included & (dataset.density >= 0)
    log_densities = np.log(np.where(is_counted, dataset.density, np.nan) + _PSEUDOCOUNT / field_counts)
    return np.column_stack([values, log_densities.astype(values.dtype)])


def _compute_control_courses(dataset: WellDataset, measures: Array) -> Array:
    """Return, for each row, the median of `measures` over the reference wells of its plate, condition and time."""
    time_point_ids = factorize_columns(dataset.wells, ["plate", *dataset.group_by, "time"])
    has_reference = np.bincount(time_point_ids, dataset.is_reference)[time_point_ids] > 0
    return compute_block_medians(
        measures, time_point_ids, np.where(has_reference, dataset.is_reference, dataset.is_included)
    )


def _adjust_for_baselines(
    dataset: WellDataset, deviations: Array, times: Array, rows: Array, replicate_group_ids: Array
) -> Array:
    """Return what the baselines predict of `deviations[rows]`. A baseline is the negative times, else the first."""
    is_pretreatment = bool(times.min() < 0 <= times.max())
    if is_pretreatment:
        is_baseline = times < 0
    else:
        first_times = np.full(dataset.plate_ids.max() + 1, np.inf)
        np.minimum.at(first_times, dataset.plate_ids, times)
        is_baseline = times == first_times[dataset.plate_ids]
    is_baseline &= times < times[rows][dataset.well_ids]
    baselines = compute_group_means(
        np.where(is_baseline[:, None], deviations, np.nan), group_indices_by_code(dataset.well_ids)
    )
    return compute_baseline_adjustments(
        baselines, deviations[rows], replicate_group_ids, is_pretreatment=is_pretreatment
    )


def _apply_shifts(endpoints: WellDataset, shifts: Array, is_dropped: Array) -> WellDataset:
    """Add `shifts`, in the layout of `_stack_measures`, and give the wells where `is_dropped` is true no fields."""
    found_dtype = endpoints.wells["found"].dtype
    found = endpoints.wells["found"] * pl.Series(np.exp(shifts[:, -1].astype(float)))
    wells = endpoints.wells.with_columns(
        found=found.round().cast(found_dtype) if found_dtype.is_integer() else found,
        fields=pl.when(pl.Series(is_dropped)).then(0).otherwise("fields"),
    )
    wells = wells.with_columns(pl.when(pl.col("fields") > 0).then(pl.col("count", "found")))
    values = endpoints.values + shifts[:, :-1].astype(endpoints.values.dtype)
    return replace(endpoints, wells=wells, values=values)


def _select_objects(table: ObjectTable, rows: Array, row_count: int) -> ObjectTable:
    """Return `table` with well indices into `rows`, and with the objects of all other rows excluded."""
    new_indices = np.full(row_count + 1, -1)  # The extra entry maps the index -1 to itself.
    new_indices[rows] = np.arange(len(rows))
    rejected_indices = None if table.rejected_well_indices is None else new_indices[table.rejected_well_indices]
    return replace(table, well_indices=new_indices[table.well_indices], rejected_well_indices=rejected_indices)
