"""The `reagents` table: how many of a gene's reagents are hits, and how many of those have one phenotype."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.core.arrays import Array
from wellscope.profiles.normalization import apply_asinh_transform
from wellscope.stats.neighbors import compute_cosine_similarities

_MIN_AGREEMENT_COSINE = 0.3
"""Profiles agree above this cosine and conflict below its negative; between the two they are unrelated."""
_SIGNS = {"up": 1, "down": -1}


def summarize_reagents(normalized: NormalizedProfiles, hits: pl.DataFrame, treatments: Sequence[Array]) -> pl.DataFrame:
    """Return one row for each gene, condition and factor level. Row i of `hits` has the wells `treatments[i]`.

    Two hits agree if they share a kind of evidence (readout, a count, morphology) in one direction, and share none in
    opposite directions. `agreeing` is the size of the largest group found in which every pair agrees.
    """
    dataset = normalized.dataset
    keys = list(dict.fromkeys([*dataset.group_by, "treatment", *dataset.factors]))
    tested = hits.with_row_index("row_index").filter(pl.col("p_value").is_not_nan())
    genes = tested.group_by(keys, maintain_order=True).agg(
        reagents=pl.len(),
        hits=pl.col("hit").sum(),
        agreeing=pl.col("row_index").filter("hit"),
        median_score=pl.col("score").median(),
        active=pl.col("active").sum(),
    )
    evidence = [(text or "").split(", ") for text in hits["evidence"]]
    directions = _parse_directions(evidence)
    has_morphology = np.array(["morphology" in items for items in evidence])
    agreeing_counts = []
    for row_indices in genes["agreeing"].to_list():
        if len(row_indices) < 2:
            agreeing_counts.append(len(row_indices))
            continue
        profiles = np.array([_compute_profile(normalized, treatments[index]) for index in row_indices])
        profiles[~has_morphology[row_indices]] = 0
        agreeing_counts.append(_count_agreeing(_compare_hits(directions[row_indices], profiles)))
    genes = genes.with_columns(agreeing=pl.Series(agreeing_counts, dtype=genes["hits"].dtype))
    return genes.sort("agreeing", descending=True, maintain_order=True)


def _parse_directions(evidence: list[list[str]]) -> Array:
    """Return the sign of each measure that is `"NAME up"` or `"NAME down"` in `evidence`, shape (rows, measures)."""
    signs = []
    for items in evidence:
        parts = [item.rpartition(" ") for item in items]
        signs.append({name: _SIGNS[direction] for name, _, direction in parts if direction in _SIGNS})
    names = sorted(set().union(*signs))
    return np.array([[row.get(name, 0) for name in names] for row in signs], float)


def _compute_profile(normalized: NormalizedProfiles, well_indices: Array) -> Array:
    values = normalized.morphology.z_scores[well_indices[normalized.dataset.has_profile[well_indices]]]
    return apply_asinh_transform(np.median(values, axis=0)) if len(values) else np.zeros(values.shape[1])


def _compare_hits(directions: Array, profiles: Array) -> Array:
    """Return whether each pair of hits agrees. A direction or a profile of zeros is no evidence."""
    cosines = compute_cosine_similarities(profiles, profiles)
    profile_signs = np.where(np.abs(cosines) > _MIN_AGREEMENT_COSINE, np.sign(cosines), 0)
    signs = np.dstack([directions[:, None] * directions, profile_signs])
    return np.asarray((signs > 0).any(axis=2) & ~(signs < 0).any(axis=2))


def _count_agreeing(is_agreeing: Array) -> int:
    """Return the size of the largest clique of the matrix `is_agreeing` that a greedy search from any row finds."""
    sizes = []
    for first_index in range(len(is_agreeing)):
        members = [first_index]
        for index in np.argsort(-is_agreeing.sum(axis=1), kind="stable").tolist():
            if index != first_index and is_agreeing[index, members].all():
                members.append(index)
        sizes.append(len(members))
    return max(sizes)
