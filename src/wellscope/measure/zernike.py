"""Zernike moments, computed as linear combinations of the geometric moments Σ xᵖ yᵠ."""

from functools import cache
from math import comb, factorial

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel
from wellscope.measure.context import MeasurementContext
from wellscope.measure.hulls import compute_convex_hulls
from wellscope.measure.regions import Regions

_ORDER_COUNT = 10
_MIN_RADIUS_PX = 0.5
ZERNIKE_ORDERS = [(n, m) for n in range(_ORDER_COUNT) for m in range(n % 2, n + 1, 2)]
"""The radial order n and the azimuthal order m of each moment, up to n = 9 as in CellProfiler."""


def measure_zernike_moments(context: MeasurementContext) -> None:
    """Add the `AreaShape_Zernike` features to `context`. 3D objects have none."""
    if not context.regions.is_2d:
        return
    for (n, m), values in zip(ZERNIKE_ORDERS, compute_zernike_magnitudes(context.regions).T, strict=True):
        description = f"Zernike moment of the shape, of order {n} with {m}-fold symmetry"
        context.add_feature("AreaShape", f"Zernike_{n}_{m}", values, "ratio", description)


def compute_zernike_magnitudes(regions: Regions, weights: Array | None = None) -> Array:
    """Return (objects, `ZERNIKE_ORDERS`) for 2D `regions`, with the per-voxel `weights` or else weights of 1.

    The unit disk is each object's minimum enclosing circle, and the moments are divided by its area.

    >>> compute_zernike_magnitudes(Regions(np.ones((1, 5, 5), np.int32))).shape
    (1, 30)
    """
    hulls = compute_convex_hulls(regions)
    radii = np.maximum(hulls.circle_radius, _MIN_RADIUS_PX)
    weights = np.empty(0, np.float32) if weights is None else weights.astype(np.float32)
    geometric_moments = _compute_geometric_moments(
        regions.runs, regions.run_offsets, hulls.circle_y, hulls.circle_x, radii, weights
    )
    zernike_moments = geometric_moments.reshape(len(regions), _ORDER_COUNT**2) @ _build_polynomial_coefficients()
    return np.asarray(np.abs(zernike_moments) / (np.pi * radii[:, None] ** 2))


@cache
def _build_polynomial_coefficients() -> Array:
    """Return the coefficient of each xᵖ yᵠ in each polynomial, by binomial expansion of Σ c (x² + y²)ˢ (x + iy)ᵐ."""
    coefficients = np.zeros((_ORDER_COUNT, _ORDER_COUNT, len(ZERNIKE_ORDERS)), complex)
    for column, (n, m) in enumerate(ZERNIKE_ORDERS):
        for k in range((n - m) // 2 + 1):
            s = (n - m) // 2 - k
            c = (-1) ** k * factorial(n - k) / (factorial(k) * factorial((n + m) // 2 - k) * factorial(s))
            for i in range(s + 1):
                for j in range(m + 1):
                    coefficients[2 * i + m - j, 2 * (s - i) + j, column] += c * comb(s, i) * comb(m, j) * 1j**j
    return coefficients.reshape(_ORDER_COUNT**2, -1)


@compile_kernel
def _compute_geometric_moments(
    runs: Array, run_offsets: Array, center_y: Array, center_x: Array, radii: Array, weights: Array
) -> Array:
    """Return (objects, p, q) in the coordinates of the unit disk. Empty `weights` mean weights of 1."""
    moments = np.zeros((len(radii), _ORDER_COUNT, _ORDER_COUNT))
    run_moments = np.empty(_ORDER_COUNT)
    index = 0
    for k in range(len(radii)):
        scale = 1 / radii[k]
        for run in range(run_offsets[k], run_offsets[k + 1]):
            for p in range(_ORDER_COUNT):
                run_moments[p] = 0
            for column in range(runs[run, 2], runs[run, 3]):
                x = (column - center_x[k]) * scale
                term = weights[index] if len(weights) else 1.0
                index += 1
                for p in range(_ORDER_COUNT):
                    run_moments[p] += term
                    term *= x
            y = (runs[run, 1] - center_y[k]) * scale
            y_power = 1.0
            for q in range(_ORDER_COUNT):
                for p in range(_ORDER_COUNT - q):
                    moments[k, p, q] += run_moments[p] * y_power
                y_power *= y
    return moments
