"""Time courses. They are descriptive: each treatment's one test is on its wells' last time point."""

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.dataset import compute_group_means
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.readout import COUNT_READOUT, DISTANCE_READOUT, SCORE_READOUT, Readout
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.transients import find_transient_responses
from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureRole
from wellscope.errors import format_count, format_list
from wellscope.plates.design import NEGATIVE

_MAX_FEATURE_COUNT = 16
"""Up to this many features, each gets a time course."""


def summarize_time_courses(inputs: AnalysisInput) -> AnalysisResult:
    """Return `time_course`, and with controls `best_times` (when each change is largest) and any `transients`."""
    normalized = inputs.screen.by_time
    dataset = normalized.dataset
    groups = group_indices_by_code(np.where(dataset.is_included, dataset.replicate_group_ids, -1))
    metadata = dataset.describe_groups(groups, [*dataset.treatment_columns, "role", "time"])
    parts = []
    for name, values in _collect_series(normalized, inputs.screen.readout).items():
        means = compute_group_means(values, groups)
        well_counts = np.array([np.isfinite(values[indices]).sum() for indices in groups])
        mean_squares = np.array(
            [compute_nanmean((values[indices] - mean) ** 2) for indices, mean in zip(groups, means, strict=True)]
        )
        stds = np.sqrt(mean_squares * well_counts / np.where(well_counts > 1, well_counts - 1, np.nan))
        parts.append(metadata.with_columns(readout=pl.lit(name), mean=means, sd=stds, n_wells=well_counts))
    tables = {"time_course": pl.concat(parts)}
    if dataset.is_negative.any() and normalized.feature_count:
        tables["best_times"] = _find_peak_times(normalized, groups, metadata)
    log = DiagnosticLog()
    if dataset.is_negative.any() and len(transients := find_transient_responses(normalized)):
        tables["transients"] = transients
        log.add_note(
            f"The response to {format_count(len(transients), 'treatment')} is transient, so the test of the last time"
            f" point can miss it: {format_list(transients['treatment'].unique(maintain_order=True), 6)}. See the table"
            " transients.",
            warning=True,
        )
    return AnalysisResult(tables, diagnostics=log)


def _find_peak_times(normalized: NormalizedProfiles, groups: list[Array], metadata: pl.DataFrame) -> pl.DataFrame:
    """Return each treatment's row of `metadata` at which the RMS of its mean z-scores is largest."""
    dataset = normalized.dataset
    changes = np.empty(len(groups))
    for group_index, indices in enumerate(groups):
        mean_profile = compute_nanmean(normalized.morphology.z_scores[indices[dataset.has_profile[indices]]])
        changes[group_index] = np.sqrt(np.mean(mean_profile**2))
    is_candidate = np.isfinite(changes) & (metadata["role"] != NEGATIVE).to_numpy()
    treatment_ids = factorize_columns(metadata, dataset.treatment_columns)
    courses = group_indices_by_code(np.where(is_candidate, treatment_ids, -1))
    peak_indices = np.array([indices[changes[indices].argmax()] for indices in courses], np.int64)
    return metadata[peak_indices].with_columns(rms_change_in_sd=changes[peak_indices])


def _collect_series(normalized: NormalizedProfiles, readout: Readout | None) -> dict[str, Array]:
    """Return the quantities to follow, each with one value for each well and time point."""
    dataset = normalized.dataset
    series = {}
    if readout and readout.name == SCORE_READOUT:
        names = [name for name in readout.weights if name in normalized.feature_names]
        columns = [normalized.feature_names.index(name) for name in names]
        scores = normalized.z_scores[:, columns] @ [readout.weights[name] for name in names]
        series[SCORE_READOUT] = np.where(dataset.has_profile, scores, np.nan)
    elif readout and readout.name == DISTANCE_READOUT:
        changes = np.sqrt(np.mean(normalized.morphology.z_scores.astype(float) ** 2, axis=1))
        series["change in SD"] = np.where(dataset.has_profile, changes, np.nan)
    for index, feature in enumerate(dataset.features):
        is_readout = readout is not None and feature.name == readout.name
        # In an imported table of wells, a class share has no role of its own.
        is_class_share = feature.role == FeatureRole.CLASS_SHARE or feature.measure == "Share"
        if is_readout or is_class_share or len(dataset.features) <= _MAX_FEATURE_COUNT:
            series[feature.name] = dataset.values[:, index].astype(float)
    if np.isfinite(dataset.density).any():
        series[COUNT_READOUT] = dataset.density
    return series


def _has_time_series(inputs: AnalysisInput) -> bool:
    return inputs.screen.by_time.dataset.wells["time"].n_unique() > 1


TIMES = Analysis(summarize_time_courses, requirements=(Requirement(_has_time_series, "There is one time point."),))
