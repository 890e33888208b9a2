"""Segmentation of nuclei by a global threshold and a watershed, in a plane or a stack."""

import numpy as np

from wellscope.core.arrays import UNIT_SPACING, Array, Spacing
from wellscope.imaging.filters import blur, estimate_background, estimate_noise_std, sample_pixels, to_stack
from wellscope.imaging.labels import count_label_voxels, estimate_typical_diameter, fill_holes, filter_and_relabel
from wellscope.imaging.thresholds import compute_otsu_threshold
from wellscope.imaging.watershed import compute_plane_distance, split_clumps

_DIAMETER_TO_SIGMA_RATIO = 20
_BACKGROUND_WIDTH_DIAMETERS = 6
_MIN_THRESHOLD_FRACTION = 0.42
"""The threshold is at least this fraction of the way from the median background to the median foreground."""
_MIN_THRESHOLD_NOISE_STDS = 2
_INITIAL_DIAMETERS_PER_AXIS = 12
"""Size estimation starts from the shorter image axis over this."""
_SIZE_ITERATIONS = 3
_MIN_INSCRIBED_RADIUS_PX = 2
"""If no object contains a disk of this radius, the foreground is noise."""
_MIN_SIZE_DIVISOR = 12
"""Objects below the squared diameter over this are removed; in 3D, also those below the typical volume over this."""


def detect_foreground(image: Array, diameter: float, spacing: Spacing = UNIT_SPACING) -> Array:
    """Return the mask of bright objects of about `diameter` pixels on a non-uniform background.

    `image` is (Y, X) or (Z, Y, X) with the voxel size `spacing`. The mask of pure noise is empty.
    """
    sigma = max(1.0, diameter / _DIAMETER_TO_SIGMA_RATIO)
    smoothed = blur(to_stack(image), (sigma * spacing[2] / spacing[0], sigma, sigma))
    smoothed -= estimate_background(smoothed.min(axis=0), _BACKGROUND_WIDTH_DIAMETERS * diameter)
    values = sample_pixels(smoothed)
    # The square root prevents a few bright objects from raising the threshold above the dim ones.
    threshold = compute_otsu_threshold(np.sqrt(np.maximum(values, 0))) ** 2
    is_foreground = values > threshold
    if is_foreground.any():
        background_level = float(np.median(values[~is_foreground]))
        foreground_level = float(np.median(values[is_foreground]))
        threshold = max(
            threshold,
            background_level + _MIN_THRESHOLD_FRACTION * (foreground_level - background_level),
            background_level + _MIN_THRESHOLD_NOISE_STDS * estimate_noise_std(image),
        )
    return fill_holes(smoothed > threshold, max_area=diameter**2 / 2).reshape(image.shape)


def estimate_diameter_by_threshold(image: Array) -> float | None:
    """Return the typical object diameter in the maximum projection of `image`, in pixels, or None without objects."""
    plane = to_stack(image).max(axis=0)
    diameter = float(min(plane.shape) / _INITIAL_DIAMETERS_PER_AXIS)
    for _ in range(_SIZE_ITERATIONS):
        labels = split_clumps(detect_foreground(plane, diameter), diameter)
        estimate = estimate_typical_diameter(labels)
        if estimate is None or compute_plane_distance(labels > 0).max() < _MIN_INSCRIBED_RADIUS_PX:
            return None
        diameter = estimate
    return diameter


def threshold_nuclei(image: Array, diameter: float, spacing: Spacing = UNIT_SPACING) -> Array:
    """Return the int32 label image of the nuclei of about `diameter` pixels, without small fragments.

    `image` is (Y, X) or (Z, Y, X) with the voxel size `spacing`.
    """
    mask = detect_foreground(image, diameter, spacing)
    labels = split_clumps(mask, diameter, planes_per_pixel=spacing[2] / spacing[0])
    voxel_counts = count_label_voxels(labels)
    min_voxel_count = diameter**2 / _MIN_SIZE_DIVISOR
    volumes = voxel_counts[1:]
    if image.ndim == 3 and len(volumes):
        typical_volume = float(np.quantile(volumes, 0.5, weights=volumes, method="inverted_cdf"))
        min_voxel_count = max(min_voxel_count, typical_volume / _MIN_SIZE_DIVISOR)
    return filter_and_relabel(labels, voxel_counts >= min_voxel_count)
