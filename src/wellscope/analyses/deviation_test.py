"""The test of treatments' deviations against the null distribution of their comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from wellscope.analyses.deviations import Comparison, Deviations
from wellscope.analyses.null_fitting import fit_null
from wellscope.analyses.replicate_units import Replicates, form_replicates, group_controls_by_position
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.stats.noise import NoiseModel, fit_noise_model
from wellscope.stats.norms import compute_mean_squares, estimate_dimension_from_spread
from wellscope.stats.replicates import ReplicateNull, compute_mean_products

_VARIANCE_STEP = 1.3
"""Shared variances are rounded to powers of this, so that treatments share simulated nulls."""
_MIN_SHARED_VARIANCE = 1e-3
_MIN_SHAM_COUNT = 6
_SHAM_SIGNIFICANCE_LEVEL = 0.05
_MIN_RELATIVE_SQUARE = 0.2
"""Replicates that point apart by chance are not taken as closer to the center than this fraction of the noise."""


@dataclass(frozen=True, eq=False)
class DeviationScores:
    """Arrays with one entry for each treatment, in the unit of the deviations."""

    p_values: Array
    squared_effects: Array
    """An unbiased estimate of the effect's mean square, which can be negative."""
    error_variances: Array
    """Of the treatment's mean, for each feature."""
    noise: NoiseModel
    bias_variance: float
    """Of the effects that inactive treatments have, in noise variances."""


def score_deviations(comparison: Comparison, deviations: Deviations) -> DeviationScores | None:
    """Test each treatment of `comparison`. Return `None` if no well shows any noise, so that there is no null.

    A position can have a fault of its own on every plate. If the controls show such faults, a treatment must also
    stand out among the groups of controls that share a position.
    """
    treatment_count = len(comparison.treatments)
    groups = [*comparison.treatments, *group_controls_by_position(comparison, deviations.control_indices)]
    replicates = [form_replicates(comparison, deviations, indices) for indices in groups]
    unit_counts = np.array([len(item.vectors) for item in replicates])
    statistics = _compute_statistics(replicates, unit_counts)
    treatments, shams = replicates[:treatment_count], replicates[treatment_count:]
    null = fit_null(comparison, deviations, treatments, statistics[:treatment_count], shams)
    if null is None:
        return None
    noise, bias_variance, bias_dimension = null

    unit_variances = np.array([item.unit_variance for item in replicates])
    center_variances = np.array([item.center_variance for item in replicates]) / unit_variances
    bias_variances = bias_variance / noise.variance / unit_variances
    shared_variances = center_variances + bias_variances
    unbiased_p_values = np.empty(len(replicates))
    p_values = np.empty(len(replicates))
    for members in group_indices_by_code(unit_counts):
        if unit_counts[members[0]] == 1:
            p_values[members] = noise.compute_p_values(statistics[members] / (1 + shared_variances[members]))
            unbiased_p_values[members] = p_values[members]
            continue
        replicate_null = ReplicateNull(noise, unit_counts[members[0]], bias_dimension, comparison.dataset.seed)
        variances = np.column_stack([center_variances[members], bias_variances[members]])
        p_values[members] = _test_replicates(replicate_null, statistics[members], variances)
        is_sham = members >= treatment_count
        sham_variances = variances[is_sham] * [1, 0]
        unbiased_p_values[members[is_sham]] = _test_replicates(
            replicate_null, statistics[members[is_sham]], sham_variances
        )
    if deviations.vectors.shape[1] > 1 and _has_position_faults(unbiased_p_values[treatment_count:]):
        noise_squares = noise.variance * (center_variances + 1 / unit_counts)
        squares = np.maximum(
            statistics + noise.variance / unit_counts * (unit_counts > 1), _MIN_RELATIVE_SQUARE * noise_squares
        )
        sham_p_values = _compare_with_shams(squares / noise_squares, treatment_count, noise)
        has_one_position = [len(set(comparison.dataset.position_ids[indices].tolist())) == 1 for indices in groups]
        p_values = np.maximum(p_values, sham_p_values * has_one_position)
    squared_effects = (statistics - noise.variance * (shared_variances + (unit_counts == 1))) * unit_variances
    error_variances = noise.variance * (shared_variances + 1 / unit_counts) * unit_variances
    rows = slice(treatment_count)
    return DeviationScores(
        p_values[rows], squared_effects[rows], error_variances[rows], noise, bias_variance / noise.variance
    )


def _compute_statistics(replicates: Sequence[Replicates], unit_counts: Array) -> Array:
    statistics = np.empty(len(replicates))
    for members in group_indices_by_code(unit_counts):
        vectors = np.array([replicates[index].vectors for index in members])
        is_single = vectors.shape[1] == 1
        statistics[members] = compute_mean_squares(vectors[:, 0]) if is_single else compute_mean_products(vectors)
    return statistics


def _test_replicates(null: ReplicateNull, statistics: Array, variances: Array) -> Array:
    """`variances` has the center's and the bias's for each of `statistics`."""
    exponents = np.rint(np.log(np.maximum(variances, _MIN_SHARED_VARIANCE)) / np.log(_VARIANCE_STEP))
    pairs, codes = np.unique(_VARIANCE_STEP**exponents, axis=0, return_inverse=True)
    p_values = np.empty(len(statistics))
    for pair, indices in zip(pairs, group_indices_by_code(codes), strict=True):
        p_values[indices] = null.compute_p_values(statistics[indices], *pair)
    return p_values


def _has_position_faults(sham_p_values: Array) -> bool:
    """Return whether `sham_p_values` are too small for noise alone, together (Fisher) or singly (Bonferroni)."""
    if len(sham_p_values) < _MIN_SHAM_COUNT:
        return False
    combined = chdtrc(2 * len(sham_p_values), -2 * np.log(sham_p_values).sum())
    return bool(min(combined, len(sham_p_values) * sham_p_values.min()) < _SHAM_SIGNIFICANCE_LEVEL)


def _compare_with_shams(squares: Array, treatment_count: int, noise: NoiseModel) -> Array:
    """Return the p-value of each of `squares` in the distribution of those after the first `treatment_count`."""
    sham_squares = squares[treatment_count:]
    dimension = max(noise.dimension, estimate_dimension_from_spread(sham_squares))
    return fit_noise_model(sham_squares, dimension).compute_p_values(squares)
