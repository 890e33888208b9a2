"""Convex hulls of 2D objects, their Feret diameters and their minimum enclosing circles."""

import math
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel
from wellscope.measure.regions import Regions

_EMPTY_ROW = 1 << 40
"""The x coordinate of a row in which the object has no pixel."""
_CIRCLE_TOLERANCE_PX2 = 1e-7


class ConvexHulls(NamedTuple):
    """One value for each object, in pixels. All but `area` describe the hull of the pixel centers."""

    area: Array
    """The number of pixel centers in the hull of the midpoints of the pixel edges, as in scikit-image."""
    perimeter: Array
    max_feret_diameter: Array
    min_feret_diameter: Array
    circle_y: Array
    circle_x: Array
    circle_radius: Array


def compute_convex_hulls(regions: Regions) -> ConvexHulls:
    """Return the hull of each object of the 2D `regions`. All lengths of a single pixel are 0.

    >>> compute_convex_hulls(Regions(np.ones((1, 4, 5), np.int32))).max_feret_diameter.tolist()
    [5.0]
    """
    return ConvexHulls(*_measure_hulls(regions.runs, regions.run_offsets, regions.label_image.shape[1]))


@compile_kernel
def _measure_hulls(runs: Array, run_offsets: Array, height: int) -> Array:
    """Return (fields of `ConvexHulls`, objects)."""
    result = np.zeros((7, len(run_offsets) - 1))
    min_x = np.empty(height, np.int64)
    doubled_x = np.empty(2 * height + 1, np.int64)
    chain = np.empty(2 * height + 1, np.int64)
    vertex_y = np.empty(2 * height)
    vertex_x = np.empty(2 * height)
    for k in range(len(run_offsets) - 1):
        top = runs[run_offsets[k], 1]
        row_count = runs[run_offsets[k + 1] - 1, 1] - top + 1
        vertex_count = 0
        area = row_count
        for is_mirrored in range(2):  # The right chain is the left chain of the mirror image.
            for row in range(row_count):
                min_x[row] = _EMPTY_ROW
            for run in range(run_offsets[k], run_offsets[k + 1]):
                row = runs[run, 1] - top
                min_x[row] = min(min_x[row], 1 - runs[run, 3] if is_mirrored else runs[run, 2])
            chain_length = _find_lower_envelope(min_x, row_count, chain)
            for index in range(chain_length):
                row = chain[chain_length - 1 - index if is_mirrored else index]
                vertex_y[vertex_count] = top + row
                vertex_x[vertex_count] = -min_x[row] if is_mirrored else min_x[row]
                vertex_count += 1
            area -= _sum_first_hull_columns(min_x, row_count, doubled_x, chain)
        result[0, k] = area
        result[1, k], result[2, k], result[3, k] = _measure_polygon(vertex_y, vertex_x, vertex_count)
        result[4, k], result[5, k], result[6, k] = _find_enclosing_circle(vertex_y, vertex_x, vertex_count)
    return result


@compile_kernel
def _find_lower_envelope(x: Array, row_count: int, chain: Array) -> int:
    """Write the rows of the vertices of the lower convex envelope of `x` to `chain`, and return their number."""
    length = 0
    for row in range(row_count):
        if x[row] == _EMPTY_ROW:
            continue
        while length > 1:
            start = chain[length - 2]
            middle = chain[length - 1]
            if (x[middle] - x[start]) * (row - start) < (x[row] - x[start]) * (middle - start):
                break
            length -= 1
        chain[length] = row
        length += 1
    return length


@compile_kernel
def _sum_first_hull_columns(min_x: Array, row_count: int, doubled_x: Array, chain: Array) -> int:
    """Return the sum over the rows of the first column inside the hull of the midpoints of the pixel edges.

    Coordinates are doubled to make the midpoints integers. `doubled_x` and `chain` are work buffers.
    """
    for doubled_row in range(2 * row_count + 1):
        doubled_x[doubled_row] = _EMPTY_ROW
    for row in range(row_count):
        if min_x[row] != _EMPTY_ROW:
            doubled_x[2 * row] = min(doubled_x[2 * row], 2 * min_x[row])
            doubled_x[2 * row + 1] = 2 * min_x[row] - 1
            doubled_x[2 * row + 2] = 2 * min_x[row]
    total = 0
    for index in range(_find_lower_envelope(doubled_x, 2 * row_count + 1, chain) - 1):
        start = chain[index]
        stop = chain[index + 1]
        for doubled_row in range(start | 1, stop, 2):
            numerator = doubled_x[start] * (stop - start) + (doubled_x[stop] - doubled_x[start]) * (doubled_row - start)
            total -= -numerator // (2 * (stop - start))  # Adds the quotient, rounded up.
    return total


@compile_kernel
def _measure_polygon(y: Array, x: Array, vertex_count: int) -> tuple[float, float, float]:
    """Return the perimeter and the maximum and minimum Feret diameters of a convex polygon."""
    perimeter = 0.0
    max_squared_diameter = 0.0
    min_diameter = np.inf
    for i in range(vertex_count):
        dy = y[(i + 1) % vertex_count] - y[i]
        dx = x[(i + 1) % vertex_count] - x[i]
        edge_length = math.sqrt(dy * dy + dx * dx)
        max_cross_product = 0.0
        for j in range(vertex_count):
            max_cross_product = max(max_cross_product, abs((y[j] - y[i]) * dx - (x[j] - x[i]) * dy))
            max_squared_diameter = max(max_squared_diameter, (y[j] - y[i]) ** 2 + (x[j] - x[i]) ** 2)
        perimeter += edge_length
        if edge_length:
            min_diameter = min(min_diameter, max_cross_product / edge_length)
    return perimeter, math.sqrt(max_squared_diameter), min_diameter if perimeter else 0.0


@compile_kernel
def _find_enclosing_circle(y: Array, x: Array, vertex_count: int) -> tuple[float, float, float]:
    """Return (y, x, radius) of the minimum enclosing circle, by Welzl's algorithm. Permutes `y` and `x`."""
    for i in range(vertex_count):  # A fixed pseudorandom shuffle, because hull order is the algorithm's worst case.
        j = (i * 7919 + 13) % vertex_count
        y[i], y[j] = y[j], y[i]
        x[i], x[j] = x[j], x[i]
    center_y, center_x = y[0], x[0]
    squared_radius = 0.0
    for i in range(vertex_count):
        if (y[i] - center_y) ** 2 + (x[i] - center_x) ** 2 <= squared_radius + _CIRCLE_TOLERANCE_PX2:
            continue
        center_y, center_x = y[i], x[i]
        squared_radius = 0.0
        for j in range(i):
            if (y[j] - center_y) ** 2 + (x[j] - center_x) ** 2 <= squared_radius + _CIRCLE_TOLERANCE_PX2:
                continue
            # The circle on the diameter from vertex i to vertex j. Offsets are relative to vertex i.
            dy_j, dx_j = y[j] - y[i], x[j] - x[i]
            squared_norm_j = dy_j * dy_j + dx_j * dx_j
            center_y, center_x = y[i] + dy_j / 2, x[i] + dx_j / 2
            squared_radius = squared_norm_j / 4
            for k in range(j):
                dy_k, dx_k = y[k] - y[i], x[k] - x[i]
                determinant = 2 * (dx_j * dy_k - dy_j * dx_k)
                squared_distance = (y[k] - center_y) ** 2 + (x[k] - center_x) ** 2
                if squared_distance > squared_radius + _CIRCLE_TOLERANCE_PX2 and determinant:
                    # The circumcircle of the vertices i, j and k.
                    squared_norm_k = dy_k * dy_k + dx_k * dx_k
                    dy = (dx_j * squared_norm_k - dx_k * squared_norm_j) / determinant
                    dx = (dy_k * squared_norm_j - dy_j * squared_norm_k) / determinant
                    center_y, center_x = y[i] + dy, x[i] + dx
                    squared_radius = dy * dy + dx * dx
    return center_y, center_x, math.sqrt(squared_radius)
