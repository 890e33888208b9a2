"""The null distribution of one comparison, estimated from this screen.

The noise comes from the differences between replicates or, without replicates, from the samples that the design
implies are inactive. The held-out controls add to it. What inactive replicates have in common widens the null.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.linalg import helmert

from wellscope.analyses.deviations import Comparison, Deviations
from wellscope.analyses.replicate_units import Replicates
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.stats.noise import NoiseModel, fit_noise_model
from wellscope.stats.norms import (
    compute_mean_squares,
    estimate_dimension,
    estimate_dimension_from_spread,
    estimate_inlier_variance,
)

_QUIET_FRACTION = 0.7
"""Of the replicated treatments, those with the smallest effects, whose scatter is noise rather than potency."""
_MIN_SAMPLE_POOL_SIZE = 12
_MIN_BIAS_GROUP_COUNT = 4
_BIAS_MARGIN_STANDARD_ERRORS = 1.0
_MEDIAN_EFFICIENCY = 0.45


def fit_null(
    comparison: Comparison,
    deviations: Deviations,
    treatments: Sequence[Replicates],
    statistics: Array,
    shams: Sequence[Replicates],
) -> tuple[NoiseModel, float, float] | None:
    """Return the noise of one unit, and the variance and dimension of the bias that inactive replicates share.

    `statistics` are those of `treatments`, and `shams` are groups of controls. Return `None` if no well has any noise.
    """
    controls = deviations.control_indices
    control_vectors = deviations.vectors[controls] / np.sqrt(
        (deviations.variances + deviations.center_variances)[controls, None]
    )
    is_replicated = np.array([len(treatment.vectors) > 1 for treatment in treatments])
    has_replicates = is_replicated.mean() >= 0.5
    if has_replicates:
        is_quiet = is_replicated & (statistics <= np.quantile(statistics[is_replicated], _QUIET_FRACTION))
        sample_vectors, sample_folds = _collect_contrasts(list(compress(treatments, is_quiet)))
        has_actives = False
    else:
        sample_vectors, sample_folds, has_actives = _collect_inactive_wells(comparison, deviations, treatments)
    control_squares, sample_squares = compute_mean_squares(control_vectors), compute_mean_squares(sample_vectors)
    noise_vectors = np.vstack([control_vectors, sample_vectors])
    folds = np.concatenate([deviations.fold_indices[controls], sample_folds])
    if not noise_vectors.any():
        return None
    dimension = estimate_dimension(*(noise_vectors[indices] for indices in group_indices_by_code(folds)))
    if sample_squares.any():
        noise = fit_noise_model(sample_squares, dimension, control_squares=control_squares, has_actives=has_actives)
    else:
        noise = fit_noise_model(compute_mean_squares(noise_vectors), dimension)

    biases = [(0.0, dimension)]
    if not comparison.is_against_samples and sample_squares.any() and len(controls):
        # Replicates that are neighbors, or share a position, can agree better than the controls do.
        variance = estimate_inlier_variance(control_squares, dimension)
        relative_errors = [_compute_relative_error(len(squares), dimension) for squares in (controls, sample_squares)]
        error = variance * float(np.linalg.norm(relative_errors))
        biases.append((variance - noise.variance - _BIAS_MARGIN_STANDARD_ERRORS * error, dimension))
    if has_replicates:
        is_library = comparison.is_against_samples
        biases.append(_estimate_bias([item for item in treatments if item.is_anchor or is_library], dimension))
        if not comparison.is_against_samples:
            biases.append(_estimate_bias([replace(sham, is_anchor=True) for sham in shams], dimension))
    bias_variance, bias_dimension = max(biases)
    return noise, bias_variance, bias_dimension


def _compute_relative_error(vector_count: int, dimension: float) -> float:
    """Return the relative standard error of a variance from the median of `vector_count` mean squares."""
    return float(np.sqrt(2 / (_MEDIAN_EFFICIENCY * vector_count * dimension)))


def _collect_contrasts(treatments: Sequence[Replicates]) -> tuple[Array, Array]:
    """Return orthonormal differences between the units of each treatment, and the fold of each."""
    matrices = {count: helmert(count).astype(np.float32) for count in {len(item.vectors) for item in treatments}}
    contrasts = [matrices[len(treatment.vectors)] @ treatment.vectors for treatment in treatments]
    folds = np.repeat([treatment.fold_index for treatment in treatments], [len(rows) for rows in contrasts])
    return np.vstack(contrasts), folds


def _collect_inactive_wells(
    comparison: Comparison, deviations: Deviations, treatments: Sequence[Replicates]
) -> tuple[Array, Array, bool]:
    """Return unreplicated samples about the anchors' mean, their folds, and whether actives may be among them.

    A dose is taken as inactive if the next higher one is an anchor. That choice does not look at the well itself, so
    outliers are sampled at their true rate.
    """
    dataset = comparison.dataset
    indices = np.array([wells[0] for wells in comparison.treatments if len(wells) == 1], int)
    anchors = deviations.anchor_indices
    has_actives = comparison.is_against_samples or not dataset.has_dose_series
    if not has_actives:
        codes = dataset.series_ids * (dataset.dose_ranks.max() + 2) + dataset.dose_ranks
        indices = indices[np.isin(codes[indices] + 1, codes[anchors])]
    if min(len(indices), len(anchors)) < _MIN_SAMPLE_POOL_SIZE:
        return deviations.vectors[:0], indices[:0], False
    variances = (deviations.variances + comparison.position.shared_variances)[indices, None]
    vectors = (deviations.vectors[indices] - deviations.vectors[anchors].mean(axis=0)) / np.sqrt(variances)
    return vectors, deviations.fold_indices[indices], has_actives


def _estimate_bias(groups: Sequence[Replicates], dimension: float) -> tuple[float, float]:
    """Return the variance between the inactive `groups` that their own scatter does not explain, and its dimension."""
    groups = [group for group in groups if len(group.vectors) > 1]
    means = np.array([group.vectors.mean(axis=0) for group in groups])
    is_anchor = np.array([group.is_anchor for group in groups])
    if is_anchor.sum() < _MIN_BIAS_GROUP_COUNT:
        return 0.0, dimension
    means = (means - means[is_anchor].mean(axis=0)) / np.sqrt(1 - 1 / is_anchor.sum())
    mean_squares = compute_mean_squares(means)
    mean_dimension = min(estimate_dimension(means[is_anchor]), estimate_dimension_from_spread(mean_squares), dimension)
    between_variance = estimate_inlier_variance(mean_squares, mean_dimension)
    contrast_squares = compute_mean_squares(_collect_contrasts(groups)[0])
    within_variance = estimate_inlier_variance(contrast_squares, mean_dimension)
    within_variance *= float(np.mean([1 / len(group.vectors) for group in groups]))
    error = within_variance * np.sqrt(2) * _compute_relative_error(len(groups), mean_dimension)
    excess = between_variance - within_variance - _BIAS_MARGIN_STANDARD_ERRORS * error
    return float(excess * np.mean([group.unit_variance for group in groups])), mean_dimension
