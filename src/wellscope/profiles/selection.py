"""Detection of redundant features."""

import math

import numpy as np

from wellscope.core.arrays import Array

_MAX_ROW_COUNT = 3000
_MAX_Z_SCORE = 50
"""Values are clipped to this magnitude, so that a few extreme wells do not dominate a correlation."""


def correlate_features(values: Array) -> Array:
    """Return the float32 Pearson correlations between the columns of `values` (z-scores without NaN).

    At most 3,000 evenly spaced rows are used. A constant column has correlation 0 with every column.
    """
    row_step = math.ceil(len(values) / _MAX_ROW_COUNT)
    columns = np.clip(values[::row_step], -_MAX_Z_SCORE, _MAX_Z_SCORE).astype(np.float32)
    columns -= columns.mean(axis=0)
    columns /= np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), 1e-30)
    return np.asarray(columns.T @ columns)


def find_redundant_features(values: Array, max_correlation: float) -> Array:
    """Return, for each column of `values`, the index of the retained column that it duplicates, or -1 if retained.

    A column duplicates the first retained column before it with which |r| exceeds `max_correlation`.

    >>> find_redundant_features(np.array([[1, 1, -2], [2, 0, -4], [3, 1, -6]]), 0.9).tolist()
    [-1, -1, 0]
    """
    is_correlated = np.abs(correlate_features(values)) > max_correlation
    source_columns = np.full(len(is_correlated), -1)
    for column in range(len(is_correlated)):
        if source_columns[column] < 0:
            later_sources = source_columns[column + 1 :]
            later_sources[is_correlated[column, column + 1 :] & (later_sources < 0)] = column
    return source_columns
