"""Segmentation of small bright spots on a bright or non-uniform background, in 2D and 3D."""

from collections.abc import Sequence

import cv2
import numpy as np

from wellscope.core.arrays import UNIT_SPACING, Array, to_spacing
from wellscope.errors import SettingsError
from wellscope.imaging.filters import blur, build_disk_kernel, to_stack
from wellscope.imaging.labels import count_label_voxels, filter_and_relabel, label_components, validate_image
from wellscope.imaging.watershed import run_watershed
from wellscope.segment.spot_centers import compute_spot_sigmas, detect_spot_centers

_CANDIDATE_DIAMETERS_PX = (3.0, 4.5, 7.0, 10.0, 15.0)
_DEFAULT_DIAMETER_PX = 4.5
_SIZE_ESTIMATION_THRESHOLD = 5.0
"""The detection threshold for the spots that determine the diameter, in standard deviations."""
_MIN_DIAMETER_PX = 1
_MAX_DIAMETER_PX = 200
_MIN_OUTLINE_SIGMA_PX = 0.6
_DIAMETER_TO_OUTLINE_SIGMA_RATIO = 8
_BACKGROUND_RADIUS_DIAMETERS = 1.3
_SUPPORT_LEVEL = 0.1
"""A spot lies where a Gaussian around its center, with a sigma of one radius, exceeds this fraction of its peak."""


def spots(
    image: Array, *, diameter: float | None = None, threshold: float = 4.0, spacing: Sequence[float] | None = None
) -> Array:
    """Segment small bright spots, each to half its maximum above the local background.

    The intensity of a spot is concave in all directions within the plane, unlike that of an edge or a fiber.

    Parameters
    ----------
    image
        A (Y, X) or (Z, Y, X) array of intensities.
    diameter
        The diameter of a typical spot, from 1 to 200 pixels. It is estimated by default.
    threshold
        The minimum curvature, in standard deviations of the noise and texture at the same local intensity.
    spacing
        The (Z, Y, X) voxel size of a stack, in any one unit. The default is isotropic.

    Returns
    -------
    An int32 label image of the shape of `image`, with sequential labels from 1.

    Examples
    --------
    >>> y, x = np.indices((64, 64))
    >>> image = np.random.default_rng(0).poisson(100 + 400 * np.exp(-((y - 30) ** 2 + (x - 20) ** 2) / 6))
    >>> labels = spots(image, diameter=4)
    >>> int(labels.max()), int(labels[30, 20])
    (1, 1)
    """
    image = validate_image(image, "image")
    if diameter is not None and not _MIN_DIAMETER_PX <= diameter <= _MAX_DIAMETER_PX:
        raise SettingsError(
            f"diameter must be {_MIN_DIAMETER_PX} to {_MAX_DIAMETER_PX} pixels; got {diameter}. "
            "Omit it to have it estimated."
        )
    stack = to_stack(image)
    voxel_size = to_spacing(spacing)
    if diameter is None:
        diameter = estimate_spot_diameter([stack.max(axis=0)])
    centers = detect_spot_centers(stack, diameter, threshold, voxel_size)
    markers = label_components(centers.mask)

    opening_kernel = build_disk_kernel(_BACKGROUND_RADIUS_DIAMETERS * diameter + 1)
    background = np.stack([cv2.morphologyEx(plane, cv2.MORPH_OPEN, opening_kernel) for plane in centers.smoothed])
    outline_sigma = max(_MIN_OUTLINE_SIGMA_PX, diameter / _DIAMETER_TO_OUTLINE_SIGMA_RATIO)
    signal = blur(stack, compute_spot_sigmas(outline_sigma, voxel_size)) - background
    peak_signals = np.zeros(markers.max() + 1, np.float32)
    peak_signals[markers[centers.mask]] = signal[centers.mask]

    center_density = blur(centers.mask, compute_spot_sigmas(diameter / 2, voxel_size))
    support = center_density > _SUPPORT_LEVEL * np.min(center_density[centers.mask], initial=np.inf)
    height = -centers.smoothed
    basins = run_watershed(height, markers, support)
    labels = run_watershed(height, markers, (basins > 0) & (signal >= 0.5 * peak_signals.take(basins)))
    return filter_and_relabel(labels, count_label_voxels(labels) > 0).reshape(image.shape)


def estimate_spot_diameter(planes: Sequence[Array], max_diameter: float = np.inf) -> float:
    """Return the candidate diameter at which the most spots of `planes` have their peak scale-normalized curvature.

    Diameters are in pixels. Candidates above `max_diameter` are skipped, except the smallest. Without spots, the result
    is 4.5.
    """
    diameter_limit = max(max_diameter, _CANDIDATE_DIAMETERS_PX[0])
    diameters = [diameter for diameter in _CANDIDATE_DIAMETERS_PX if diameter <= diameter_limit]
    spot_counts = np.zeros(len(diameters))
    for plane in planes:
        detections = [
            detect_spot_centers(plane[None], diameter, _SIZE_ESTIMATION_THRESHOLD, UNIT_SPACING)
            for diameter in diameters
        ]
        responses = np.stack(
            [centers.curvature * diameter**2 for diameter, centers in zip(diameters, detections, strict=True)]
        )
        for index, centers in enumerate(detections):
            spot_counts[index] += (responses[:, centers.mask].argmax(axis=0) == index).sum()
    return diameters[int(spot_counts.argmax())] if spot_counts.any() else _DEFAULT_DIAMETER_PX
