"""Feature clusters by correlation, and the features that separate the controls (Kriston-Vizi et al. 2010)."""

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage

from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.arrays import Array
from wellscope.profiles.selection import correlate_features
from wellscope.stats.folds import assign_folds
from wellscope.stats.subsets import cfs

_MIN_FEATURE_COUNT = 3
_MIN_WELL_COUNT = 8
_MIN_CONTROL_COUNT = 4
_MAX_CLUSTERED_FEATURE_COUNT = 60
_MAX_SEARCHED_FEATURE_COUNT = 100
_FOLD_COUNT = 10
_MAX_Z_SCORE = 50
"""Values are clipped to this before features are ranked by their standard deviation."""
_MAX_GROUP_DISTANCE = 0.3
"""The average of 1 - |r| at which the dendrogram is cut into groups."""


def select_features(inputs: AnalysisInput) -> AnalysisResult:
    """Return `feature_correlations` for the most variable features, and `selected_features` given both controls."""
    normalized = inputs.screen.by_well
    z_scores = normalized.z_scores[inputs.dataset.has_profile]
    candidates = normalized.selected_columns
    if len(candidates) <= _MAX_CLUSTERED_FEATURE_COUNT:
        candidates = np.arange(normalized.feature_count)
    stds = np.clip(z_scores[:, candidates], -_MAX_Z_SCORE, _MAX_Z_SCORE).std(axis=0)
    ranked_columns = candidates[np.argsort(-stds, kind="stable")]

    columns = ranked_columns[:_MAX_CLUSTERED_FEATURE_COUNT]
    correlations = correlate_features(z_scores[:, columns])
    distances = np.maximum(1 - np.abs(correlations[np.triu_indices(len(columns), 1)]), 0)
    tree = linkage(distances.astype(float), "average")
    order = leaves_list(tree)
    correlation_columns = {
        "feature": np.array(normalized.feature_names)[columns[order]],
        "group": fcluster(tree, _MAX_GROUP_DISTANCE, "distance")[order],
        "correlations": correlations[np.ix_(order, order)].tolist(),
    }
    tables = {"feature_correlations": pl.DataFrame(correlation_columns)}
    if (selected := _count_selections(normalized, ranked_columns[:_MAX_SEARCHED_FEATURE_COUNT])) is not None:
        tables["selected_features"] = selected
    return AnalysisResult(tables, AnalysisSummary(feature_tree=tree.tolist()))


def _count_selections(normalized: NormalizedProfiles, columns: Array) -> pl.DataFrame | None:
    """Return in how many folds correlation-based feature selection (CFS) picks each of `columns`."""
    control_indices, is_positive = normalized.dataset.find_profiled_controls()
    if min(is_positive.sum(), (~is_positive).sum()) < _MIN_CONTROL_COUNT:
        return None
    fold_indices = assign_folds(is_positive, _FOLD_COUNT)
    z_scores = normalized.z_scores[np.ix_(control_indices, columns)]
    selections: list[int] = []
    for fold_index in range(_FOLD_COUNT):
        is_training = fold_indices != fold_index
        selections.extend(cfs(z_scores[is_training], is_positive[is_training], locally_predictive=False)[0])
    selected_indices, fold_counts = np.unique(np.array(selections, int), return_counts=True)
    names = np.array(normalized.feature_names)[columns[selected_indices]]
    table = pl.DataFrame({"feature": names, "folds_selected": fold_counts, "folds": _FOLD_COUNT})
    return table.sort("folds_selected", descending=True, maintain_order=True)


def _has_enough_data(inputs: AnalysisInput) -> bool:
    has_enough_wells = bool(inputs.dataset.has_profile.sum() >= _MIN_WELL_COUNT)
    return has_enough_wells and inputs.screen.by_well.feature_count >= _MIN_FEATURE_COUNT


SELECTION = Analysis(
    select_features,
    requirements=(
        Requirement(
            _has_enough_data, f"Comparing features takes {_MIN_FEATURE_COUNT} of them and {_MIN_WELL_COUNT} wells."
        ),
    ),
)
