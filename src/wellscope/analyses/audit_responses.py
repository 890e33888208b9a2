"""Dose responses of the objects that a segmentation filter keeps, against those of the objects that it drops."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code
from wellscope.profiles.aggregation import WellGroupBy
from wellscope.stats.testing import run_one_way_anova


@dataclass(frozen=True, eq=False)
class PopulationComparison:
    """Statistics of the kept and the dropped objects. A well without such objects is NaN."""

    kept_distances: Array
    """Shape (wells, features): the signed KS distance from the kept objects of the negative controls."""
    dropped_distances: Array
    """Likewise, from the dropped objects of the negative controls."""
    variation_ratios: Array
    """For each feature, the mean coefficient of variation of the kept objects over that of all objects."""


def compare_populations(dataset: WellDataset, feature_names: list[str]) -> PopulationComparison:
    """Compare the kept and dropped objects on `feature_names`. Every object table of `dataset` must be filtered."""
    shape = (len(dataset.wells), len(feature_names))
    kept_distances = np.full(shape, np.nan)
    dropped_distances = np.full(shape, np.nan)
    kept_variation = np.full(shape, np.nan)
    total_variation = np.full(shape, np.nan)
    for table in dataset.object_tables:
        assert table.rejected_well_indices is not None
        kept = WellGroupBy(table.well_indices)
        dropped = WellGroupBy(table.rejected_well_indices)
        combined = WellGroupBy(np.maximum(table.well_indices, table.rejected_well_indices))
        for column, (_, values) in enumerate(table.iter_columns(feature_names)):
            kept_distances[kept.well_indices, column] = _compute_ks_distances(dataset, kept, values)
            dropped_distances[dropped.well_indices, column] = _compute_ks_distances(dataset, dropped, values)
            kept_variation[kept.well_indices, column] = _compute_variation(kept, values)
            total_variation[combined.well_indices, column] = _compute_variation(combined, values)
    mean_total_variation = compute_nanmean(total_variation)
    ratios = compute_nanmean(kept_variation) / np.where(mean_total_variation > 0, mean_total_variation, np.nan)
    return PopulationComparison(kept_distances, dropped_distances, ratios)


def _compute_ks_distances(dataset: WellDataset, by_well: WellGroupBy, values: Array) -> Array:
    return by_well.compute_ks_distances(by_well.sort_by_well(values), dataset.blocks, dataset.is_negative)


def _compute_variation(by_well: WellGroupBy, values: Array) -> Array:
    sorted_values = by_well.sort_by_well(values)
    magnitudes = np.abs(by_well.compute_mean(sorted_values))
    return np.asarray(by_well.compute_std(sorted_values) / np.where(magnitudes > 0, magnitudes, np.nan))


def build_response_tables(
    dataset: WellDataset, feature_names: list[str], comparison: PopulationComparison
) -> dict[str, pl.DataFrame]:
    """Return `audit_responses` (both KS distances by dose) and `audit_treatments` (their ANOVA and discrepancy).

    The discrepancy is the sum over doses of |kept - dropped| / (standard error of kept). Only sample wells with
    objects of both kinds count; without any, there are no tables.
    """
    doses = np.nan_to_num(dataset.wells["dose"].to_numpy())
    has_kept = np.isfinite(comparison.kept_distances).any(axis=1)
    has_dropped = np.isfinite(comparison.dropped_distances).any(axis=1)
    is_usable = (dataset.treatment_ids >= 0) & has_kept & has_dropped
    series_ids = factorize_columns(dataset.wells, dataset.series_columns)
    response_parts, treatment_parts = [], []
    for indices in group_indices_by_code(np.where(is_usable, series_ids, -1)):
        levels, level_indices, well_counts = np.unique(doses[indices], return_inverse=True, return_counts=True)
        level_groups = group_indices_by_code(level_indices)
        kept = np.nan_to_num(comparison.kept_distances[indices])
        dropped = np.nan_to_num(comparison.dropped_distances[indices])
        kept_means = np.array([kept[group].mean(axis=0) for group in level_groups])
        dropped_means = np.array([dropped[group].mean(axis=0) for group in level_groups])
        if degrees_of_freedom := len(indices) - len(levels):
            stds = np.sqrt(((kept - kept_means[level_indices]) ** 2).sum(axis=0) / degrees_of_freedom)
        else:
            stds = np.sqrt(compute_nanmean(comparison.kept_distances[dataset.is_negative] ** 2))
        weighted_differences = np.abs(kept_means - dropped_means) * np.sqrt(well_counts)[:, None]
        responses = {
            "feature": feature_names * len(levels),
            "dose": np.repeat(levels, len(feature_names)),
            "kept": kept_means.ravel(),
            "dropped": dropped_means.ravel(),
        }
        statistics = {
            "feature": feature_names,
            "discrepancy": weighted_differences.sum(axis=0) / np.where(stds > 0, stds, np.nan),
            "anova_p_kept": run_one_way_anova(kept, level_indices)[1],
            "anova_p_dropped": run_one_way_anova(dropped, level_indices)[1],
        }
        metadata = dataset.describe_groups([indices], dataset.series_columns)
        response_parts.append(metadata.join(pl.DataFrame(responses), how="cross"))
        treatment_parts.append(metadata.join(pl.DataFrame(statistics), how="cross"))
    if not response_parts:
        return {}
    return {"audit_responses": pl.concat(response_parts), "audit_treatments": pl.concat(treatment_parts)}
