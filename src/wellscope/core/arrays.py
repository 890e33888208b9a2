"""The array types and the array functions that all packages share."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wellscope.errors import InputError

Array = NDArray[Any]
Spacing = tuple[float, float, float]
"""The size of a voxel along (Z, Y, X)."""

UNIT_SPACING: Spacing = (1.0, 1.0, 1.0)
_MAD_TO_STD = 1.4826
"""The standard deviation of a normal distribution over its median absolute deviation: 1 / Φ⁻¹(0.75)."""


def to_spacing(spacing: float | Sequence[float] | None) -> Spacing:
    """Return (Z, Y, X) from one length, (Y, X) or (Z, Y, X). Missing axes repeat the first length; None gives 1.

    Raises `InputError` unless every length is positive and finite.

    >>> to_spacing(0.5), to_spacing((2, 0.5, 0.5))
    ((0.5, 0.5, 0.5), (2.0, 0.5, 0.5))
    """
    if spacing is None:
        return UNIT_SPACING
    lengths = [float(length) for length in np.atleast_1d(spacing)]
    if not 1 <= len(lengths) <= 3 or not all(0 < length < np.inf for length in lengths):
        raise InputError(f"spacing must be one to three positive lengths, as (Z, Y, X), not {spacing}.")
    z, y, x = [lengths[0]] * (3 - len(lengths)) + lengths
    return z, y, x


def group_indices_by_code(codes: Array) -> list[Array]:
    """Return the ascending indices of each distinct value of `codes`, sorted by value. Negative codes are omitted.

    >>> [indices.tolist() for indices in group_indices_by_code(np.array([5, 0, -1, 5]))]
    [[1], [0, 3]]
    """
    order = np.argsort(codes, kind="stable")
    order = order[np.searchsorted(codes[order], 0) :]
    if not len(order):
        return []
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def average_by_code(values: Array, codes: Array, weights: Array) -> Array:
    """Return the mean of the rows of `values` under `weights`, for each of `codes` from 0 up; 0 without any weight.

    >>> average_by_code(np.array([[1.0], [3.0], [8.0]]), np.array([0, 0, 2]), np.ones(3)).ravel().tolist()
    [2.0, 0.0, 8.0]
    """
    from scipy.sparse import csc_array

    totals = np.bincount(codes, weights)
    fractions = (weights / np.where(totals > 0, totals, 1)[codes]).astype(values.dtype)
    averaging = csc_array((fractions, codes, np.arange(len(codes) + 1)), shape=(len(totals), len(codes)))
    return np.asarray(averaging @ values)


def compute_nanmedian(values: Array) -> Array:
    """Return the median of `values` along axis 0, ignoring NaN. An empty or all-NaN column gives NaN.

    It is several times faster than `np.nanmedian`, and emits no warning.

    >>> compute_nanmedian(np.array([[1.0, np.nan], [3.0, np.nan], [np.nan, np.nan]])).tolist()
    [2.0, nan]
    """
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    sorted_values = np.sort(np.moveaxis(values, 0, -1), axis=-1)  # NaN sorts last.
    valid_counts = np.count_nonzero(~np.isnan(sorted_values), axis=-1, keepdims=True)
    lower = np.take_along_axis(sorted_values, np.maximum((valid_counts - 1) // 2, 0), -1)[..., 0]
    upper = np.take_along_axis(sorted_values, valid_counts // 2, -1)[..., 0]
    return np.asarray((lower + upper) / 2)


def compute_nanmean(values: Array) -> Array:
    """Return the float64 mean of `values` along axis 0, ignoring NaN. An all-NaN column gives NaN, with no warning.

    >>> compute_nanmean(np.array([[1.0, np.nan], [2.0, np.nan]])).tolist()
    [1.5, nan]
    """
    valid_counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.asarray(np.nansum(values, axis=0, dtype=np.float64) / np.where(valid_counts, valid_counts, np.nan))


def compute_scaled_mad(values: Array) -> Array:
    """Return the median absolute deviation of `values` along axis 0, ignoring NaN, as a normal standard deviation.

    >>> float(compute_scaled_mad(np.array([1.0, 2.0, 100.0])))
    1.4826
    """
    return _MAD_TO_STD * compute_nanmedian(np.abs(values - compute_nanmedian(values)))


def validate_matrix(values: object, name: str = "X") -> Array:
    """Return a float64 copy of `values` with shape (rows, features). A vector becomes one column.

    Raises `InputError`, which calls the parameter `name`, unless `values` is non-empty, numeric and finite.

    >>> validate_matrix([1, 2]).tolist()
    [[1.0], [2.0]]
    """
    try:
        matrix = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}). Leave out columns of text.") from error
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"{name} must have a row for each item and a column for each feature, not shape {matrix.shape}."
        )
    is_finite = np.isfinite(matrix)
    if not is_finite.all():
        row_index = np.argwhere(~is_finite)[0, 0]
        raise InputError(f"{name} has NaN or infinity in row {row_index}. Drop or fill it.")
    return matrix


class Mapper(Protocol):
    """An eager `map` that preserves the order of the items and may run in parallel."""

    def __call__[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item], /) -> list[Result]:
        """Return `function` of each of `items`."""


def map_serially[Item, Result](function: Callable[[Item], Result], items: Sequence[Item], /) -> list[Result]:
    """Return `function(item)` for each of `items`: the `Mapper` that runs in the calling thread.

    >>> map_serially(abs, [-1, 2])
    [1, 2]
    """
    return list(map(function, items))
