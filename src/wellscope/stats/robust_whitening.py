"""Whitening for tests: extreme features are compressed, and a known kind of faulty well is no effect."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.profiles.normalization import apply_asinh_transform
from wellscope.profiles.whitening import Whitener
from wellscope.stats.neighbors import compute_cosine_similarities
from wellscope.stats.norms import compute_mean_squares

_ASINH_COFACTOR_SD = 10
"""Beyond this, a feature is compressed logarithmically, so that a nearly constant one cannot dominate a distance."""
_MAX_TRAINING_MEAN_SQUARE = 4
"""A training row beyond this multiple of the median mean square is a faulty well."""
_MIN_SCALE_SD = 0.3
"""A feature that is nearly constant in one set of training rows is not in the other rows."""
_MIN_FAULT_COSINE = 0.9
_MIN_FAULT_FEATURE_COUNT = 10
"""With fewer features, a row can point as a fault does by chance."""
_FAULT_RESIDUAL_FRACTION = 0.15
"""Of a fault's mean square, what remains in a well after its direction is removed, since no two faults are equal."""


def whiten_robustly(training_rows: Array, rows: Array) -> tuple[Array, Array]:
    """Return the z-scores `rows` whitened by the noise in `training_rows`, and each row's relative variance."""
    rows = apply_asinh_transform(rows.astype(np.float32), _ASINH_COFACTOR_SD)
    variances = np.ones(len(rows))
    if len(training_rows) < 2:
        return rows, variances
    training_rows = apply_asinh_transform(training_rows.astype(np.float32), _ASINH_COFACTOR_SD)
    mean_squares = compute_mean_squares(training_rows)
    limit = _MAX_TRAINING_MEAN_SQUARE * np.median(mean_squares)
    is_faulty = (mean_squares > limit) & (limit > 0)
    faults = training_rows[is_faulty]
    training_rows[is_faulty] *= np.sqrt(limit / mean_squares[is_faulty, None])
    scales = np.maximum(np.sqrt(np.mean(training_rows**2, axis=0)), _MIN_SCALE_SD)
    whitener = Whitener.fit(training_rows / scales)
    whitened = whitener.whiten_differences(rows / scales)
    if len(faults):
        # Faulty wells add their full variance in their own directions only.
        fault_rows = whitener.whiten_differences(faults / scales) / np.sqrt(len(training_rows))
        _, lengths, axes = np.linalg.svd(fault_rows, full_matrices=False)
        whitened -= (whitened @ axes.T) * (1 - 1 / np.hypot(1, lengths)) @ axes
    if len(faults) and rows.shape[1] >= _MIN_FAULT_FEATURE_COUNT:
        is_similar = np.abs(compute_cosine_similarities(rows, faults)).max(axis=1) > _MIN_FAULT_COSINE
        variances[is_similar] += _FAULT_RESIDUAL_FRACTION * compute_mean_squares(rows[is_similar] / scales)
    return whitened, variances
