"""Embeddings of profiles in two or three dimensions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array, validate_matrix
from wellscope.discover.partitions import compute_squared_distances
from wellscope.errors import InputError, require_extra

_MAX_SAMMON_ROW_COUNT = 6000
_MIN_SAMMON_DISTANCE = 1e-7
"""As a fraction of the root-mean-square distance from the mean."""
_MAX_EXACT_PCA_SIZE = 1000
_MIN_RELATIVE_VARIANCE = 1e-12
_TSNE_PERPLEXITY = 30
_TSNE_INITIAL_STD = 1e-4
"""The standard deviation of the first initial coordinate, as in scikit-learn's PCA initialization."""
_UMAP_NEIGHBOR_COUNT = 15


class Components(NamedTuple):
    """The result of `pca`."""

    scores: Array
    """(rows, components)"""
    loadings: Array
    """(components, features)"""
    explained: Array
    """Each component's fraction of the variance."""


class SammonMap(NamedTuple):
    """The result of `sammon`."""

    points: Array
    """(rows, dimensions), in the unit of the input."""
    stress: float
    """Sammon's stress, which is 0 if all distances are preserved."""


def pca(rows: ArrayLike, dimensions: int = 3) -> Components:
    """Compute principal components, each signed so that its largest loading is positive.

    Parameters
    ----------
    rows
        Finite values, with shape (points, features). They are centered, but not scaled.
    dimensions
        The number of components. Those beyond the rank are 0.

    Returns
    -------
    `Components`. They are approximated by a randomized SVD if both points and features exceed 1,000.

    >>> pca([[0, 0], [3, 4], [6, 8]], 1).loadings.round(3).tolist()
    [[0.6, 0.8]]
    """
    values = validate_matrix(rows)
    values -= values.mean(axis=0)
    sums_of_squares, axes = _compute_principal_axes(values, dimensions)
    loadings = np.zeros((dimensions, values.shape[1]))
    loadings[: len(axes)] = axes
    loadings *= np.sign(loadings[np.arange(dimensions), np.abs(loadings).argmax(axis=1)])[:, None]
    explained = np.zeros(dimensions)
    explained[: len(axes)] = sums_of_squares / np.vdot(values, values)
    return Components(values @ loadings.T, loadings, explained)


def _compute_principal_axes(centered: Array, axis_count: int) -> tuple[Array, Array]:
    """Return the sums of squares along at most `axis_count` leading axes, and the axes."""
    if min(centered.shape) > max(_MAX_EXACT_PCA_SIZE, 5 * axis_count):
        from sklearn.utils.extmath import randomized_svd

        _, singular_values, axes = randomized_svd(centered.astype(np.float32), axis_count, n_iter=5, random_state=0)
        return singular_values**2, axes
    is_wide = centered.shape[1] > len(centered)
    eigenvalues, eigenvectors = np.linalg.eigh(centered @ centered.T if is_wide else centered.T @ centered)
    indices = np.flatnonzero(eigenvalues > _MIN_RELATIVE_VARIANCE * eigenvalues[-1])[::-1][:axis_count]
    eigenvalues = eigenvalues[indices]
    eigenvectors = eigenvectors[:, indices]
    axes = (eigenvectors / np.sqrt(eigenvalues)).T @ centered if is_wide else eigenvectors.T
    return eigenvalues, axes


def sammon(rows: ArrayLike, dimensions: int = 2) -> SammonMap:
    """Compute Sammon's (1969) mapping, by L-BFGS from the principal components.

    Parameters
    ----------
    rows
        Finite values, with shape (points, features) and at most 6,000 distinct rows. Equal rows count once, and are
        mapped to the same point.
    dimensions
        The number of output coordinates.

    Returns
    -------
    A `SammonMap`.

    >>> sammon([[0, 0, 0], [1, 0, 1], [0, 2, 2]]).stress < 1e-9
    True
    """
    from scipy.optimize import minimize

    values, row_codes = np.unique(validate_matrix(rows), axis=0, return_inverse=True)
    if len(values) > _MAX_SAMMON_ROW_COUNT:
        raise InputError(
            f"rows has {len(values):,} distinct rows; the limit for a Sammon map is {_MAX_SAMMON_ROW_COUNT:,}. "
            "Give a subsample."
        )
    if len(values) < 2:
        return SammonMap(np.zeros((len(row_codes), dimensions)), 0.0)
    values = values - values.mean(axis=0)
    scale = float(np.sqrt((values**2).sum(axis=1).mean()))
    target_distances = np.maximum(np.sqrt(compute_squared_distances(values, values)) / scale, _MIN_SAMMON_DISTANCE)
    distance_sum = target_distances.sum()
    weights = 1 / target_distances
    np.fill_diagonal(weights, 0)

    def compute_stress_and_gradient(coordinates: Array) -> tuple[float, Array]:
        points = coordinates.reshape(-1, dimensions)
        distances = np.maximum(np.sqrt(compute_squared_distances(points, points)), _MIN_SAMMON_DISTANCE)
        weighted_errors = (distances - target_distances) * weights
        stress = float(np.vdot(weighted_errors, distances - target_distances) / distance_sum)
        weighted_errors /= distances
        gradient = weighted_errors.sum(axis=1)[:, None] * points - weighted_errors @ points
        return stress, 4 / distance_sum * gradient.ravel()

    optimum = minimize(
        compute_stress_and_gradient,
        pca(values / scale, dimensions).scores.ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 1000, "gtol": 1e-8, "ftol": 1e-9},
    )
    return SammonMap(scale * optimum.x.reshape(-1, dimensions)[row_codes], float(optimum.fun))


def compute_neighbor_embedding(values: Array, method: str, dimensions: int, seed: int) -> Array:
    """Embed `values` (points, features) in `dimensions` coordinates, reproducibly for each `seed`.

    `method` is `tsne` or `umap`; the latter requires the `umap` extra.
    """
    if method == "tsne":
        from sklearn.manifold import TSNE

        initial_points = pca(values, dimensions).scores
        initial_points *= _TSNE_INITIAL_STD / (initial_points[:, 0].std() or 1)
        perplexity = min(_TSNE_PERPLEXITY, (len(values) - 1) / 3)
        model = TSNE(dimensions, perplexity=perplexity, init=initial_points, random_state=seed, max_iter=500)
    else:
        with require_extra("umap"):
            from umap import UMAP
        model = UMAP(min(_UMAP_NEIGHBOR_COUNT, len(values) - 1), dimensions, random_state=seed, n_jobs=1)
    return np.asarray(model.fit_transform(values), float)
