"""Genes associated with each subtype of cell line, and with each feature (Han et al. 2010)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Dependency, Requirement
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.line_expression import LineExpression, match_expression_samples
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.subtypes import EXPRESSION_TABLE, get_line_column
from wellscope.analyses.summary import AnalysisSummary, GeneScatterData
from wellscope.core.arrays import Array, compute_nanmean
from wellscope.discover.expression import compute_permutation_p_values, compute_svm_errors, correlate_genes, moderated_t
from wellscope.discover.gene_sets import compare_gene_sets
from wellscope.stats.testing import benjamini_hochberg

_GENE_SET_TABLE = "genes.sets"
_NO_SUBTYPE = 0
_MIN_GROUP_LINE_COUNT = 2
"""Lines that a comparison requires both inside and outside a subtype."""
_SVM_GENE_COUNT = 50
_MAX_FEATURE_COUNT = 60
_LISTED_GENES_PER_FEATURE = 50
_PLOTTED_GENES_PER_COMPARISON = 4
_MAX_PLOTTED_GENE_COUNT = 60


def associate_genes(inputs: AnalysisInput) -> AnalysisResult:
    """Return `genes`, and `gene_sets` if gene sets are given and there are subtypes to compare."""
    dataset = inputs.dataset
    column = get_line_column(dataset)
    well_lines = dataset.wells[column].fill_null("").to_numpy().astype(str)
    lines = sorted(set(well_lines[dataset.has_profile]) - {""})
    expression, log = match_expression_samples(inputs.auxiliary_tables[EXPRESSION_TABLE], lines)
    if len(expression.genes) < 2:
        return AnalysisResult(diagnostics=log, skip_reason="Fewer than two genes vary between the lines.")
    subtype_table = inputs.upstream_tables["subtypes"].get("subtypes")
    subtypes_by_line = {} if subtype_table is None else dict(subtype_table.select(column, "subtype").rows())
    subtypes = np.array([subtypes_by_line.get(line, _NO_SUBTYPE) for line in expression.lines])
    profiles = np.array(
        [compute_nanmean(dataset.values[dataset.has_profile & (well_lines == line)]) for line in expression.lines]
    )

    tables = {}
    parts = []
    if comparisons := _build_comparisons(subtypes):
        parts.append(_compare_subtypes(expression, comparisons, dataset.seed, use_svm=inputs.settings.genes.svm))
        if _GENE_SET_TABLE in inputs.auxiliary_tables:
            gene_sets = inputs.auxiliary_tables[_GENE_SET_TABLE]
            tables["gene_sets"] = _test_gene_sets(expression, comparisons, gene_sets, dataset.seed)
    parts += _correlate_features(dataset, expression, profiles)
    tables["genes"] = pl.concat(parts, how="diagonal")
    scatter_data = _build_scatter_data(dataset, tables["genes"], expression, subtypes, profiles)
    return AnalysisResult(tables, AnalysisSummary(gene_points=scatter_data), log)


def _build_comparisons(subtypes: Array) -> dict[str, Array]:
    """Return whether each line is a member, by the name of each subtype that can be compared with all other lines."""
    comparisons = {}
    for subtype in np.unique(subtypes[subtypes != _NO_SUBTYPE]):
        is_member = subtypes == subtype
        if min(is_member.sum(), (~is_member).sum()) >= _MIN_GROUP_LINE_COUNT:
            comparisons[f"subtype {subtype}"] = is_member
    return comparisons


def _compare_subtypes(
    expression: LineExpression, comparisons: dict[str, Array], seed: int, *, use_svm: bool
) -> pl.DataFrame:
    """Return the moderated t-tests of `comparisons`, with q-values from the larger of the two p-values of each."""
    rng = np.random.default_rng(seed)
    parts = []
    for name, is_member in comparisons.items():
        test = moderated_t(expression.values, is_member)
        svm_errors = np.full(len(expression.genes), np.nan)
        if use_svm:
            top_indices = np.argsort(test.p_value, kind="stable")[:_SVM_GENE_COUNT]
            svm_errors[top_indices] = compute_svm_errors(expression.values[top_indices], is_member)
        columns = {
            "gene": expression.genes,
            "comparison": name,
            "method": "moderated t",
            "effect": test.log_fold_change,
            "t": test.t,
            "p_value": test.p_value,
            "svm_error": svm_errors,
            "permutation_p_value": compute_permutation_p_values(expression.values, is_member, test, rng),
        }
        parts.append(pl.DataFrame(columns))
    return _add_q_values(pl.concat(parts), ["p_value", "permutation_p_value"])


def _test_gene_sets(
    expression: LineExpression, comparisons: dict[str, Array], gene_sets: pl.DataFrame, seed: int
) -> pl.DataFrame:
    genes_by_set = dict(gene_sets.group_by("set", maintain_order=True).agg("gene").rows())
    parts = []
    for name, is_member in comparisons.items():
        scores = compare_gene_sets(expression.genes, expression.values, is_member, genes_by_set, seed=seed)
        parts.append(scores.with_columns(comparison=pl.lit(name)))
    return _add_q_values(pl.concat(parts))


def _correlate_features(dataset: WellDataset, expression: LineExpression, profiles: Array) -> list[pl.DataFrame]:
    """Return the top genes of each feature by linear, then by logistic correlation. Shape features have priority."""
    varying_indices = np.flatnonzero(np.isfinite(profiles).all(axis=0) & (np.ptp(profiles, axis=0) > 0))
    feature_indices = sorted(varying_indices, key=lambda index: dataset.features[index].family != "AreaShape")
    if not feature_indices:
        return []
    rng = np.random.default_rng(dataset.seed)
    tables = []
    for method in ("linear", "logistic"):
        parts = []
        for index in feature_indices[:_MAX_FEATURE_COUNT]:
            correlations, p_values = correlate_genes(
                expression.values, profiles[:, index], rng, logistic=method == "logistic"
            )
            columns = {
                "gene": expression.genes,
                "comparison": dataset.feature_names[index],
                "method": f"{method} correlation",
                "effect": correlations,
                "p_value": p_values,
            }
            parts.append(pl.DataFrame(columns))
        rank = pl.int_range(pl.len()).over("comparison")
        tables.append(_add_q_values(pl.concat(parts)).filter(rank < _LISTED_GENES_PER_FEATURE))
    return tables


def _add_q_values(table: pl.DataFrame, p_value_columns: Sequence[str] = ("p_value",)) -> pl.DataFrame:
    """Control the false discovery rate over all rows, on the largest of `p_value_columns`, and sort by p-value."""
    table = table.with_columns(q_value=benjamini_hochberg(table.select(p_value_columns).max_horizontal().to_numpy()))
    return table.sort("p_value", maintain_order=True)


def _build_scatter_data(
    dataset: WellDataset, gene_table: pl.DataFrame, expression: LineExpression, subtypes: Array, profiles: Array
) -> GeneScatterData:
    comparisons = gene_table.sort("p_value", maintain_order=True).group_by("comparison", "method", maintain_order=True)
    top_rows = comparisons.head(_PLOTTED_GENES_PER_COMPARISON)
    top_genes = top_rows["gene"].unique(maintain_order=True)[:_MAX_PLOTTED_GENE_COUNT].to_list()
    gene_indices = np.flatnonzero(np.isin(expression.genes, top_genes))
    names = dataset.feature_names
    return GeneScatterData(
        lines=expression.lines,
        subtypes=subtypes.tolist(),
        genes={expression.genes[index]: expression.values[index].tolist() for index in gene_indices},
        features={name: profiles[:, names.index(name)].tolist() for name in top_rows["comparison"] if name in names},
    )


def _has_expression_table(inputs: AnalysisInput) -> bool:
    return EXPRESSION_TABLE in inputs.auxiliary_tables


GENES = Analysis(
    associate_genes,
    requirements=(Requirement(_has_expression_table, "No expression table was given."),),
    dependencies=(Dependency("subtypes", is_needed=lambda screen, tables: EXPRESSION_TABLE in tables),),
    auxiliary_tables=(EXPRESSION_TABLE, _GENE_SET_TABLE),
)
