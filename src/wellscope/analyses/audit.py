"""The effect of a segmentation filter on the results (Hill et al. 2007)."""

import numpy as np
import polars as pl

from wellscope.analyses.audit_responses import build_response_tables, compare_populations
from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.result import AnalysisResult
from wellscope.core.arrays import group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureSpec
from wellscope.errors import format_list

_MAX_FEATURE_COUNT = 80
_DNA_BIN_EDGES = np.linspace(0, 9, 73)
"""In units of N, where a G1 nucleus has 2."""
_MAX_EXCESS_DROPPED_FRACTION = 0.25
"""A treatment whose dropped fraction exceeds the median by more than this gets a warning."""
_MIN_WARNING_OBJECT_COUNT = 30


def audit_filter(inputs: AnalysisInput) -> AnalysisResult:
    """Return `audit_dropped` and `audit_features`, and the tables on DNA content and dose responses that apply."""
    dataset = inputs.screen.by_time.dataset
    tables = {"audit_dropped": _compute_dropped_fractions(dataset)}
    if (histogram := _build_dna_histogram(dataset)) is not None:
        tables["audit_dna"] = histogram

    features = _sample_families(list(dataset.object_features))
    names = [feature.name for feature in features]
    comparison = compare_populations(dataset, names)
    channels = [_get_first_channel(feature, dataset.traits.channels) for feature in features]
    feature_table = pl.DataFrame(
        {
            "feature": names,
            "family": [feature.family for feature in features],
            "variation_kept": comparison.variation_ratios,
            "channel": pl.Series(channels, dtype=pl.String),
        }
    )
    tables |= build_response_tables(dataset, names, comparison)
    if "audit_treatments" in tables:
        discrepancies = tables["audit_treatments"].group_by("feature").agg(pl.col("discrepancy").fill_nan(None).mean())
        feature_table = feature_table.join(discrepancies, on="feature", maintain_order="left").with_columns(
            sensitive=pl.col("discrepancy") > pl.col("discrepancy").median()
        )
    tables["audit_features"] = feature_table
    return AnalysisResult(tables, diagnostics=_log_biased_treatments(tables["audit_dropped"]))


def _compute_dropped_fractions(dataset: WellDataset) -> pl.DataFrame:
    columns = [*dataset.treatment_columns, "role"]
    groups = group_indices_by_code(np.where(dataset.is_included, factorize_columns(dataset.wells, columns), -1))
    kept_counts = dataset.wells["count"].fill_null(0).to_numpy()
    total_counts = dataset.wells["found"].fill_null(0).to_numpy()
    group_kept_counts = np.array([kept_counts[indices].sum() for indices in groups])
    group_total_counts = np.array([total_counts[indices].sum() for indices in groups], np.int64)
    return dataset.describe_groups(groups, columns).with_columns(
        dropped=1 - group_kept_counts / np.maximum(1, group_total_counts), objects=group_total_counts
    )


def _log_biased_treatments(dropped_table: pl.DataFrame) -> DiagnosticLog:
    biased = dropped_table.filter(
        pl.col("dropped") > pl.col("dropped").median() + _MAX_EXCESS_DROPPED_FRACTION,
        pl.col("objects") >= _MIN_WARNING_OBJECT_COUNT,
    )
    log = DiagnosticLog()
    if len(biased):
        treatments = format_list(biased["treatment"].unique(maintain_order=True), 6)
        log.add_note(
            f"The filter drops far more cells under {treatments}: it may be removing their phenotype.", warning=True
        )
    return log


def _build_dna_histogram(dataset: WellDataset) -> pl.DataFrame | None:
    kept_parts, dropped_parts = [], []
    for table in dataset.object_tables:
        if table.dna_content is not None and table.rejected_well_indices is not None:
            is_finite = np.isfinite(table.dna_content)
            kept_parts.append(table.dna_content[is_finite & (table.well_indices >= 0)])
            dropped_parts.append(table.dna_content[is_finite & (table.rejected_well_indices >= 0)])
    if not kept_parts:
        return None
    return pl.DataFrame(
        {
            "dna_content": (_DNA_BIN_EDGES[1:] + _DNA_BIN_EDGES[:-1]) / 2,
            "kept": np.histogram(np.concatenate(kept_parts), _DNA_BIN_EDGES)[0],
            "dropped": np.histogram(np.concatenate(dropped_parts), _DNA_BIN_EDGES)[0],
        }
    )


def _sample_families(features: list[FeatureSpec]) -> list[FeatureSpec]:
    """Return evenly spaced features of each family, with an equal limit on each family's number."""
    families: dict[str, list[FeatureSpec]] = {}
    for feature in features:
        families.setdefault(feature.family, []).append(feature)
    max_family_size = max(1, _MAX_FEATURE_COUNT // len(families))
    selected = []
    for members in families.values():
        indices = np.unique(np.linspace(0, len(members) - 1, max_family_size).astype(int))
        selected += [members[index] for index in indices]
    return selected


def _get_first_channel(feature: FeatureSpec, assay_channels: tuple[str, ...]) -> str | None:
    return next((channel for channel in feature.channels if channel in assay_channels), None)


def _has_filtered_objects(inputs: AnalysisInput) -> bool:
    return any(table.rejected_well_indices is not None for table in inputs.dataset.object_tables)


AUDIT = Analysis(audit_filter, requirements=(Requirement(_has_filtered_objects),))
