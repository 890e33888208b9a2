"""Shifts of whole rows or columns that the position model leaves: a library's stripes, and trends along the doses."""

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.majority import MAX_POSITION_EFFECT_SD, compute_shift_sizes
from wellscope.core.arrays import Array, compute_nanmedian, group_indices_by_code
from wellscope.profiles.normalization import compute_block_medians
from wellscope.stats.norms import (
    MEDIAN_VARIANCE_RATIO,
    compute_inlier_limit,
    compute_mean_squares,
    estimate_inlier_variance,
)

_MIN_LINE_WELL_COUNT = 6
_MIN_SHIFTED_FRACTION = 0.85
"""Of a line's samples, those that are nearer to its median than to the plate's."""
_SIGNIFICANCE_MARGIN = 2
"""The multiple of the inlier limit that a line's median must exceed, since a plate has many lines."""
_MIN_SERIES_COUNT = 4
_MAX_SCATTER_RATIO = 1.7
"""Series that scatter more at their top doses, in noise variances, have effects of their own."""
_MAX_TREND_SD = 6
_MIN_DOSE_AXIS_CORRELATION = 0.2
_MIN_SHIFTED_RANK_FRACTION = 0.3


def remove_stripes(
    dataset: WellDataset, z_scores: Array, has_value: Array, noise_variance: float, dimension: float
) -> tuple[Array, Array]:
    """Subtract each stripe's median from its samples in `z_scores`, in place.

    A stripe is one row or column of one plate that is shifted as a whole, as by a blocked dispenser tip.
    Return each well's added variance, in noise variances, and whether its stripe is too strong to be put down to
    position. `noise_variance` and `dimension` are those of an inactive sample.
    """
    variances = np.zeros(len(z_scores))
    is_confounded = np.zeros(len(z_scores), bool)
    assert dataset.positions is not None
    is_sample = has_value & (dataset.treatment_ids >= 0)
    limit = _SIGNIFICANCE_MARGIN * compute_inlier_limit(dimension) * noise_variance
    plate_blocks = dataset.blocks * (dataset.plate_ids.max() + 1) + dataset.plate_ids
    for line_indices in dataset.positions.T:
        lines = np.where(is_sample, plate_blocks * (line_indices.max() + 1) + line_indices, -1)
        for indices in group_indices_by_code(lines):
            if len(indices) < _MIN_LINE_WELL_COUNT:
                continue
            median = compute_nanmedian(z_scores[indices])
            median_variance = MEDIAN_VARIANCE_RATIO / len(indices)
            is_significant = compute_mean_squares(median[None])[0] > limit * median_variance
            if is_significant and np.mean(z_scores[indices] @ median > median @ median / 2) >= _MIN_SHIFTED_FRACTION:
                z_scores[indices] -= median
                variances[indices] += median_variance
                is_confounded[indices] |= compute_shift_sizes(median) > MAX_POSITION_EFFECT_SD * np.sqrt(noise_variance)
    return variances, is_confounded


def remove_dose_trend(
    dataset: WellDataset, z_scores: Array, has_value: Array, noise_variance: float, dimension: float
) -> tuple[Array, Array]:
    """Subtract a small trend that nearly all dose series share from `z_scores`, in place; return as `remove_stripes`.

    If doses run along the plate, away from the controls, such a trend may be a gradient or an effect.
    """
    variances = np.zeros(len(z_scores))
    is_confounded = np.zeros(len(z_scores), bool)
    is_control = dataset.is_negative & has_value
    is_dosed = has_value & (dataset.dose_ranks >= 0)
    has_series = len(set(dataset.series_ids[is_dosed])) >= _MIN_SERIES_COUNT
    if "dose" not in dataset.position_confounded_columns or not has_series or not is_control.any():
        return variances, is_confounded
    if _has_flanking_controls(dataset, is_control, is_dosed):
        return variances, is_confounded
    centered = z_scores - compute_block_medians(z_scores, dataset.blocks, is_control)
    ranks = group_indices_by_code(np.where(is_dosed, dataset.dose_ranks, -1))
    medians = np.array([compute_nanmedian(centered[indices]) for indices in ranks])
    scatters = [
        estimate_inlier_variance(compute_mean_squares(centered[indices] - median), dimension)
        for indices, median in zip(ranks, medians, strict=True)
    ]
    noise_variance = max(noise_variance, min(float(np.median(scatters)), _MAX_SCATTER_RATIO * noise_variance))
    limit = compute_inlier_limit(dimension) * noise_variance
    is_common = np.mean(scatters[-len(scatters) // 3 :]) <= _MAX_SCATTER_RATIO * noise_variance
    errors = MEDIAN_VARIANCE_RATIO * (1 / np.array([len(indices) for indices in ranks]) + 1 / is_control.sum())
    is_shifted = compute_mean_squares(medians) > _SIGNIFICANCE_MARGIN * limit * errors
    is_small = compute_shift_sizes(medians).max() <= _MAX_TREND_SD * np.sqrt(noise_variance)
    # An effect at the top doses alone is a dose response; a gradient moves most of the plate.
    if is_small and is_shifted.mean() >= _MIN_SHIFTED_RANK_FRACTION and is_common:
        for indices, median, error, is_rank_shifted in zip(ranks, medians, errors, is_shifted, strict=True):
            z_scores[indices] -= median
            variances[indices] = error
            is_confounded[indices] = is_rank_shifted
    return variances, is_confounded


def _has_flanking_controls(dataset: WellDataset, is_control: Array, is_dosed: Array) -> bool:
    """Return whether controls lie on both sides of the middle along each axis on which the doses run."""
    assert dataset.positions is not None
    ranks = dataset.dose_ranks[is_dosed] - dataset.dose_ranks[is_dosed].mean()
    offsets = dataset.positions - dataset.positions[is_dosed].mean(axis=0)
    limits = _MIN_DOSE_AXIS_CORRELATION * np.linalg.norm(ranks) * np.linalg.norm(offsets[is_dosed], axis=0)
    control_offsets = offsets[is_control][:, np.abs(ranks @ offsets[is_dosed]) > limits]
    return bool(((control_offsets.min(axis=0) < 0) & (control_offsets.max(axis=0) > 0)).all())
