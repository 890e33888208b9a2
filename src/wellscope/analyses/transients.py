"""Detection of responses that have decayed by the last time point, on which hits are called."""

import numpy as np
import polars as pl
from scipy.special import stdtrit

from wellscope.analyses.dataset import WellDataset, compute_group_means
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code
from wellscope.plates.times import parse_times
from wellscope.profiles.normalization import compute_block_medians

_MAX_REMAINING_FRACTION = 0.5
"""A response is transient if less than this fraction of it remains at the last time point."""
_MIN_DEGREES_OF_FREEDOM = 3


def find_transient_responses(normalized: NormalizedProfiles) -> pl.DataFrame:
    """Return the treatments with a significant change that has decayed by the last time point.

    `normalized` has a row for each well and time point. The columns are `treatment_columns`, then `time`, `feature` and
    `change_in_sd` of the largest such change. Significance is at the level `hits.fdr`, after a Bonferroni correction
    for all treatments, time points and features.
    """
    dataset = normalized.dataset
    names, z_scores, degrees_of_freedom = _standardize_time_points(normalized)
    times = parse_times(dataset.wells["time"])
    treatment_time_ids = factorize_columns(dataset.wells, [*dataset.treatment_columns, "time"])
    groups = group_indices_by_code(np.where(dataset.is_included & (dataset.treatment_ids >= 0), treatment_time_ids, -1))
    first_rows = np.array([indices[0] for indices in groups], np.int64)
    peaks: list[tuple[int, str, float]] = []
    if groups and degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM:
        changes = compute_group_means(z_scores, groups)
        well_counts = np.array([np.isfinite(z_scores[indices]).sum(axis=0) for indices in groups])
        control_counts = np.bincount(dataset.blocks, dataset.is_reference)[dataset.blocks[first_rows]]
        standard_errors = np.sqrt(1 / np.maximum(well_counts, 1) + 1 / np.maximum(control_counts, 1)[:, None])
        threshold = -stdtrit(degrees_of_freedom, dataset.settings.hits.fdr / (2 * changes.size))
        for course in group_indices_by_code(dataset.treatment_ids[first_rows]):
            course = course[np.argsort(times[first_rows[course]])]
            statistics = np.nan_to_num(np.abs(changes[course]) / standard_errors[course])
            has_decayed = np.abs(changes[course[-1]]) < _MAX_REMAINING_FRACTION * np.abs(changes[course])
            statistics[~has_decayed | (times[first_rows[course]] < 0)[:, None]] = 0
            time_index, column = np.unravel_index(statistics.argmax(), statistics.shape)
            if statistics[time_index, column] > threshold:
                group_index = int(course[time_index])
                peaks.append((first_rows[group_index], names[column], changes[group_index, column]))
    rows = np.array([row for row, _, _ in peaks], np.int64)
    return dataset.wells.select(*dataset.treatment_columns, "time")[rows].with_columns(
        feature=pl.Series([name for _, name, _ in peaks], dtype=pl.String),
        change_in_sd=pl.Series([float(change) for _, _, change in peaks], dtype=pl.Float64),
    )


def _standardize_time_points(normalized: NormalizedProfiles) -> tuple[list[str], Array, int]:
    """Return the names and z-scores of the phenotypic features and the count, and their degrees of freedom."""
    dataset = normalized.dataset
    names = [normalized.feature_names[column] for column in normalized.phenotypic_columns]
    z_scores = np.where(dataset.has_profile[:, None], normalized.z_scores[:, normalized.phenotypic_columns], np.nan)
    root_densities = np.sqrt(np.where(dataset.is_included & (dataset.density >= 0), dataset.density, np.nan))[:, None]
    root_densities -= compute_block_medians(root_densities, dataset.blocks, dataset.is_reference)
    scaled, degrees_of_freedom = _scale_by_replicates(dataset, np.hstack([z_scores, root_densities]))
    return [*names, "count"], scaled, degrees_of_freedom


def _scale_by_replicates(dataset: WellDataset, values: Array) -> tuple[Array, int]:
    """Divide `values` by the standard deviation among replicate wells at each time point, since it varies with time."""
    scaled = np.full(values.shape, np.nan)
    degrees_of_freedom = []
    for indices in group_indices_by_code(factorize_columns(dataset.wells, ["time"])):
        group_ids = np.where(dataset.is_included[indices], dataset.replicate_group_ids[indices], -1)
        squares = np.zeros(values.shape[1])
        counts = np.zeros(values.shape[1])
        for group in group_indices_by_code(group_ids):
            group_values = values[indices[group]]
            squares += np.nansum((group_values - compute_nanmean(group_values)) ** 2, axis=0)
            counts += np.maximum(np.isfinite(group_values).sum(axis=0) - 1, 0)
        is_estimable = (counts >= _MIN_DEGREES_OF_FREEDOM) & (squares > 0)
        scaled[indices] = values[indices] / np.sqrt(np.where(is_estimable, squares / np.maximum(counts, 1), np.nan))
        degrees_of_freedom.append(counts.max())
    return scaled, int(np.median(degrees_of_freedom))
