"""Exact Euclidean distance transform of a label image (Felzenszwalb and Huttenlocher 2012)."""

import numpy as np

from wellscope.core.arrays import UNIT_SPACING, Array, Spacing
from wellscope.imaging.compiled import compile_kernel


def compute_distance_transform(label_image: Array, spacing: Spacing = UNIT_SPACING) -> Array:
    """Return each voxel's distance to the nearest voxel outside its object, as float32 in the unit of `spacing`.

    `label_image` is (Z, Y, X), and background has distance 0. Touching objects bound each other, and so does the
    image border. With a single plane, distances along Z are ignored.

    >>> compute_distance_transform(np.ones((1, 3, 5), int))[0, 1].tolist()
    [1.0, 2.0, 2.0, 2.0, 1.0]
    """
    labels = np.ascontiguousarray(label_image, np.int32)
    depth, height, width = labels.shape
    squared = _compute_squared_y_distances(labels, np.float32(spacing[1]))
    _apply_lower_envelope(squared.reshape(-1, width, 1), labels.reshape(-1, width, 1), float(spacing[2]))
    if depth > 1:
        column_shape = (1, depth, height * width)
        _apply_lower_envelope(squared.reshape(column_shape), labels.reshape(column_shape), float(spacing[0]))
    return np.asarray(np.sqrt(squared, out=squared))


@compile_kernel
def _compute_squared_y_distances(labels: Array, step: np.float32) -> Array:
    """Return the squared distance along Y to another label, by a forward and a backward scan."""
    depth, height, width = labels.shape
    distances = np.empty(labels.shape, np.float32)
    backward_distances = np.empty(width, np.float32)
    zero = np.float32(0)
    for z in range(depth):
        for y in range(height):
            previous_y = max(y - 1, 0)
            for x in range(width):
                is_same_label = y > 0 and labels[z, y, x] == labels[z, previous_y, x]
                distances[z, y, x] = step + (distances[z, previous_y, x] if is_same_label else zero)
        for y in range(height - 1, -1, -1):
            next_y = min(y + 1, height - 1)
            for x in range(width):
                is_same_label = y < height - 1 and labels[z, y, x] == labels[z, next_y, x]
                backward_distances[x] = step + (backward_distances[x] if is_same_label else zero)
                distance = min(backward_distances[x], distances[z, y, x])
                distances[z, y, x] = distance * distance if labels[z, y, x] else zero
    return distances


@compile_kernel
def _apply_lower_envelope(squared: Array, labels: Array, step: float) -> None:
    """Extend the squared distances along axis 1 in place, separately for each run of one label.

    Each voxel defines a parabola, and the result is their lower envelope. Parabola `k` of the envelope has its vertex
    at `vertices[k]`, equals `intercepts[k]` at position 0, and is the minimum from position `bounds[k]` onwards.
    """
    outer_count, length, inner_count = labels.shape
    vertices = np.empty(length + 2)
    intercepts = np.empty(length + 2)
    bounds = np.empty(length + 3)
    squared_step = step * step
    for outer in range(outer_count):
        for inner in range(inner_count):
            start = 0
            while start < length:
                label = labels[outer, start, inner]
                stop = start + 1
                while stop < length and labels[outer, stop, inner] == label:
                    stop += 1
                if label:
                    k = 0
                    vertices[0] = start - 1
                    intercepts[0] = (start - 1) ** 2
                    bounds[0] = -np.inf
                    for position in range(start, stop + 1):
                        vertex_value = squared[outer, position, inner] / squared_step if position < stop else 0.0
                        intercept = position * position + vertex_value
                        while intercept - intercepts[k] <= 2 * bounds[k] * (position - vertices[k]):
                            k -= 1
                        bounds[k + 1] = (intercept - intercepts[k]) / (2 * (position - vertices[k]))
                        k += 1
                        vertices[k] = position
                        intercepts[k] = intercept
                    bounds[k + 1] = np.inf
                    k = 0
                    for position in range(start, stop):
                        while bounds[k + 1] < position:
                            k += 1
                        envelope = position * (position - 2 * vertices[k]) + intercepts[k]
                        squared[outer, position, inner] = envelope * squared_step
                start = stop
