"""The well-level tables that every run writes: raw values, saved profiles, consensus profiles and readouts."""

import numpy as np
import polars as pl

from wellscope.analyses.b_scores import compute_b_scores
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.readout import Readout
from wellscope.analyses.result import AnalysisResult
from wellscope.core.arrays import Array, compute_nanmedian, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import COUNT_COLUMN, build_feature_table
from wellscope.errors import SettingsError
from wellscope.plates.design import EMPTY
from wellscope.profiles.normalization import compute_block_medians
from wellscope.profiles.whitening import Whitener

_METADATA_COLUMNS = {
    "plate": "Metadata_Plate",
    "well": "Metadata_Well",
    "time": "Metadata_Time",
    "count": COUNT_COLUMN,
    "found": "Metadata_FoundCount",
    "fields": "Metadata_FieldCount",
}
_MIN_WHITENING_WELL_COUNT = 3


def build_profile_tables(normalized: NormalizedProfiles) -> AnalysisResult:
    """Return the tables `wells`, `profiles` and `features`, and `consensus` if any analysis is selected.

    Each feature of `normalized` that the saved profiles omit as redundant is recorded as an exclusion.
    """
    dataset = normalized.dataset
    all_names = normalized.feature_names
    selected_names = [all_names[column] for column in normalized.selected_columns]
    profiles = compute_saved_profiles(normalized)
    tables = {
        "wells": _attach_metadata(dataset.wells, dataset.feature_names, dataset.values),
        "profiles": _attach_metadata(dataset.wells, selected_names, profiles),
        "features": build_feature_table(dataset.features),
    }
    log = DiagnosticLog()
    for column in np.setdiff1d(np.arange(len(all_names)), normalized.selected_columns):
        original_name = all_names[normalized.redundant_with[column]]
        log.exclude("feature", [all_names[column]], f"left out of the saved profiles: it repeats {original_name}")
    if dataset.settings.analyses and dataset.has_profile.any():
        groups = group_indices_by_code(np.where(dataset.has_profile, dataset.replicate_group_ids, -1))
        metadata = dataset.describe_groups(groups, [*dataset.treatment_columns, "role", "time"])
        metadata = metadata.with_columns(wells=pl.Series([len(indices) for indices in groups]))
        medians = np.array([compute_nanmedian(profiles[indices]) for indices in groups])
        tables["consensus"] = _attach_metadata(metadata, selected_names, medians)
    return AnalysisResult(tables, diagnostics=log)


def compute_saved_profiles(normalized: NormalizedProfiles) -> Array:
    """Return the selected features, shape (wells, features), as `profiles.normalise` and `profiles.whiten` specify.

    A well without a profile is NaN, except for a measured empty well.
    """
    dataset = normalized.dataset
    is_reference = dataset.is_reference & dataset.has_profile
    if normalized.method == "robust":
        values = normalized.z_scores[:, normalized.selected_columns]
    else:
        values = dataset.values[:, normalized.feature_indices[normalized.selected_columns]]
    if normalized.method == "bscore":
        values = np.nan_to_num(compute_b_scores(dataset, values), copy=False)
    elif normalized.method == "median":
        values = values - compute_block_medians(values, dataset.blocks, is_reference)
    elif normalized.method == "percent":
        centers = compute_block_medians(values, dataset.blocks, is_reference)
        values = 100 * values / np.where(centers != 0, centers, np.nan)
    if dataset.settings.profiles.whiten != "none":
        values = _whiten_profiles(dataset, values, is_reference)
    is_measured_empty = dataset.has_role(EMPTY) & np.isfinite(dataset.values).any(axis=1)
    return np.where((dataset.has_profile | is_measured_empty)[:, None], values, np.nan)


def _whiten_profiles(dataset: WellDataset, values: Array, is_reference: Array) -> Array:
    """Whiten by the reference wells of the screen, and then by those of each batch if the settings say so."""
    scope = dataset.settings.profiles.whiten
    whitened: Array = np.nan_to_num(values.astype(float))
    groups = [np.arange(len(values))]
    if scope == "batch":
        groups += group_indices_by_code(factorize_columns(dataset.wells, ["batch"]))
    for indices in groups:
        reference_indices = indices[is_reference[indices]]
        if len(reference_indices) < _MIN_WHITENING_WELL_COUNT:
            raise SettingsError(
                f"profiles.whiten={scope} requires {_MIN_WHITENING_WELL_COUNT} control wells in each {scope}, but one"
                f" has {len(reference_indices)}. Set it to none."
            )
        whitened[indices] = Whitener.fit(whitened[reference_indices]).transform(whitened[indices])
    return whitened


def build_readout_tables(dataset: WellDataset, readout: Readout | None) -> dict[str, pl.DataFrame]:
    """Return the table `readouts`, one row for each well, and `readout_weights` if `readout` is a linear score."""
    tables = {}
    if readout and readout.weights:
        weights = readout.weights
        tables["readout_weights"] = pl.DataFrame({"feature": list(weights), "weight": list(weights.values())})
    status = np.select([~dataset.is_included, ~dataset.has_profile], ["left out", "too few objects"], "ok")
    tables["readouts"] = dataset.wells.drop("time").with_columns(
        readout=readout.corrected_values if readout else np.full(len(status), np.nan),
        viability=dataset.viability,
        status=status,
    )
    return tables


def _attach_metadata(wells: pl.DataFrame, feature_names: list[str], values: Array) -> pl.DataFrame:
    """Return the non-empty columns of `wells` as `Metadata_*`, followed by `values`, shape (wells, features)."""
    new_names = {}
    for column in wells.columns:
        if column in _METADATA_COLUMNS:
            new_names[column] = _METADATA_COLUMNS[column]
        elif wells[column].null_count() < len(wells):
            name = f"Metadata_{column}"
            new_names[column] = f"{name}_platemap" if name in _METADATA_COLUMNS.values() else name
    features = pl.DataFrame(dict(zip(feature_names, np.ascontiguousarray(values.T), strict=True)))
    return wells.select(list(new_names)).rename(new_names).hstack(features)
