"""Gene sets that are enriched at either end of a ranking of genes."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array
from wellscope.discover.expression import moderated_t
from wellscope.discover.partitions import standardize_rows
from wellscope.stats.testing import benjamini_hochberg, run_student_t_test

_RANDOM_SET_COUNTS = (1000, 10_000)
"""The second count applies to a set that fewer than `_MIN_EXCEEDANCE_COUNT` of the first random sets outscore."""
_MIN_EXCEEDANCE_COUNT = 5
_MAX_SET_SIZE = 500
"""In genes; the default of GSEA."""
_ENRICHMENT_SCHEMA = pl.Schema(
    {"set": pl.String(), "genes": pl.Int64(), "es": pl.Float64(), "nes": pl.Float64(), "p_value": pl.Float64()}
)


def compare_gene_sets(
    genes: Sequence[str], expression: Array, in_class: Array, sets: Mapping[str, Sequence[str]], *, seed: int = 0
) -> pl.DataFrame:
    """Test `sets` between the samples `in_class` of `expression` (genes, samples) and the rest.

    Return the table of `enrichment` on the moderated t, in which `p_value` is the larger of two added columns.
    `random_set_p_value` is against random sets of genes. `sample_p_value` is that of a t-test on each sample's mean of
    the set's standardized genes, which holds whatever their correlation; it is 1 if the signs of t and `es` differ.
    """
    table = enrichment(genes, moderated_t(expression, in_class).t, sets, seed=seed)
    standardized = standardize_rows(expression, min_norm=1e-12)
    index_by_gene = {gene.upper(): index for index, gene in enumerate(genes)}
    set_means = np.empty((len(in_class), len(table)))
    for column, name in enumerate(table["set"]):
        set_means[:, column] = standardized[_find_members(sets[name], index_by_gene)].mean(axis=0)
    t, p_values = run_student_t_test(set_means[in_class], set_means[~in_class])
    sample_p_values = np.where(t * table["es"].to_numpy() > 0, p_values, 1.0)
    combined_p_values = np.maximum(table["p_value"].to_numpy(), sample_p_values)
    return table.with_columns(
        p_value=combined_p_values,
        q_value=benjamini_hochberg(combined_p_values),
        random_set_p_value=table["p_value"],
        sample_p_value=sample_p_values,
    ).sort("p_value", "sample_p_value", "set")


def enrichment(
    genes: Sequence[str], scores: ArrayLike, sets: Mapping[str, Sequence[str]], *, min_size: int = 15, seed: int = 0
) -> pl.DataFrame:
    """Test gene sets for enrichment at either end of a ranking (Subramanian et al. 2005).

    The null distribution is that of random sets. A ranking does not show the correlation between the genes of a
    set, which makes these p-values too small. The `genes` analysis therefore also tests each set on the samples.

    Parameters
    ----------
    genes, scores
        The name and the signed score, such as t, of each gene.
    sets
        The genes of each set, by the name of the set. Gene names are matched without regard to case.
    min_size
        Only sets with `min_size` to 500 of `genes`, and not all of them, are tested.
    seed
        The seed of the random sets.

    Returns
    -------
    A table with columns `set`, `genes`, `es`, `nes`, `p_value` and `q_value`, in ascending order of p-value.

    >>> enrichment(list("abcdef"), [3, 2, 1, -1, -2, -3], {"top": ["A", "B"]}, min_size=2).row(0)[:3]
    ('top', 2, 1.0)
    """
    values = np.asarray(scores, float)
    rng = np.random.default_rng(seed)
    order = np.argsort(-values, kind="stable")
    weights = np.abs(values[order])
    rank_by_gene = {genes[gene_index].upper(): rank for rank, gene_index in enumerate(order)}

    @cache
    def draw_random_ranks(set_count: int) -> Array:
        max_size = min(_MAX_SET_SIZE, len(order))
        return np.array([rng.choice(len(order), max_size, replace=False) for _ in range(set_count)])

    @cache
    def compute_null_scores(size: int, set_count: int) -> Array:
        return _compute_enrichment_score(np.sort(draw_random_ranks(set_count)[:, :size]), weights)

    rows = []
    for name, members in sets.items():
        ranks = _find_members(members, rank_by_gene)
        size = len(ranks)
        if not min_size <= size <= min(_MAX_SET_SIZE, len(order) - 1):
            continue
        score = float(_compute_enrichment_score(ranks, weights))
        for set_count in _RANDOM_SET_COUNTS:
            null_scores = compute_null_scores(size, set_count)
            same_sign_magnitudes = np.abs(null_scores[null_scores * score > 0])
            exceedance_count = (same_sign_magnitudes >= abs(score)).sum()
            if exceedance_count >= _MIN_EXCEEDANCE_COUNT:
                break
        p_value = (exceedance_count + 1) / (len(same_sign_magnitudes) + 1)
        normalized_score = score / same_sign_magnitudes.mean() if len(same_sign_magnitudes) else np.nan
        rows.append((name, size, score, normalized_score, p_value))
    table = pl.DataFrame(rows, schema=_ENRICHMENT_SCHEMA, orient="row")
    return table.with_columns(q_value=benjamini_hochberg(table["p_value"].to_numpy())).sort("p_value", "set")


def _find_members(members: Sequence[str], index_by_gene: Mapping[str, int]) -> Array:
    """Return the sorted, distinct indices of those `members` whose upper-case names are in `index_by_gene`."""
    return np.unique([index_by_gene[gene.upper()] for gene in members if gene.upper() in index_by_gene])


def _compute_enrichment_score(ranks: Array, weights: Array) -> Array:
    """Return the extremum of the running sum for each row of sorted `ranks`, which index `weights`."""
    set_size = ranks.shape[-1]
    hit_weights = weights[ranks]
    hit_fractions = np.cumsum(hit_weights, axis=-1) / np.maximum(hit_weights.sum(axis=-1, keepdims=True), 1e-300)
    miss_fractions = (ranks - np.arange(set_size)) / (len(weights) - set_size)
    maxima = (hit_fractions - miss_fractions).max(axis=-1)
    # The running sum has its minima just before hits.
    minima = (hit_fractions - np.diff(hit_fractions, prepend=0) - miss_fractions).min(axis=-1)
    return np.asarray(np.where(maxima >= -minima, maxima, minima))
