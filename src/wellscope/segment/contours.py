"""Organoids in a stack: contours from the best-focus projection, and Z ranges from its plane indices."""

from typing import NamedTuple

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import (
    blur,
    build_disk_kernel,
    estimate_background,
    estimate_noise_std,
    rescale,
    resize_labels,
    sample_pixels,
)
from wellscope.imaging.labels import estimate_typical_diameter, fill_holes
from wellscope.imaging.thresholds import compute_max_correlation_threshold
from wellscope.imaging.watershed import split_clumps

_MAX_SCALED_DIAMETER_PX = 64
"""Images of larger organoids are downscaled to this diameter."""
_DIAMETER_TO_CLOSING_RADIUS_RATIO = 12
_DIAMETER_TO_SMOOTHING_RADIUS_RATIO = 16
_BACKGROUND_WIDTH_DIAMETERS = 5
_BACKGROUND_PERCENTILE = 20
_MIN_THRESHOLD_NOISE_STDS = 2
_MAX_HOLE_WIDTH_DIAMETERS = 3
_INITIAL_DIAMETERS_PER_AXIS = 5
"""Size estimation starts from the shorter image axis over this."""
_SIZE_ITERATIONS = 3
_MIN_DIAMETER_PX = 8.0
_MARGIN_PLANES = 2


class PlaneRange(NamedTuple):
    """An inclusive range of Z indices."""

    first_index: int
    last_index: int


def organoid_contours(plane: Array, diameter: float) -> Array:
    """Segment fluorescent organoids: smooth with a disk, threshold, fill holes and split clumps.

    Parameters
    ----------
    plane
        A (Y, X) image, usually a projection of a stack.
    diameter
        The diameter of a typical organoid, in pixels.

    Returns
    -------
    An int32 label image in which each organoid includes its lumen. It is all 0 for pure noise.

    Examples
    --------
    >>> y, x = np.indices((128, 128))
    >>> shell = 1000 * (abs(np.hypot(y - 64, x - 64) - 20) < 4)
    >>> int(organoid_contours(shell, diameter=48)[64, 64])
    1
    """
    scale_factor = min(1.0, _MAX_SCALED_DIAMETER_PX / diameter)
    downscaled = rescale(blur(plane, 1.0), scale_factor)
    scaled_diameter = diameter * scale_factor
    # Closing connects the cells of a shell without the dilation that a wider smoothing kernel would cause.
    closing_kernel = build_disk_kernel(max(1, scaled_diameter / _DIAMETER_TO_CLOSING_RADIUS_RATIO))
    closed = cv2.morphologyEx(downscaled, cv2.MORPH_CLOSE, closing_kernel)
    footprint = build_disk_kernel(max(1, scaled_diameter / _DIAMETER_TO_SMOOTHING_RADIUS_RATIO)).astype(np.float32)
    smoothed = cv2.filter2D(closed, -1, footprint / footprint.sum())
    smoothed -= estimate_background(smoothed, _BACKGROUND_WIDTH_DIAMETERS * scaled_diameter)
    values = np.maximum(sample_pixels(smoothed), 0)
    threshold = max(
        compute_max_correlation_threshold(np.sqrt(values)) ** 2,
        float(np.percentile(values, _BACKGROUND_PERCENTILE)) + _MIN_THRESHOLD_NOISE_STDS * estimate_noise_std(plane),
    )
    mask = fill_holes(smoothed > threshold, max_area=(_MAX_HOLE_WIDTH_DIAMETERS * scaled_diameter) ** 2)
    return resize_labels(split_clumps(mask, scaled_diameter), plane.shape)


def estimate_organoid_diameter(plane: Array) -> float | None:
    """Return the diameter of a typical organoid of the (Y, X) `plane` in pixels (at least 8), or None without any."""
    diameter = float(min(plane.shape) / _INITIAL_DIAMETERS_PER_AXIS)
    for _ in range(_SIZE_ITERATIONS):
        estimate = estimate_typical_diameter(organoid_contours(plane, diameter))
        if estimate is None:
            return None
        diameter = max(estimate, _MIN_DIAMETER_PX)
    return diameter


def find_plane_range(plane_indices: Array, depth: int) -> PlaneRange:
    """Return the Z range of an organoid within `depth` planes, from the best-focus `plane_indices` of its pixels.

    The range spans the planes that hold at least 1 / `depth` of the pixels, and two more planes on each side.

    >>> find_plane_range(np.array([1, 1, 4, 4]), depth=10)
    PlaneRange(first_index=0, last_index=6)
    """
    frequent_planes = np.flatnonzero(np.bincount(plane_indices, minlength=depth) * depth >= len(plane_indices))
    return PlaneRange(
        first_index=max(0, int(frequent_planes[0]) - _MARGIN_PLANES),
        last_index=min(depth - 1, int(frequent_planes[-1]) + _MARGIN_PLANES),
    )
