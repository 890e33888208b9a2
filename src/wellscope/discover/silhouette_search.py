"""The `separation` rule: recursive search for the partition with the best silhouette, tested against a null."""

import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.discover.affinity import affinity_propagation, similarities
from wellscope.discover.partitions import (
    compute_centroids,
    compute_silhouette,
    compute_squared_distances,
    iterate_ward_merges,
    run_k_means,
    run_lloyd_iterations,
)

MAX_SAMPLE_SIZE = 1500
"""The maximum number of points in a similarity matrix."""
_MAX_NESTED_SAMPLE_SIZE = 400
_MIN_POINT_COUNT = 8
_MIN_NESTED_POINT_COUNT = 16
_MAX_CLUSTER_COUNT = 80
_MIN_NESTED_SILHOUETTE = 0.35
_MIN_FRAGMENTED_SILHOUETTE = 0.7
"""The silhouette required of a partition into many very small clusters, which often scores well by chance."""
_POINTS_PER_CLUSTER = 12
"""The nominal cluster size, from which the numbers of initial centroids and of null points are derived."""
_MIN_CLUSTER_SIZE = 3
_MIN_NESTED_CLUSTER_SIZE = 5
_MAX_UNFRAGMENTED_CLUSTER_COUNT = 4
_DENSITY_BIN_RADIUS = 0.2
"""As a fraction of the distance between two centroids."""
_MIN_DENSITY_RATIO = 4
_MIN_NULL_POINT_COUNT = 400
_MAX_NULL_DIMENSIONS = 200
_NULL_SAMPLE_COUNT = 8
_NULL_STD_COUNT = 3
_MIN_NULL_MARGIN = 0.025
"""The minimum by which a silhouette must exceed the mean of the null."""

SearchHistory = dict[str, list[float]]
"""The numbers of `clusters` that were evaluated, with their `silhouette` or their `preference`."""


def find_separated_clusters(values: Array, rng: Generator, *, is_nested: bool = False) -> tuple[Array, SearchHistory]:
    """Return labels from 0 for `values` (points, features), all 0 if there is no structure, and the search history.

    `rng` draws the subsample and the null. `is_nested` marks the search within one cluster, where subclusters need a
    higher silhouette and density minima between them.
    """
    single_cluster = np.zeros(len(values), int)
    if len(values) < (_MIN_NESTED_POINT_COUNT if is_nested else _MIN_POINT_COUNT):
        return single_cluster, {}
    sample_size = _MAX_NESTED_SAMPLE_SIZE if is_nested else MAX_SAMPLE_SIZE
    sample = values[np.sort(rng.permutation(len(values))[:sample_size])]
    matrix = similarities(sample)
    partitions = _list_candidate_partitions(sample, matrix)
    silhouettes = [compute_silhouette(-matrix, labels) for labels in partitions]
    history = {"clusters": [int(labels.max()) + 1.0 for labels in partitions], "silhouette": silhouettes}
    scores = [
        silhouette if _has_valid_sizes(labels, silhouette, is_nested) else 0.0
        for labels, silhouette in zip(partitions, silhouettes, strict=True)
    ]
    best_score = max(scores, default=0)
    if best_score <= (_MIN_NESTED_SILHOUETTE if is_nested else 0):
        return single_cluster, history
    sample_labels = partitions[int(np.argmax(scores))]
    if best_score <= _estimate_null_silhouette(sample, int(sample_labels.max()) + 1, rng):
        return single_cluster, history
    if is_nested and not _has_density_minima(sample, sample_labels):
        return single_cluster, history
    labels = run_lloyd_iterations(values, compute_centroids(sample, sample_labels))
    for indices in group_indices_by_code(labels):
        nested_labels, _ = find_separated_clusters(values[indices], rng, is_nested=True)
        labels[indices] = np.where(nested_labels > 0, labels.max() + nested_labels, labels[indices])
    return labels, history


def _list_candidate_partitions(sample: Array, matrix: Array) -> list[Array]:
    """Return successively coarser partitions of `sample`, starting from the exemplars of its similarity `matrix`."""
    center_indices = affinity_propagation(matrix, convergence_iterations=30, max_iterations=300).exemplars
    # The median preference can give too few clusters, so more centers are added by farthest-point sampling.
    for _ in range(min(len(center_indices), len(sample) // _POINTS_PER_CLUSTER) + 1):
        center_indices = np.append(center_indices, matrix[:, center_indices].max(axis=1).argmin())
    initial_labels = run_lloyd_iterations(sample, sample[center_indices])
    return [labels for labels in iterate_ward_merges(sample, initial_labels) if 0 < labels.max() < _MAX_CLUSTER_COUNT]


def _has_valid_sizes(labels: Array, silhouette: float, is_nested: bool) -> bool:
    """Reject partitions whose `silhouette` is due to a few outliers, or to many very small clusters."""
    sizes = np.sort(np.bincount(labels))
    is_fragmented = len(sizes) > max(_MAX_UNFRAGMENTED_CLUSTER_COUNT, len(labels) / _MIN_POINT_COUNT)
    if is_fragmented and (is_nested or silhouette < _MIN_FRAGMENTED_SILHOUETTE):
        return False
    min_size = max(_MIN_NESTED_CLUSTER_SIZE, len(labels) / _POINTS_PER_CLUSTER) if is_nested else _MIN_CLUSTER_SIZE
    return bool(sizes[-2] >= min_size)


def _has_density_minima(values: Array, labels: Array) -> bool:
    """Return whether the density is low midway between each cluster and its nearest, as it is not in a long tail."""
    centroids = compute_centroids(values, labels)
    nearest_labels = np.argsort(compute_squared_distances(centroids, centroids), axis=1)[:, 1]
    for label, nearest_label in enumerate(nearest_labels):
        axis = centroids[nearest_label] - centroids[label]
        projections = (values[np.isin(labels, (label, nearest_label))] - centroids[label]) @ axis / (axis @ axis)
        start_count, middle_count, end_count = (
            (np.abs(projections - position) < _DENSITY_BIN_RADIUS).sum() for position in (0, 0.5, 1)
        )
        # The pseudocount of 0.5 prevents an empty bin among very few points from passing.
        if _MIN_DENSITY_RATIO * (middle_count + 0.5) > min(start_count, end_count):
            return False
    return True


def _estimate_null_silhouette(values: Array, cluster_count: int, rng: Generator) -> float:
    """Return an upper limit on the silhouette of normal or uniform points with the covariance of `values`."""
    singular_values = np.linalg.svd(values - values.mean(axis=0), compute_uv=False)[:_MAX_NULL_DIMENSIONS]
    point_count = min(len(values), max(_MIN_NULL_POINT_COUNT, _POINTS_PER_CLUSTER * cluster_count))
    shape = (point_count, len(singular_values))
    limits = []
    for draw_points in (rng.standard_normal, rng.random):
        null_samples = [_match_covariance(draw_points(shape), singular_values) for _ in range(_NULL_SAMPLE_COUNT)]
        silhouettes = []
        for points in null_samples:
            distances = np.sqrt(compute_squared_distances(points, points))
            silhouettes.append(compute_silhouette(distances, run_k_means(points, cluster_count, rng)))
        limits.append(float(np.mean(silhouettes) + max(_NULL_STD_COUNT * np.std(silhouettes), _MIN_NULL_MARGIN)))
    return max(limits)


def _match_covariance(points: Array, singular_values: Array) -> Array:
    """Give `points` exactly these `singular_values`, so that sampling error adds no elongation."""
    orthonormal = np.linalg.qr(points - points.mean(axis=0))[0]
    return np.asarray(orthonormal * singular_values[: orthonormal.shape[1]])
