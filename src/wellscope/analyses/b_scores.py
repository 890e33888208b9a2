"""B-scores (Brideau et al. 2003): the customary scale of a library's saved profiles and scores."""

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.core.arrays import Array, compute_nanmean, compute_nanmedian, compute_scaled_mad, group_indices_by_code
from wellscope.plates.design import SAMPLE
from wellscope.profiles.normalization import MIN_RELATIVE_SCALE, compute_block_medians
from wellscope.profiles.spatial import apply_median_polish

_MAGNITUDE_SAMPLE_SIZE = 64
"""Wells from which a feature's order of magnitude is estimated."""


def compute_b_scores(dataset: WellDataset, values: Array) -> Array:
    """Return the scaled residuals of `values` (wells, features) from a median polish of each plate's samples."""
    assert dataset.positions is not None
    is_sample = dataset.has_role(SAMPLE) & dataset.has_profile
    scores = np.where(np.isfinite(values), values, np.float32(np.nan))
    min_scales = MIN_RELATIVE_SCALE * np.abs(compute_nanmedian(scores[:: len(scores) // _MAGNITUDE_SAMPLE_SIZE + 1]))
    scores -= compute_block_medians(scores, dataset.blocks, dataset.is_reference & dataset.has_profile)
    for indices in group_indices_by_code(factorize_columns(dataset.wells, ["plate", "time"])):
        is_fitted = is_sample[indices] if is_sample[indices].any() else dataset.has_profile[indices]
        rows, columns = dataset.positions[indices].T
        residuals = apply_median_polish(scores[indices], rows, columns, is_fitted)
        scales = compute_scaled_mad(residuals[is_fitted])
        scales = np.where(scales > min_scales, scales, np.sqrt(compute_nanmean(residuals[is_fitted] ** 2)))
        scores[indices] = residuals / np.where(scales > min_scales, scales, np.inf)
    return scores
