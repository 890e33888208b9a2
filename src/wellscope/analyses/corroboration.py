"""Tests that corroborate an unreplicated well by other wells: the next dose, or samples with the same phenotype.

A single well's distance cannot tell an effect from a faulty well, so its p-value is never far below the rate of faulty
wells. Agreement in direction with other wells can.
"""

from dataclasses import replace

import numpy as np

from wellscope.analyses.dataset import compute_group_means
from wellscope.analyses.deviation_test import DeviationScores, score_deviations
from wellscope.analyses.deviations import Comparison, Deviations
from wellscope.core.arrays import Array
from wellscope.stats.replicates import ReplicateNull, compute_mean_products
from wellscope.stats.testing import combine_p_values

_WEIGHTS = np.array([0.5, 0.25, 0.25])
"""Of the distance, the neighboring dose and the shared phenotypes."""
_MAX_PHENOTYPE_COUNT = 3
_MIN_MEMBER_COUNT = 6
"""Dose series or single-dose treatments that make a shared phenotype."""
_MIN_MEMBER_COSINE = 0.4
_MIN_PHENOTYPE_FRACTION = 1 / 3
"""Of the members' median strength. Real noise is skewed toward common phenotypes, so a trace of one is no evidence."""
_MAX_CANDIDATE_COUNT = 2000
_REFINEMENT_COUNT = 3
_BIAS_DIMENSION = 2
"""An unmodeled position effect, which neighboring doses share, has few directions."""


def corroborate_single_wells(comparison: Comparison, deviations: Deviations, scores: DeviationScores) -> Array:
    """Return the p-values of `scores`, in which those of the unreplicated treatments include the two other tests."""
    singles = np.flatnonzero([len(indices) == 1 for indices in comparison.treatments])
    if 2 * len(singles) <= len(comparison.treatments):
        return scores.p_values
    wells = np.array([comparison.treatments[index][0] for index in singles.tolist()])
    distance_p_values = scores.p_values[singles]
    # The neighbor may be active when this dose is not, so the well must also stand out a little by itself.
    dose_p_values = np.maximum(_test_neighboring_doses(comparison, deviations, scores, wells), distance_p_values**2)
    phenotype_p_values = _test_shared_phenotypes(comparison, deviations, wells)[singles]
    p_values = scores.p_values.copy()
    tests = np.column_stack([distance_p_values, dose_p_values, phenotype_p_values])
    p_values[singles] = combine_p_values(tests, _WEIGHTS)
    return p_values


def _test_neighboring_doses(
    comparison: Comparison, deviations: Deviations, scores: DeviationScores, wells: Array
) -> Array:
    """Treat each of `wells` and the next higher dose (for the top dose, the next lower) as duplicates."""
    dataset = comparison.dataset
    keys = list(zip(dataset.series_ids[wells].tolist(), dataset.dose_ranks[wells].tolist(), strict=True))
    by_key = {key: well for key, well in zip(keys, wells, strict=True) if key[1] >= 0}
    partners = np.array([by_key.get((series, rank + 1), by_key.get((series, rank - 1), -1)) for series, rank in keys])
    has_partner = partners >= 0
    p_values = np.full(len(wells), np.nan)
    if has_partner.any():
        pairs = np.column_stack([wells, partners])[has_partner]
        statistics = compute_mean_products(deviations.vectors[pairs] / np.sqrt(deviations.variances[pairs, None]))
        center_variance = float(np.median(deviations.center_variances[pairs]))
        bias_variance = scores.bias_variance + float(np.median(comparison.position.shared_variances[pairs]))
        null = ReplicateNull(scores.noise, 2, _BIAS_DIMENSION, dataset.seed)
        p_values[has_partner] = null.compute_p_values(statistics, center_variance, bias_variance)
    return p_values


def _test_shared_phenotypes(comparison: Comparison, deviations: Deviations, wells: Array) -> Array:
    """Test every treatment along each direction that several of `wells` share, fitted without its own series."""
    series_ids = comparison.dataset.series_ids
    candidates = wells[~comparison.position.is_anchor[wells] & (series_ids[wells] >= 0)]
    candidates = candidates[:: len(candidates) // _MAX_CANDIDATE_COUNT + 1]
    lengths = np.linalg.norm(deviations.vectors[candidates], axis=1, keepdims=True)
    directions = deviations.vectors[candidates] / np.where(lengths > 0, lengths, 1)
    columns = []
    for _ in range(_MAX_PHENOTYPE_COUNT):
        is_member = _find_largest_phenotype(directions)
        member_series = series_ids[candidates[is_member]]
        if len(set(member_series)) < _MIN_MEMBER_COUNT:
            break
        total = directions[is_member].sum(axis=0)
        projections = deviations.vectors @ (total / np.linalg.norm(total))
        for series_id in set(member_series):
            others = total - directions[is_member][member_series == series_id].sum(axis=0)
            is_series = series_ids == series_id
            projections[is_series] = deviations.vectors[is_series] @ (others / np.linalg.norm(others))
        if scores := score_deviations(comparison, replace(deviations, vectors=projections[:, None])):
            strength = np.median(projections[candidates[is_member]])
            has_phenotype = compute_group_means(projections, comparison.treatments) > _MIN_PHENOTYPE_FRACTION * strength
            columns.append(np.where(has_phenotype, scores.p_values / 2, 1))
        candidates, directions = candidates[~is_member], directions[~is_member]
    p_values = np.array(columns).reshape(len(columns), len(comparison.treatments))
    return combine_p_values(p_values.T, np.ones(len(columns)))


def _find_largest_phenotype(directions: Array) -> Array:
    """Return a mask of the unit vectors in `directions` that lie about the one with the most close neighbors."""
    if not len(directions):
        return np.zeros(0, bool)
    is_close = directions @ directions.T > _MIN_MEMBER_COSINE
    is_member: Array = is_close[is_close.sum(axis=1).argmax()]
    for _ in range(_REFINEMENT_COUNT):
        total = directions[is_member].sum(axis=0)
        is_member = directions @ total > _MIN_MEMBER_COSINE * np.linalg.norm(total)
    return is_member
