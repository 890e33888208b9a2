"""Inference for fitted estimators that are stored as plain arrays, independently of scikit-learn."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, ndtri

from wellscope.core.arrays import Array

type EstimatorArrays = dict[str, Array]
"""The parameters of one estimator, under the keys of the saved file.

A forest has `roots` (the first node of each tree) and, for each node, `left` and `right` (children, -1 in a leaf),
`feature`, `cut` (the threshold) and `shares` (class fractions). A margin model has `weights`, `offset` and
`steepness`; `support` and `gamma` if its kernel is RBF; and either `quantiles` or `centre` and `scale`, which
normalize its input.
"""

_BATCH_ROW_COUNT = 4096


def compute_normal_scores(values: Array, quantiles: Array) -> Array:
    """Return the normal score of the rank of each of `values` (rows, features) in `quantiles` (levels, features).

    >>> compute_normal_scores(np.array([[2.0], [99.0]]), np.array([[1.0], [2.0], [3.0]])).round(2).tolist()
    [[0.0], [1.15]]
    """
    midranks = [
        (np.searchsorted(levels, column, "left") + np.searchsorted(levels, column, "right")) / 2
        for levels, column in zip(quantiles.T, values.T, strict=True)
    ]
    return np.asarray(ndtri((np.column_stack(midranks) + 0.5) / (len(quantiles) + 1)))


def predict_mean_probabilities(estimators: Sequence[EstimatorArrays], values: Array) -> Array:
    """Return the mean class probabilities (rows, classes) of `estimators` for the finite `values` (rows, features)."""
    batch_probabilities = []
    for batch in np.array_split(values, len(values) // _BATCH_ROW_COUNT + 1):
        probabilities = [_predict_probabilities(estimator, batch) for estimator in estimators]
        batch_probabilities.append(np.mean(probabilities, axis=0))
    return np.vstack(batch_probabilities)


def _predict_probabilities(estimator: EstimatorArrays, values: Array) -> Array:
    return _predict_forest(estimator, values) if "left" in estimator else _predict_margin_model(estimator, values)


def _predict_forest(forest: EstimatorArrays, values: Array) -> Array:
    """Descend all trees for all rows at once, one level in each iteration."""
    nodes = np.tile(forest["roots"], (len(values), 1))
    row_indices, tree_indices = np.nonzero(forest["left"][nodes] >= 0)
    while len(row_indices):
        parents = nodes[row_indices, tree_indices]
        # scikit-learn's trees compare in float32.
        split_values = values[row_indices, forest["feature"][parents]].astype(np.float32)
        children = np.where(split_values <= forest["cut"][parents], forest["left"][parents], forest["right"][parents])
        nodes[row_indices, tree_indices] = children
        is_internal = forest["left"][children] >= 0
        row_indices = row_indices[is_internal]
        tree_indices = tree_indices[is_internal]
    return np.asarray(forest["shares"][nodes].mean(axis=1))


def _predict_margin_model(model: EstimatorArrays, values: Array) -> Array:
    if "quantiles" in model:
        inputs = compute_normal_scores(values, model["quantiles"])
    else:
        inputs = (values - model["centre"]) / model["scale"]
    if "support" in model:
        support_vectors = model["support"]
        squared_norm_sums = (inputs**2).sum(axis=1)[:, None] + (support_vectors**2).sum(axis=1)
        squared_distances = squared_norm_sums - 2 * inputs @ support_vectors.T
        inputs = np.exp(-model["gamma"] * squared_distances)
    scores = expit(model["steepness"] * (inputs @ model["weights"] + model["offset"]))
    if scores.shape[1] == 1:
        return np.hstack([1 - scores, scores])
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))
