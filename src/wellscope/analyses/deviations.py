"""Each well's whitened deviation from its reference, under a covariance that was fitted without that well.

Controls and treatments are then measured alike, even when features outnumber wells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.position import PositionEffect
from wellscope.core.arrays import (
    Array,
    average_by_code,
    compute_nanmean,
    compute_nanmedian,
    compute_scaled_mad,
    group_indices_by_code,
)
from wellscope.profiles.normalization import compute_block_medians
from wellscope.stats.folds import assign_folds
from wellscope.stats.norms import (
    MEDIAN_VARIANCE_RATIO,
    compute_mean_squares,
    compute_outlier_weights,
    estimate_dimension,
)
from wellscope.stats.robust_whitening import whiten_robustly

_FOLD_COUNT = 4
_MAX_TRAINING_ROW_COUNT = 1500


@dataclass(frozen=True, eq=False)
class Comparison:
    """Which rows of `z_scores` are tested against which. All of them are in one condition of `dataset`."""

    dataset: WellDataset
    z_scores: Array
    """Shape (wells, features), corrected by the well model."""
    position: PositionEffect
    treatments: Sequence[Array]
    """The rows of each treatment. None is empty."""
    control_indices: Array
    is_against_samples: bool
    """Whether the anchors are the reference, rather than the controls."""
    count_variances: Array | float = 1.0
    """Each well's variance over that of a well with the usual number of objects."""


@dataclass(frozen=True, eq=False)
class Deviations:
    """Arrays with one entry for each well of the dataset. Variances are multiples of a typical well's."""

    vectors: Array
    """Shape (wells, features); 0 for a well that is not in the comparison."""
    variances: Array
    """Of the well's own noise."""
    center_variances: Array
    """Of the center that was subtracted, which the wells of a block share."""
    fold_indices: Array
    control_indices: Array
    """The controls that could be held out, as their block has others."""
    anchor_indices: Array


def compute_deviations(comparison: Comparison) -> Deviations:
    """Return the deviations of the treatments and the controls of `comparison`."""
    dataset = comparison.dataset
    z_scores = comparison.z_scores
    controls = comparison.control_indices
    samples = np.concatenate([np.empty(0, int), *comparison.treatments])
    anchors = samples[comparison.position.is_anchor[samples]]
    references = anchors if comparison.is_against_samples else controls
    weights = np.zeros(len(z_scores))
    for indices in (controls, anchors):
        weights[indices] = _weigh_reference_wells(z_scores[indices], dataset.blocks[indices])
    centers, center_variances = _compute_centers(z_scores, dataset.blocks, references, weights)
    fold_indices = _assign_comparison_folds(comparison)
    vectors = np.zeros(z_scores.shape, np.float32)
    vectors[samples] = z_scores[samples] - centers[dataset.blocks[samples]]
    well_center_variances = center_variances[dataset.blocks]
    training_indices, training_rows = _collect_sample_rows(comparison, vectors, anchors)

    held_out_controls = []
    fault_variances = np.ones(len(z_scores))
    for fold_index in range(_FOLD_COUNT):
        is_test = fold_indices[controls] == fold_index
        training_controls = controls[~is_test]
        control_centers, control_variances = _compute_centers(z_scores, dataset.blocks, training_controls, weights)
        test_controls = controls[is_test & np.isfinite(control_variances[dataset.blocks[controls]])]
        vectors[test_controls] = z_scores[test_controls] - control_centers[dataset.blocks[test_controls]]
        well_center_variances[test_controls] = control_variances[dataset.blocks[test_controls]]
        held_out_controls.append(test_controls)
        if z_scores.shape[1] > 1:
            training_controls = training_controls[control_variances[dataset.blocks[training_controls]] < 1]
            blocks = dataset.blocks[training_controls]
            residuals = z_scores[training_controls] - control_centers[blocks]
            residuals /= np.sqrt(1 - control_variances[blocks, None])
            rows = np.vstack([residuals, training_rows[fold_indices[training_indices] != fold_index]])
            test_indices = np.union1d(samples[fold_indices[samples] == fold_index], test_controls)
            vectors[test_indices], fault_variances[test_indices] = whiten_robustly(rows, vectors[test_indices])
    controls = np.concatenate(held_out_controls)
    variances = comparison.position.variances * comparison.count_variances * fault_variances
    typical_indices = anchors if comparison.is_against_samples else controls
    mean_squares = compute_mean_squares(vectors[typical_indices]) / (variances + well_center_variances)[typical_indices]
    block_factors = _estimate_block_factors(mean_squares, dataset.blocks[typical_indices], len(centers))[dataset.blocks]
    return Deviations(
        vectors, variances * block_factors, well_center_variances * block_factors, fold_indices, controls, anchors
    )


def _weigh_reference_wells(z_scores: Array, blocks: Array) -> Array:
    if not len(z_scores):
        return np.empty(0)
    residuals = z_scores - compute_block_medians(z_scores, blocks, np.ones(len(blocks), bool))
    return compute_outlier_weights(compute_mean_squares(residuals), estimate_dimension(residuals))


def _compute_centers(z_scores: Array, blocks: Array, indices: Array, weights: Array) -> tuple[Array, Array]:
    """Return each block's mean of the rows `indices` under `weights`, and its variance; infinite without a row."""
    block_count = blocks.max() + 1
    centers = np.zeros((block_count, z_scores.shape[1]), z_scores.dtype)
    if len(indices):
        centers[: blocks[indices].max() + 1] = average_by_code(z_scores[indices], blocks[indices], weights[indices])
    totals = np.bincount(blocks[indices], weights[indices], block_count)
    return centers, np.divide(1, totals, out=np.full(block_count, np.inf), where=totals > 0)


def _assign_comparison_folds(comparison: Comparison) -> Array:
    """Replicates share a fold, and so do controls at one position, which may share an artifact across plates."""
    dataset = comparison.dataset
    fold_indices = np.zeros(len(dataset.wells), int)
    for treatment_index, indices in enumerate(comparison.treatments):
        fold_indices[indices] = treatment_index % _FOLD_COUNT
    controls = comparison.control_indices
    position_ids = dataset.position_ids[controls]
    has_fixed_layout = _FOLD_COUNT <= len(set(position_ids)) <= len(controls) / 2
    groups = position_ids if has_fixed_layout else None
    fold_indices[controls] = assign_folds(dataset.blocks[controls], _FOLD_COUNT, groups=groups)
    return fold_indices


def _collect_sample_rows(comparison: Comparison, deviations: Array, anchors: Array) -> tuple[Array, Array]:
    """Return wells and rows that show noise: anchors, and the residuals of replicates that disagree."""
    if deviations.shape[1] == 1:
        return np.empty(0, int), deviations[:0]
    anchors = anchors[:: len(anchors) // _MAX_TRAINING_ROW_COUNT + 1]
    index_parts, row_parts = [anchors], [deviations[anchors] - compute_nanmean(deviations[anchors]).astype(np.float32)]
    for indices in comparison.treatments:
        if len(indices) > 1 and not comparison.position.is_anchor[indices[0]]:
            mean = deviations[indices].mean(axis=0)
            residuals = (deviations[indices] - mean) / (1 - 1 / len(indices)) ** 0.5
            if compute_mean_squares(residuals).mean() * (1 + 1 / len(indices)) > 2 * np.mean(mean**2):
                index_parts.append(indices[1:])
                row_parts.append(residuals[1:])
    return np.concatenate(index_parts), np.vstack(row_parts)


def _estimate_block_factors(mean_squares: Array, blocks: Array, block_count: int) -> Array:
    """Return each block's noise variance over the typical block's, shrunk to 1 as far as chance explains it."""
    factors = np.ones(block_count)
    groups = group_indices_by_code(np.where(mean_squares > 0, blocks, -1))
    if len(groups) < 2:
        return factors
    logarithms = [np.log(mean_squares[indices]) for indices in groups]
    medians = np.array([compute_nanmedian(values) for values in logarithms])
    residuals = np.concatenate([values - values.mean() for values in logarithms])
    within_variance = compute_scaled_mad(residuals) ** 2 * len(residuals) / max(len(residuals) - len(groups), 1)
    sampling_variances = MEDIAN_VARIANCE_RATIO * within_variance / np.array([len(indices) for indices in groups])
    chance_variance = sampling_variances.mean() * (1 + 3 * np.sqrt(2 / (len(groups) - 1)))
    if within_variance > 0 and (between_variance := medians.var(ddof=1) - chance_variance) > 0:
        shrunk = (medians - np.median(medians)) * between_variance / (between_variance + sampling_variances)
        factors[[blocks[indices[0]] for indices in groups]] = np.exp(shrunk)
    return factors
