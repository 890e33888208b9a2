"""Consensus clustering of groups that each contain a mixture of objects (Han et al. 2010)."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.special import kolmogorov

from wellscope.core.arrays import Array, group_indices_by_code, validate_matrix
from wellscope.discover.partitions import compute_silhouette, run_k_means
from wellscope.errors import InputError, SettingsError

_RESAMPLE_COUNT = 100
_MAX_CLUSTER_COUNT = 7
_MIN_GROUP_COUNT = 4
_MIN_SAMPLE_SIZE = 6
"""The number of objects that Han et al. draw from each group."""
_MAX_SAMPLE_SIZE = 20
_PERMUTATION_COUNT = 10
_NULL_RESAMPLE_COUNT = 20
_NULL_STD_COUNT = 3


@dataclass(frozen=True)
class Consensus:
    """The result of `consensus_clusters`."""

    groups: Array
    """The sorted names of the groups."""
    labels: Array
    """The subtype of each group, from 0. All are 0 if the groups differ no more than permuted groups do."""
    matrices: dict[int, Array]
    """For each cluster count k, the similarity of the groups' mixtures, from 0 to 1."""
    silhouettes: dict[int, float]

    def compute_cdf_area(self, k: int) -> float:
        """Return the area under the cumulative distribution of the consensus values for `k` clusters."""
        return float(1 - self.matrices[k][np.triu_indices(len(self.groups), 1)].mean())

    def get_leaf_order(self, k: int) -> Array:
        """Return the indices of the groups in the leaf order of the dendrogram for `k` clusters."""
        return np.asarray(leaves_list(_build_linkage(self.matrices[k])))


def consensus_clusters(
    rows: ArrayLike, groups: ArrayLike, *, count: int | None = None, method: str = "overlap", seed: int = 0
) -> Consensus:
    """Find subtypes of groups, such as cell lines, from the features of their objects.

    Equally many objects of each group are clustered by k-means, 100 times for each k from 2 to 7.

    Parameters
    ----------
    rows
        Finite values, with shape (objects, features).
    groups
        The group of each object. There must be at least four groups.
    count
        The number of subtypes, below that of the groups. By default it is the k with the best silhouette, or 1 if
        permuted groups separate as well.
    method
        The similarity of two groups: the `overlap` of their fractions in the clusters, or the paper's `ks` test, which
        depends on how the clusters are numbered.
    seed
        The seed of the resampling.

    Returns
    -------
    A `Consensus`.

    >>> rows = np.random.default_rng(0).normal(np.repeat([0, 20], 12))
    >>> consensus_clusters(rows, np.repeat(list("abcd"), 6), count=2).labels.tolist()
    [0, 0, 1, 1]
    """
    values = validate_matrix(rows)
    names, group_codes = np.unique(np.asarray(groups), return_inverse=True)
    min_group_count = max(_MIN_GROUP_COUNT, (count or 0) + 1)
    if len(group_codes) != len(values) or len(names) < min_group_count:
        raise InputError(
            f"groups has {len(group_codes)} values in {len(names)} groups, for {len(values)} rows and count={count}. "
            f"Give a group for each row, and at least {min_group_count} groups."
        )
    if method not in ("overlap", "ks"):
        raise SettingsError(f"method='{method}' is not supported. Choose from: overlap, ks.")
    rng = np.random.default_rng(seed)
    max_k = max(count or 0, min(_MAX_CLUSTER_COUNT, len(names) - 1))
    matrices = {
        k: _build_consensus_matrix(values, group_codes, k, method, _RESAMPLE_COUNT, rng) for k in range(2, max_k + 1)
    }
    partitions = {k: _partition_groups(matrix, k) for k, matrix in matrices.items()}
    silhouettes = {k: compute_silhouette(np.maximum(1 - matrices[k], 0), partitions[k]) for k in matrices}
    best_k = count or max(silhouettes, key=lambda k: silhouettes[k])
    labels = partitions[best_k] if best_k > 1 else np.zeros(len(names), int)
    if count is None:
        null_contrast = _estimate_null_contrast(values, group_codes, best_k, method, rng)
        if not _compute_contrast(matrices[best_k], labels) > null_contrast:
            labels = np.zeros_like(labels)
    return Consensus(names, labels, matrices, silhouettes)


def _build_consensus_matrix(
    values: Array, group_codes: Array, k: int, method: str, resample_count: int, rng: Generator
) -> Array:
    groups = group_indices_by_code(group_codes)
    size = _MIN_SAMPLE_SIZE
    if method == "overlap":
        size = int(np.clip(min(map(len, groups)), _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))
    similarity_sums = np.zeros((len(groups), len(groups)))
    for _ in range(resample_count):
        sample_indices = np.concatenate([rng.choice(indices, size, replace=len(indices) < size) for indices in groups])
        indicators = np.eye(k)[run_k_means(values[sample_indices], k, rng)]
        fractions = indicators.reshape(len(groups), size, k).mean(axis=1)
        if method == "ks":
            ks_distances = np.abs(np.cumsum(fractions - fractions[:, None], axis=2)).max(axis=2)
            similarity_sums += kolmogorov(ks_distances * np.sqrt(size / 2))
        else:
            similarity_sums += np.minimum(fractions, fractions[:, None]).sum(axis=2)
    return similarity_sums / resample_count


def _build_linkage(matrix: Array) -> Array:
    return np.asarray(linkage(np.maximum(1 - matrix[np.triu_indices(len(matrix), 1)], 0), "average"))


def _partition_groups(matrix: Array, k: int) -> Array:
    return np.unique(fcluster(_build_linkage(matrix), k, "maxclust"), return_inverse=True)[1]


def _compute_contrast(matrix: Array, labels: Array) -> float:
    """Return the mean consensus within subtypes minus that between them; 0 for a single subtype."""
    if not labels.any():
        return 0.0
    is_same_subtype = labels == labels[:, None]
    is_off_diagonal = ~np.eye(len(labels), dtype=bool)
    return float(matrix[is_same_subtype & is_off_diagonal].mean() - matrix[~is_same_subtype].mean())


def _estimate_null_contrast(values: Array, group_codes: Array, k: int, method: str, rng: Generator) -> float:
    """Return an upper limit on the contrast of `k` subtypes when objects are permuted among the groups."""
    contrasts = []
    for _ in range(_PERMUTATION_COUNT):
        matrix = _build_consensus_matrix(values, rng.permutation(group_codes), k, method, _NULL_RESAMPLE_COUNT, rng)
        contrasts.append(_compute_contrast(matrix, _partition_groups(matrix, k)))
    return float(np.mean(contrasts) + _NULL_STD_COUNT * np.std(contrasts))
