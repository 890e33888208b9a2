"""Bright structures inside parent objects, such as nucleoli or mitochondria, by a threshold on local contrast."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wellscope.core.arrays import Array, Spacing, group_indices_by_code
from wellscope.imaging.filters import blur, build_disk_kernel, estimate_background, estimate_noise_std, sample_pixels
from wellscope.imaging.labels import label_components
from wellscope.imaging.thresholds import compute_otsu_threshold

_SMOOTHING_SIGMA_PX = 0.7
_MIN_HEIGHT_IN_NOISE_STD = 2.0
"""Of a single pixel. After smoothing this is about five standard deviations."""
_BASELINE_PERCENTILE = 40
"""A parent's diffuse stain, provided that the structures cover less than 60% of it."""
_BACKGROUND_PERCENTILE = 1
_PEAK_RADIUS_PX = 3
_MIN_CONTRAST = 0.15
"""Below this, a parent's own texture would be segmented."""
_MAX_HAZE_IN_PARENT_MEANS = 1.5
"""Anything brighter than this is a structure however wide it is, such as a clump of mitochondria."""
_CANDIDATE_WIDTHS_PX = (7, 9, 13, 17, 25, 33, 49, 65)
_MAX_EXACT_OPENING_WIDTH_PX = 33
_MAX_RESIDUAL_EDGE_FRACTION = 0.2
_MIN_EDGE_IN_NOISE_STD = 6.0
"""Of the Sobel gradient of the smoothed image, in which noise has a standard deviation of about 1.7."""
_PARENT_MARGIN_PX = 3


@dataclass(frozen=True)
class LocalContrast:
    """Arrays of the image's shape (Z, Y, X)."""

    contrast: Array
    """The height above the local baseline, divided by the parent's mean intensity above the background."""
    is_candidate: Array
    """Inside a parent, clear of the noise, and at least half as high as the nearby peak."""


def measure_local_contrast(image: Array, parent_labels: Array, max_width: float, spacing: Spacing) -> LocalContrast:
    """Return how far each voxel of the (Z, Y, X) `image` stands out within its parent.

    Dim structures wider than `max_width` pixels count as baseline.
    The contrast does not change with the camera's gain
    or offset, so one threshold serves wells that are stained differently. `spacing` is the voxel size.
    """
    z_sigma = _SMOOTHING_SIGMA_PX * spacing[2] / spacing[0]
    smoothed = blur(image, (z_sigma, _SMOOTHING_SIGMA_PX, _SMOOTHING_SIGMA_PX))
    noise_std = estimate_noise_std(image)
    background_level = float(np.percentile(sample_pixels(smoothed), _BACKGROUND_PERCENTILE))

    baselines = np.zeros(parent_labels.max() + 1, np.float32)
    means = np.ones_like(baselines)
    is_inside = parent_labels > 0
    labels = parent_labels[is_inside]
    values = smoothed[is_inside]
    for indices in group_indices_by_code(labels):
        baselines[labels[indices[0]]] = np.percentile(values[indices], _BASELINE_PERCENTILE)
        means[labels[indices[0]]] = values[indices].mean() - background_level

    local_baseline = np.stack([_open_plane(plane, max_width) for plane in smoothed])
    scales = np.maximum(means, max(noise_std, float(np.finfo(np.float32).eps)))
    max_baselines = baselines + _MAX_HAZE_IN_PARENT_MEANS * scales
    height = smoothed - np.clip(local_baseline, baselines[parent_labels], max_baselines[parent_labels])
    height[~is_inside] = 0
    peaks = np.stack([cv2.dilate(plane, build_disk_kernel(_PEAK_RADIUS_PX)) for plane in height])
    peaks[1:] = np.maximum(peaks[1:], peaks[:-1])
    peaks[:-1] = np.maximum(peaks[:-1], peaks[1:])
    is_candidate = (height > _MIN_HEIGHT_IN_NOISE_STD * noise_std) & (2 * height >= peaks)
    return LocalContrast(height / scales[parent_labels], is_candidate)


def estimate_max_width(planes: Sequence[Array], parent_planes: Sequence[Array], limit: float) -> float:
    """Return the width in pixels, at most `limit`, below which the bright structures in the (Y, X) `planes` lie.

    It is the narrowest opening that removes most of the edges inside the label images `parent_planes`. A haze, such
    as over the nucleus, is wide but has few edges, so it does not count.
    """
    widths = [width for width in _CANDIDATE_WIDTHS_PX if width < limit]
    total_energy = 0.0
    residual_energies = np.zeros(len(widths))
    for plane, parent_labels in zip(planes, parent_planes, strict=True):
        is_interior = cv2.erode((parent_labels > 0).view(np.uint8), build_disk_kernel(_PARENT_MARGIN_PX)) > 0
        smoothed = blur(plane, _SMOOTHING_SIGMA_PX)
        gradient = _compute_gradient(smoothed)
        is_edge = is_interior & (gradient > _MIN_EDGE_IN_NOISE_STD * estimate_noise_std(plane))
        total_energy += float(np.sum(gradient[is_edge] ** 2, dtype=float))
        for index, width in enumerate(widths):
            residual_energies[index] += np.sum(
                _compute_gradient(_open_plane(smoothed, width))[is_edge] ** 2, dtype=float
            )
    is_sufficient = residual_energies < _MAX_RESIDUAL_EDGE_FRACTION * total_energy
    return float(widths[is_sufficient.argmax()]) if is_sufficient.any() else limit


def _open_plane(plane: Array, width: float) -> Array:
    if width > _MAX_EXACT_OPENING_WIDTH_PX:
        return estimate_background(plane, width)
    return np.asarray(cv2.morphologyEx(plane, cv2.MORPH_OPEN, build_disk_kernel(width / 2)))


def _compute_gradient(plane: Array) -> Array:
    return np.asarray(cv2.magnitude(cv2.Sobel(plane, cv2.CV_32F, 1, 0), cv2.Sobel(plane, cv2.CV_32F, 0, 1)))


def estimate_contrast_threshold(samples: Sequence[LocalContrast]) -> float:
    """Return the contrast that separates structures from texture: Otsu's threshold on the pooled `samples`.

    The square root keeps a few very bright structures from lifting the threshold above the dim ones.
    """
    values = np.concatenate([[], *(sample.contrast[sample.contrast > 0] for sample in samples)])
    if len(np.unique(values)) < 2:
        return _MIN_CONTRAST
    return max(_MIN_CONTRAST, float(compute_otsu_threshold(np.sqrt(values))) ** 2)


def label_within_parents(mask: Array, parent_labels: Array) -> Array:
    """Return the connected components of `mask` inside `parent_labels`, cut where two parents meet.

    >>> label_within_parents(np.ones((1, 1, 5), bool), np.array([[[0, 4, 4, 9, 9]]])).ravel().tolist()
    [0, 1, 1, 2, 2]
    """
    is_foreground = mask & (parent_labels > 0)
    components = label_components(is_foreground)
    pairs = components[is_foreground].astype(np.int64) << 32 | parent_labels[is_foreground]
    label_image = np.zeros(mask.shape, np.int32)
    label_image[is_foreground] = np.unique(pairs, return_inverse=True)[1] + 1
    return label_image
