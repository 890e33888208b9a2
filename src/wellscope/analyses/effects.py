"""For a small experiment: the size of each treatment's effect on each feature, with a test."""

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.t_test import compare_with_controls
from wellscope.core.arrays import compute_nanmean
from wellscope.stats.testing import benjamini_hochberg

_MAX_TREATMENT_COUNT = 48


def estimate_effects(inputs: AnalysisInput) -> AnalysisResult:
    """Return `effects`: a row for each treatment and feature, with q-values over the whole table."""
    dataset = inputs.dataset
    normalized = inputs.screen.by_well
    z_scores = np.where(dataset.has_profile[:, None], normalized.z_scores.astype(float), np.nan)
    values = dataset.values[:, normalized.feature_indices]
    parts = []
    for indices in dataset.group_treatments(dataset.has_profile & dataset.has_reference):
        is_control = dataset.is_negative & dataset.has_profile & np.isin(dataset.blocks, dataset.blocks[indices])
        test = compare_with_controls(dataset, indices, np.flatnonzero(is_control), z_scores)
        columns = {
            "feature": normalized.feature_names,
            "mean": compute_nanmean(values[indices]),
            "control_mean": compute_nanmean(values[is_control]),
            "effect_in_sd": compute_nanmean(z_scores[indices]) - compute_nanmean(z_scores[is_control]),
            "p_value": np.where(np.isfinite(values[indices]).any(axis=0), test.p_values, np.nan),
        }
        parts.append(dataset.describe_groups([indices]).join(pl.DataFrame(columns), how="cross"))
    table = pl.concat(parts)
    return AnalysisResult({"effects": table.with_columns(q_value=benjamini_hochberg(table["p_value"].to_numpy()))})


def _is_small_controlled_experiment(inputs: AnalysisInput) -> bool:
    dataset = inputs.dataset
    treatment_count = len(dataset.group_treatments(dataset.has_profile & dataset.has_reference))
    has_features = inputs.screen.by_well.feature_count > 0
    return 0 < treatment_count <= _MAX_TREATMENT_COUNT and has_features and bool(dataset.is_negative.any())


EFFECTS = Analysis(
    estimate_effects,
    requirements=(
        Requirement(
            _is_small_controlled_experiment,
            f"Effects on each feature are listed for 1 to {_MAX_TREATMENT_COUNT} treatments with controls.",
        ),
    ),
)
