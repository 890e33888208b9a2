"""Whitening with a shrunken covariance, which is well conditioned even when features outnumber wells."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from wellscope.core.arrays import Array

_MAX_ROW_COUNT = 20_000
_MAX_DECOMPOSITION_SIZE = 1000
"""With more features than this, rows are subsampled to this count, which bounds the eigendecomposition."""
_MIN_RELATIVE_VARIANCE = 1e-10
_ROUNDING_MARGIN = 10
"""A variance below this many rounding errors of the largest is 0. It applies to single precision."""


@dataclass(frozen=True)
class Whitener:
    """A ZCA transform: it makes the covariance near the identity, and keeps each feature in its own column.

    >>> rows = np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 1], [0, 1]]
    >>> whitened = Whitener.fit(rows, shrinkage=0).transform(rows)
    >>> np.allclose(np.cov(whitened.T, ddof=0), np.eye(2))
    True
    """

    center: Array
    axes: Array
    """The principal axes of the training rows, as (components, features)."""
    gains: Array
    """The reciprocal of the shrunken standard deviation along each axis."""
    null_space_gain: float
    """The gain in directions that the training rows do not span."""

    @classmethod
    def fit(cls, rows: Array, *, shrinkage: float | None = None) -> Self:
        """Estimate the transform.

        Parameters
        ----------
        rows
            Finite values, with shape (samples, features). The covariance of a large table is that of evenly spaced
            rows.
        shrinkage
            The weight, from 0 to 1, of equal variances in the covariance. The default is that of Ledoit and Wolf
            (2004). It is at least 1 / samples if the rows do not span all directions.

        Returns
        -------
        The fitted `Whitener`.
        """
        center = rows.mean(axis=0, dtype=np.float64).astype(np.result_type(rows, np.float32))
        max_row_count = _MAX_ROW_COUNT if rows.shape[1] <= _MAX_DECOMPOSITION_SIZE else _MAX_DECOMPOSITION_SIZE
        centered = rows[:: math.ceil(len(rows) / max_row_count)] - center
        row_count, feature_count = centered.shape
        is_wide = row_count < feature_count
        gram_matrix = centered @ centered.T if is_wide else centered.T @ centered
        variances, eigenvectors = np.linalg.eigh(gram_matrix / row_count)
        is_spanned = (
            variances > max(_MIN_RELATIVE_VARIANCE, _ROUNDING_MARGIN * np.finfo(center.dtype).eps) * variances[-1]
        )
        variances = variances[is_spanned]
        axes = eigenvectors[:, is_spanned].T
        if is_wide:
            axes = axes @ centered / np.sqrt(row_count * variances)[:, None]
        mean_variance = float(variances.sum() / feature_count) or 1.0
        if shrinkage is None:
            squared_norm = (variances**2).sum()
            estimation_error = (np.mean((centered**2).sum(axis=1) ** 2) - squared_norm) / row_count
            target_distance = max(squared_norm - feature_count * mean_variance**2, 1e-300)
            shrinkage = float(np.clip(estimation_error / target_distance, 0, 1))
        is_full_rank = len(variances) == feature_count
        # Without shrinkage, the gain in the null space would be infinite.
        shrinkage = max(shrinkage, 0.0 if is_full_rank else 1 / row_count)
        gains = 1 / np.sqrt((1 - shrinkage) * variances + shrinkage * mean_variance)
        null_space_gain = 0.0 if is_full_rank else (shrinkage * mean_variance) ** -0.5
        return cls(center, axes, gains, null_space_gain)

    def transform(self, rows: Array) -> Array:
        """Return `rows` (samples, features) centered and whitened, in standard deviations."""
        return self.whiten_differences(rows - self.center)

    def whiten_differences(self, differences: Array) -> Array:
        """Return `differences` (samples, features) whitened without centering."""
        projections = differences @ self.axes.T * (self.gains - self.null_space_gain)
        return np.asarray(self.null_space_gain * differences + projections @ self.axes)

    def compute_squared_norms(self, differences: Array) -> Array:
        """Return the squared Mahalanobis norm of each row of `differences` (samples, features)."""
        isotropic_terms = self.null_space_gain**2 * np.einsum("ij,ij->i", differences, differences)
        axis_terms = (differences @ self.axes.T) ** 2 @ (self.gains**2 - self.null_space_gain**2)
        return np.asarray(np.maximum(axis_terms + isotropic_terms, 0))
