"""Partitions of points: k-means, Ward merges and silhouettes."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array

_MAX_LLOYD_ITERATIONS = 50
_INITIALIZATION_TRIAL_COUNT = 3
"""The number of candidates for each centroid in greedy k-means++."""


def compute_squared_distances(rows: Array, other_rows: Array) -> Array:
    """Return the squared Euclidean distance from each of `rows` to each of `other_rows`.

    >>> compute_squared_distances(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]])).tolist()
    [[25.0]]
    """
    squared_distances = rows @ (-2 * other_rows.T)
    squared_distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    squared_distances += np.einsum("ij,ij->i", other_rows, other_rows)
    return np.asarray(np.maximum(squared_distances, 0, out=squared_distances))


def standardize_rows(values: Array, min_norm: float) -> Array:
    """Center `values` on the last axis and divide by the norm (at least `min_norm`): dot products are then r."""
    centered = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centered / np.maximum(np.linalg.norm(centered, axis=-1, keepdims=True), min_norm))


def compute_centroids(values: Array, labels: Array) -> Array:
    """Return the mean row of `values` for each distinct value of `labels`, in ascending order of label."""
    indicators = _encode_one_hot(labels)
    return np.asarray(indicators.T @ values / indicators.sum(axis=0)[:, None])


def run_lloyd_iterations(values: Array, centroids: Array) -> Array:
    """Return consecutive labels from 0 for `values`, by k-means from `centroids`. Empty clusters are dropped."""
    labels = np.full(len(values), -1)
    for _ in range(_MAX_LLOYD_ITERATIONS):
        previous_labels = labels
        labels = compute_squared_distances(values, centroids).argmin(axis=1)
        if (labels == previous_labels).all():
            break
        centroids = compute_centroids(values, labels)
    return np.unique(labels, return_inverse=True)[1]


def run_k_means(values: Array, cluster_count: int, rng: Generator) -> Array:
    """Return labels from 0 for at most `cluster_count` clusters of `values`, from a k-means++ start drawn by `rng`.

    On these small problems, the import and call overhead of scikit-learn's k-means exceeds the computation.
    """
    centroids = values[rng.integers(len(values), size=1)]
    squared_distances = compute_squared_distances(values, centroids)[:, 0]
    while len(centroids) < cluster_count and squared_distances.any():
        probabilities = squared_distances / squared_distances.sum()
        candidates = values[rng.choice(len(values), _INITIALIZATION_TRIAL_COUNT, p=probabilities)]
        candidate_distances = np.minimum(compute_squared_distances(values, candidates), squared_distances[:, None])
        best_index = int(candidate_distances.sum(axis=0).argmin())
        centroids = np.vstack([centroids, candidates[best_index]])
        squared_distances = candidate_distances[:, best_index]
    return run_lloyd_iterations(values, centroids)


def iterate_ward_merges(values: Array, labels: Array) -> Iterator[Array]:
    """Yield `labels`, then the labels of `values` after each Ward merge and k-means refinement, to one cluster."""
    yield labels
    while labels.any():
        centroids = compute_centroids(values, labels)
        sizes = np.bincount(labels)
        costs = compute_squared_distances(centroids, centroids) / (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(costs, np.inf)
        target_label, source_label = np.unravel_index(costs.argmin(), costs.shape)
        merged_labels = np.where(labels == source_label, target_label, labels)
        labels = run_lloyd_iterations(values, compute_centroids(values, merged_labels))
        yield labels


def compute_silhouette(distances: Array, labels: Array) -> float:
    """Return the mean silhouette (Rousseeuw 1987) of `labels`, given square `distances`; 0 for a single cluster."""
    indicators = _encode_one_hot(labels)
    if indicators.shape[1] < 2:
        return 0.0
    distance_sums = distances @ indicators
    sizes = indicators.sum(axis=0)
    neighbor_counts = indicators @ sizes - 1
    within = (distance_sums * indicators).sum(axis=1) / np.maximum(neighbor_counts, 1)
    between = np.where(indicators > 0, np.inf, distance_sums / sizes).min(axis=1)
    silhouettes = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
    return float(np.mean(np.where(neighbor_counts > 0, silhouettes, 0)))


def _encode_one_hot(labels: Array) -> Array:
    return np.asarray(labels[:, None] == np.unique(labels), float)
