"""Subtypes of cell lines, from their mixtures of object phenotypes (Han et al. 2010)."""

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.embedding_input import EmbeddingInput, sample_objects
from wellscope.analyses.result import AnalysisResult
from wellscope.core.arrays import Array, average_by_code, group_indices_by_code
from wellscope.discover.consensus import consensus_clusters

EXPRESSION_TABLE = "genes.expression"
_MIN_LINE_COUNT = 4
_MAX_LINE_COUNT = 200
_WELL_PERMUTATION_COUNT = 999
_SIGNIFICANCE_LEVEL = 0.05


def get_line_column(dataset: WellDataset) -> str:
    """Return the column that names the cell lines of `dataset`: `cell_line` if it varies, else `treatment`."""
    return "cell_line" if dataset.wells["cell_line"].drop_nulls().n_unique() > 1 else "treatment"


def find_subtypes(inputs: AnalysisInput) -> AnalysisResult:
    """Return `subtypes`, numbered from 1, and `consensus_matrices`, with a row for each number of subtypes tried."""
    dataset = inputs.screen.by_time.dataset
    column = get_line_column(inputs.dataset)
    points = sample_objects(dataset)
    lines = dataset.wells[column][points.well_indices]
    if lines.drop_nulls().n_unique() < _MIN_LINE_COUNT or not points.feature_names:
        return AnalysisResult(skip_reason=f"Fewer than {_MIN_LINE_COUNT} cell lines have objects that differ.")
    values = points.values[lines.is_not_null().to_numpy()]
    line_names = lines.drop_nulls().to_numpy().astype(str)
    settings = inputs.settings.clusters
    subtype_count = settings.subtypes
    if subtype_count is None and not _has_line_differences(dataset, points, lines):
        subtype_count = 1
    consensus = consensus_clusters(
        values, line_names, count=subtype_count, method=settings.consensus, seed=dataset.seed
    )
    object_counts = np.unique(line_names, return_counts=True)[1]
    subtypes = pl.DataFrame({column: consensus.groups, "subtype": consensus.labels + 1, "objects": object_counts})
    rows = []
    for count, matrix in consensus.matrices.items():
        order = consensus.get_leaf_order(count)
        ordered_lines = consensus.groups[order].tolist()
        ordered_matrix = matrix[np.ix_(order, order)].tolist()
        rows.append(
            (count, consensus.compute_cdf_area(count), consensus.silhouettes[count], ordered_lines, ordered_matrix)
        )
    matrices = pl.DataFrame(rows, schema=["k", "area", "silhouette", "groups", "matrix"], orient="row")
    return AnalysisResult({"subtypes": subtypes.sort("subtype", column), "consensus_matrices": matrices})


def _has_line_differences(dataset: WellDataset, points: EmbeddingInput, lines: pl.Series) -> bool:
    """Return whether the `lines` of `points` differ more than their wells do; true if most have a single well.

    The objects of a well share its artifacts, so this test permutes wells. A well is described by the mean and the mean
    absolute value of each feature.
    """
    has_line = lines.is_not_null().to_numpy()
    values = points.values[has_line]
    wells = group_indices_by_code(dataset.well_ids[points.well_indices[has_line]])
    first_indices = [indices[0] for indices in wells]
    line_ids = np.unique(lines.drop_nulls().to_numpy().astype(str)[first_indices], return_inverse=True)[1]
    well_counts = np.bincount(line_ids)
    if np.mean(well_counts > 1) <= 0.5:
        return True
    moments = np.hstack([values, np.abs(values)])
    profiles = np.array([moments[indices].mean(axis=0) for indices in wells])

    def compute_sum_of_squares(ids: Array) -> float:
        return float(well_counts @ (average_by_code(profiles, ids, np.ones(len(ids))) ** 2).sum(axis=1))

    rng = np.random.default_rng(dataset.seed)
    null_sums = np.array([compute_sum_of_squares(rng.permutation(line_ids)) for _ in range(_WELL_PERMUTATION_COUNT)])
    p_value = ((null_sums >= compute_sum_of_squares(line_ids)).sum() + 1) / (_WELL_PERMUTATION_COUNT + 1)
    return bool(p_value <= _SIGNIFICANCE_LEVEL)


def _has_objects_of_several_lines(inputs: AnalysisInput) -> bool:
    dataset = inputs.screen.by_time.dataset
    column = get_line_column(inputs.dataset)
    has_lines = column == "cell_line" or dataset.traits.has_subtypes or EXPRESSION_TABLE in inputs.auxiliary_tables
    line_count = dataset.wells.filter(dataset.is_included)[column].drop_nulls().n_unique()
    return has_lines and bool(dataset.object_tables) and _MIN_LINE_COUNT <= line_count <= _MAX_LINE_COUNT


SUBTYPES = Analysis(
    find_subtypes,
    requirements=(
        Requirement(
            _has_objects_of_several_lines,
            f"Subtypes take objects from {_MIN_LINE_COUNT} to {_MAX_LINE_COUNT} cell lines.",
        ),
    ),
    auxiliary_tables=(EXPRESSION_TABLE,),
)
