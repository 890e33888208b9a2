"""A self-organizing map with the training schedule of Caie et al. (2010)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array, validate_matrix
from wellscope.discover.partitions import compute_squared_distances
from wellscope.imaging.compiled import compile_vector_kernel

_INITIAL_RADIUS_FRACTION = 0.6
"""As a fraction of the side of the map."""
_FINAL_RADIUS = 2
"""In nodes."""
_FINAL_LEARNING_RATE = 0.01
_LEARNING_RATE_DECREASE = 0.04


class KohonenMap(NamedTuple):
    """The result of `kohonen`."""

    weights: Array
    """(side, side, features)"""
    coordinates: Array
    """The row and column of each profile's best-matching node."""
    error: float
    """The quantization error: the mean distance of a profile from that node."""

    @property
    def u_matrix(self) -> Array:
        """The U-matrix: the gradient magnitude of the weights at each node, which is high between phenotypes."""
        row_gradient, column_gradient = np.gradient(self.weights, axis=(0, 1))
        return np.asarray(np.sqrt((row_gradient**2).sum(axis=2) + (column_gradient**2).sum(axis=2)))


def kohonen(rows: ArrayLike, *, side: int = 50, steps: int = 50_000, seed: int = 0) -> KohonenMap:
    """Train a square self-organizing map. At each step, the nodes near a random row's best match move toward it.

    The radius decreases linearly from 60% of `side` to 2 nodes, and the learning rate from 0.05 to 0.01.

    Parameters
    ----------
    rows
        Finite values, with shape (profiles, features).
    side
        The number of nodes along each side of the map.
    steps
        The number of training steps.
    seed
        The seed of the initial weights and of the order of the rows.

    Returns
    -------
    A `KohonenMap`.

    >>> kohonen(np.eye(3), side=5, steps=100).weights.shape
    (5, 5, 3)
    """
    values = validate_matrix(rows)
    rng = np.random.default_rng(seed)
    center = values.mean(axis=0)
    centered = np.ascontiguousarray(values - center, np.float32)
    weights = centered[rng.integers(len(values), size=side * side)]
    _train_weights(weights, centered, rng.integers(len(values), size=steps), side)
    squared_distances = compute_squared_distances(centered, weights)
    coordinates = np.column_stack(np.divmod(squared_distances.argmin(axis=1), side))
    quantization_error = float(np.sqrt(squared_distances.min(axis=1)).mean())
    return KohonenMap(weights.reshape(side, side, -1) + center, coordinates, quantization_error)


@compile_vector_kernel
def _train_weights(weights: Array, values: Array, row_indices: Array, side: int) -> None:
    """Train `weights` in place. One pass over the nodes applies the previous row's update and matches the next row."""
    previous_row = values[0]
    previous_match = 0
    radius = -1.0  # A negative radius contains no node, so the first step updates none.
    learning_rate = np.float32(0)
    for step in range(len(row_indices)):
        row = values[row_indices[step]]
        min_squared_distance = np.float32(np.inf)
        best_match = 0
        for y in range(side):
            for x in range(side):
                node = weights[y * side + x]
                if (y - previous_match // side) ** 2 + (x - previous_match % side) ** 2 <= radius * abs(radius):
                    for k in range(len(row)):
                        node[k] += learning_rate * (previous_row[k] - node[k])
                squared_distance = np.float32(0)
                for k in range(len(row)):
                    squared_distance += (row[k] - node[k]) ** 2
                if squared_distance < min_squared_distance:
                    min_squared_distance = squared_distance
                    best_match = y * side + x
        remaining_fraction = 1 - step / len(row_indices)
        radius = _FINAL_RADIUS + (_INITIAL_RADIUS_FRACTION * side - _FINAL_RADIUS) * remaining_fraction
        learning_rate = np.float32(_FINAL_LEARNING_RATE + _LEARNING_RATE_DECREASE * remaining_fraction)
        previous_row = row
        previous_match = best_match
