"""Affinity propagation (Frey and Dueck 2007)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array, validate_matrix
from wellscope.discover.partitions import compute_squared_distances, standardize_rows
from wellscope.errors import InputError, SettingsError
from wellscope.imaging.compiled import compile_vector_kernel

_MAX_POINT_COUNT = 12_000
_LANE_COUNT = 64
"""Rows are padded to a multiple of this many values, so that the search for maxima vectorizes."""
_PADDING_SIMILARITY = -1e30
_TIE_BREAK_FRACTION = 1e-6
"""The relative range of the preferences. Without it, identical points oscillate as exemplars."""


class Exemplars(NamedTuple):
    """The result of `affinity_propagation`."""

    labels: Array
    """Each point's index into `exemplars`."""
    exemplars: Array
    """The sorted indices of the exemplar points."""
    net_similarity: float
    """The sum of the points' similarities to their exemplars, and of the exemplars' preferences."""
    iterations: int


def to_euclidean_space(values: Array, similarity: str) -> Array:
    """Transform `values` so that Euclidean distance orders pairs of rows as the measure `similarity` does."""
    if similarity == "euclidean":
        return np.asarray(values - values.mean(axis=0))
    if similarity == "correlation":
        return standardize_rows(values, min_norm=1e-300)
    raise SettingsError(f"similarity='{similarity}' is not supported. Choose from: euclidean, correlation.")


def similarities(rows: ArrayLike, similarity: str = "euclidean") -> Array:
    """Compute the similarity between every pair of rows.

    Parameters
    ----------
    rows
        Finite values, with shape (points, features) and at most 12,000 points.
    similarity
        `euclidean` for the negated distance, or `correlation` for Pearson's r minus 1.

    Returns
    -------
    A square matrix of values that are at most 0, with 0 on the diagonal.

    >>> float(similarities([[0, 0], [3, 4]])[0, 1])
    -5.0
    """
    values = to_euclidean_space(validate_matrix(rows), similarity)
    if len(values) > _MAX_POINT_COUNT:
        raise InputError(
            f"rows has {len(values):,} points; the limit is {_MAX_POINT_COUNT:,}. Use cluster, which subsamples."
        )
    squared_distances = compute_squared_distances(values, values)
    np.fill_diagonal(squared_distances, 0)
    return np.asarray(-np.sqrt(squared_distances) if similarity == "euclidean" else -squared_distances / 2)


def preference_range(matrix: Array, *, exact: bool = False) -> tuple[float, float]:
    """Compute the range of preferences over which the number of clusters varies.

    Parameters
    ----------
    matrix
        A square matrix of `similarities`.
    exact
        Whether to compute the minimum exactly, in time cubic in the number of points, rather than a lower bound.

    Returns
    -------
    A preference that gives one or two clusters, and one at which nearly every point is an exemplar.

    >>> preference_range(similarities([0, 1, 11]), exact=True)
    (-10.0, -1.0)
    """
    is_diagonal = np.eye(len(matrix), dtype=bool)
    max_similarities = np.where(is_diagonal, -np.inf, matrix).max(axis=1)
    off_diagonal = np.where(is_diagonal, 0, matrix)
    one_cluster_similarity = off_diagonal.sum(axis=0).max()
    if exact:
        two_cluster_similarity = max(
            np.maximum(off_diagonal[:, [index]], off_diagonal[:, index + 1 :]).sum(axis=0).max()
            for index in range(len(matrix) - 1)
        )
    else:
        two_cluster_similarity = np.sort(max_similarities)[2:].sum()
    return float(one_cluster_similarity - two_cluster_similarity), float(max_similarities.max())


def affinity_propagation(
    matrix: Array,
    preference: float | None = None,
    *,
    damping: float = 0.9,
    convergence_iterations: int = 100,
    max_iterations: int = 1000,
) -> Exemplars:
    """Select exemplars by message passing, and assign each point to the most similar one.

    Parameters
    ----------
    matrix
        A square matrix of finite `similarities`.
    preference
        The self-similarity of every point; higher values give more clusters. The default is the median similarity.
    damping
        The weight, from 0 to 1, of a message's previous value in each update.
    convergence_iterations, max_iterations
        Stop when the exemplars have been constant for `convergence_iterations`, or after `max_iterations`.

    Returns
    -------
    `Exemplars`, with at least one exemplar.

    >>> affinity_propagation(similarities([0, 1, 2, 10, 11, 12])).exemplars.tolist()
    [1, 4]
    """
    point_count = len(matrix)
    if np.ndim(matrix) != 2 or matrix.shape[1] != point_count or not np.isfinite(matrix).all():
        raise InputError(
            f"matrix, of shape {np.shape(matrix)}, is not square or not finite. Give a square matrix of finite "
            "similarities."
        )
    if preference is None:
        preference = float(np.median(matrix[~np.eye(point_count, dtype=bool)])) if point_count > 1 else 0.0
    scale = float(np.abs(matrix).max()) or 1.0
    padded_width = math.ceil(point_count / _LANE_COUNT) * _LANE_COUNT
    padded = np.full((point_count, padded_width), _PADDING_SIMILARITY, np.float32)
    np.divide(matrix, scale, out=padded[:, :point_count], casting="same_kind")
    tie_break_factors = 1 + _TIE_BREAK_FRACTION * np.arange(point_count)[::-1] / point_count
    np.fill_diagonal(padded, preference / scale * tie_break_factors)
    evidence, iteration_count = _propagate_messages(padded, np.float32(damping), convergence_iterations, max_iterations)
    exemplars = np.flatnonzero(evidence > 0) if (evidence > 0).any() else np.array([evidence.argmax()])
    labels = _assign_labels(matrix, exemplars)
    exemplars = np.sort([_find_medoid(matrix, np.flatnonzero(labels == label)) for label in range(len(exemplars))])
    labels = _assign_labels(matrix, exemplars)
    similarity_sum = matrix[np.arange(point_count), exemplars[labels]].sum()
    preference_sum = (preference - matrix[exemplars, exemplars]).sum()
    return Exemplars(labels, exemplars, float(similarity_sum + preference_sum), iteration_count)


def _assign_labels(matrix: Array, exemplars: Array) -> Array:
    labels: Array = matrix[:, exemplars].argmax(axis=1)
    labels[exemplars] = np.arange(len(exemplars))
    return labels


def _find_medoid(matrix: Array, indices: Array) -> int:
    similarity_sums = matrix[np.ix_(indices, indices)].sum(axis=0) - matrix[indices, indices]
    return int(indices[similarity_sums.argmax()])


@compile_vector_kernel
def _propagate_messages(
    matrix: Array, damping: np.float32, convergence_iterations: int, max_iterations: int
) -> tuple[Array, int]:
    """Return each point's self-availability plus self-responsibility, and the number of iterations.

    Both messages of a row are updated together, so that each iteration reads the three matrices once.
    """
    point_count, width = matrix.shape
    responsibilities = np.zeros_like(matrix)
    availabilities = np.zeros_like(matrix)
    # For each column, the self-responsibility plus the positive responsibilities of the other rows.
    column_sums = np.zeros(width, np.float32)
    next_column_sums = np.zeros(width, np.float32)
    lane_maxima = np.empty(_LANE_COUNT, np.float32)
    lane_second_maxima = np.empty(_LANE_COUNT, np.float32)
    evidence = np.zeros(point_count, np.float32)
    update_weight = np.float32(1) - damping
    zero = np.float32(0)
    stable_count = 0
    iteration_count = 0
    while iteration_count < max_iterations and stable_count < convergence_iterations:
        iteration_count += 1
        has_changed = False
        next_column_sums[:] = 0
        for i in range(point_count):
            similarity = matrix[i]
            responsibility = responsibilities[i]
            availability = availabilities[i]
            self_availability = damping * availability[i] + update_weight * (column_sums[i] - responsibility[i])
            for k in range(width):
                message = column_sums[k] - (responsibility[k] if responsibility[k] > zero else zero)
                availability[k] = damping * availability[k] + update_weight * (message if message < zero else zero)
            availability[i] = self_availability
            has_changed |= (self_availability + responsibility[i] > 0) != (evidence[i] > 0)
            evidence[i] = self_availability + responsibility[i]
            lane_maxima[:] = -np.inf
            lane_second_maxima[:] = -np.inf
            for start in range(0, width, _LANE_COUNT):
                for lane in range(_LANE_COUNT):
                    value = availability[np.uint64(start + lane)] + similarity[np.uint64(start + lane)]
                    lane_maximum = lane_maxima[lane]
                    smaller = value if value < lane_maximum else lane_maximum
                    lane_second_maxima[lane] = (
                        smaller if smaller > lane_second_maxima[lane] else lane_second_maxima[lane]
                    )
                    lane_maxima[lane] = value if value > lane_maximum else lane_maximum
            lane = int(np.argmax(lane_maxima))
            maximum = lane_maxima[lane]
            lane_maxima[lane] = -np.inf
            second_maximum = max(lane_maxima.max(), lane_second_maxima[lane])
            for k in range(width):
                other_maximum = second_maximum if availability[k] + similarity[k] >= maximum else maximum
                value = damping * responsibility[k] + update_weight * (similarity[k] - other_maximum)
                responsibility[k] = value
                next_column_sums[k] += value if value > zero else zero
            next_column_sums[i] += min(responsibility[i], zero)
        column_sums, next_column_sums = next_column_sums, column_sums
        stable_count = 0 if has_changed or evidence.max() <= 0 else stable_count + 1
    return evidence, iteration_count
