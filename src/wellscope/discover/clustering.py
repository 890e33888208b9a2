"""Clustering by affinity propagation, with the number of clusters given or estimated."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array, group_indices_by_code, validate_matrix
from wellscope.discover.affinity import affinity_propagation, preference_range, similarities, to_euclidean_space
from wellscope.discover.embedding import pca
from wellscope.discover.partitions import compute_centroids, compute_squared_distances
from wellscope.discover.silhouette_search import MAX_SAMPLE_SIZE, SearchHistory, find_separated_clusters
from wellscope.errors import InputError, SettingsError

_MAX_FEATURE_COUNT = 1000
_MAX_COMPONENT_COUNT = 100
_MIN_RELATIVE_COMPONENT_VARIANCE = 1.5
"""A principal component is retained if its variance exceeds this multiple of the mean."""
_BISECTION_STEP_COUNT = 14
_LOG_OFFSET_RANGE = (-12.0, 0.5)
"""The range of log((maximum preference - preference) / range of preferences) that is bisected."""
_MAX_KNEE_SAMPLE_SIZE = 600
_KNEE_PREFERENCE_COUNT = 100
_KNEE_CANDIDATE_COUNT = 5


@dataclass(frozen=True)
class Clustering:
    """The result of `cluster`.

    >>> clustering = cluster([0, 1, 2, 10], count=2)
    >>> clustering.labels.tolist(), clustering.exemplars.tolist()
    ([0, 0, 0, 1], [1, 3])
    """

    labels: Array
    """Each row's cluster, from 0 in descending order of size. All are 0 if there is no cluster structure."""
    exemplars: Array
    """The index of each cluster's representative row."""
    search: SearchHistory = field(default_factory=dict)
    """The numbers of `clusters` that a rule evaluated, with their `silhouette` or their `preference`."""

    @property
    def count(self) -> int:
        """The number of clusters."""
        return len(self.exemplars)


def cluster(
    rows: ArrayLike,
    *,
    count: int | None = None,
    preference: float | None = None,
    rule: str = "separation",
    similarity: str = "euclidean",
    seed: int = 0,
) -> Clustering:
    """Cluster rows without rescaling them. Beyond 1,500 rows, a subsample is clustered and the rest are assigned.

    Parameters
    ----------
    rows
        Finite values, with shape (points, features).
    count
        The number of clusters, which is at most the number of distinct rows.
    preference
        The preference for `affinity_propagation`, if `count` is not given.
    rule
        How to estimate the number if neither is given. `separation` merges affinity propagation's clusters to the
        best silhouette, retains them only if it exceeds that of unclustered data of the same covariance, and recurses
        into each. `knee` is the angle rule of Mergenthaler et al. (2021), on at most 600 rows.
    similarity
        `euclidean` or `correlation`.
    seed
        The seed of the subsamples and of the null distribution.

    Returns
    -------
    A `Clustering`.

    >>> rng = np.random.default_rng(0)
    >>> cluster(np.vstack([rng.normal(center, 1, (40, 2)) for center in (0, 10, 20)])).count
    3
    """
    input_values = validate_matrix(rows)
    values = to_euclidean_space(input_values, similarity)
    if rule not in ("separation", "knee"):
        raise SettingsError(f"rule='{rule}' is not supported. Choose from: separation, knee.")
    rng = np.random.default_rng(seed)
    uses_rule = count is None and preference is None
    if uses_rule and rule == "separation":
        labels, history = find_separated_clusters(_reduce_dimensions(values), rng)
        return _build_clustering(labels, _find_central_rows(values, labels), history)
    distinct_indices = np.sort(np.unique(values, axis=0, return_index=True)[1])
    max_count = min(len(distinct_indices), MAX_SAMPLE_SIZE)
    if count is not None and not 1 <= count <= max_count:
        raise InputError(
            f"count={count} clusters cannot be made of {len(distinct_indices)} distinct rows. "
            f"Give a count from 1 to {max_count}."
        )
    sample_size = _MAX_KNEE_SAMPLE_SIZE if uses_rule else MAX_SAMPLE_SIZE
    sample_indices = np.sort(rng.permutation(distinct_indices)[:sample_size])
    matrix = similarities(input_values[sample_indices], similarity)
    history = {}
    if uses_rule and len(sample_indices) > 2:
        count, history = _find_knee(matrix)
    if count is None:
        exemplars = sample_indices[affinity_propagation(matrix, preference).exemplars]
    else:
        exemplars = sample_indices[_adjust_exemplar_count(matrix, _bisect_preference(matrix, count), count)]
    labels = compute_squared_distances(values, values[exemplars]).argmin(axis=1)
    return _build_clustering(labels, exemplars, history)


def _build_clustering(labels: Array, exemplars: Array, history: SearchHistory) -> Clustering:
    """Renumber the clusters in descending order of size."""
    order = np.argsort(-np.bincount(labels, minlength=len(exemplars)), kind="stable")
    return Clustering(np.argsort(order)[labels], exemplars[order], history)


def _find_central_rows(values: Array, labels: Array) -> Array:
    """Return the index of the row that is nearest to each cluster's centroid."""
    squared_distances = ((values - compute_centroids(values, labels)[labels]) ** 2).sum(axis=1)
    return np.array([indices[squared_distances[indices].argmin()] for indices in group_indices_by_code(labels)])


def _reduce_dimensions(values: Array) -> Array:
    """Return the leading principal components if there are so many features that noise equalizes all distances."""
    if values.shape[1] <= min(len(values), _MAX_FEATURE_COUNT):
        return values
    components = pca(values, min(len(values), _MAX_COMPONENT_COUNT))
    is_informative = components.explained > _MIN_RELATIVE_COMPONENT_VARIANCE / min(values.shape)
    return components.scores[:, : max(2, int(is_informative.sum()))]


def _bisect_preference(matrix: Array, count: int) -> Array:
    """Return the exemplars of the preference that gives the number of clusters nearest to `count`."""
    min_preference, max_preference = preference_range(matrix) if len(matrix) > 2 else (-1.0, 0.0)
    lower, upper = _LOG_OFFSET_RANGE
    best_exemplars: Array = np.arange(len(matrix))
    for _ in range(_BISECTION_STEP_COUNT):
        log_offset = (lower + upper) / 2
        preference = max_preference - (max_preference - min_preference) * np.exp(log_offset)
        exemplars = affinity_propagation(matrix, preference, convergence_iterations=50, max_iterations=500).exemplars
        if abs(len(exemplars) - count) < abs(len(best_exemplars) - count):
            best_exemplars = exemplars
        if len(exemplars) == count:
            break
        if len(exemplars) > count:
            lower = log_offset
        else:
            upper = log_offset
    return best_exemplars


def _adjust_exemplar_count(matrix: Array, exemplars: Array, count: int) -> Array:
    """Greedily remove or add `exemplars`, maximizing the total similarity, until there are `count`."""
    while len(exemplars) > count:
        subsets = [np.delete(exemplars, index) for index in range(len(exemplars))]
        exemplars = max(subsets, key=lambda subset: matrix[:, subset].max(axis=1).sum())
    while len(exemplars) < count:
        current_similarities = matrix[:, exemplars].max(axis=1)
        exemplars = np.append(exemplars, np.maximum(matrix, current_similarities[:, None]).sum(axis=0).argmax())
    return exemplars


def _find_knee(matrix: Array) -> tuple[int, SearchHistory]:
    """Return the cluster count before the widest angle among the sharpest bends of count against preference."""
    preferences = np.linspace(*preference_range(matrix, exact=True), _KNEE_PREFERENCE_COUNT)[:-1]
    counts = np.empty(len(preferences), int)
    for index, preference in enumerate(preferences):
        result = affinity_propagation(matrix, preference, convergence_iterations=15, max_iterations=300)
        counts[index] = len(result.exemplars)
    slopes = np.diff(counts)
    curvatures = np.where(counts[:-2] > 1, np.abs(np.diff(slopes)) / counts[1:-1], 0)
    candidates = np.argsort(-curvatures, kind="stable")[:_KNEE_CANDIDATE_COUNT]
    angles = np.arctan(np.abs(slopes[candidates + 1])) + np.arctan(1 / np.maximum(np.abs(slopes[candidates]), 1e-9))
    return int(counts[candidates[angles.argmax()]]), {"preference": preferences.tolist(), "clusters": counts.tolist()}
