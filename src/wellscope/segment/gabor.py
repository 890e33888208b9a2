"""Segmentation of colonies in transmitted light by their Gabor texture (Han et al. 2010)."""

from dataclasses import dataclass

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import InputError
from wellscope.imaging.filters import blur, build_disk_kernel, rescale, resize_labels, sample_pixels, to_float32
from wellscope.imaging.gabor_bank import SCALE_COUNT, compute_gabor_energy
from wellscope.imaging.labels import (
    count_label_voxels,
    fill_holes,
    filter_and_relabel,
    find_border_labels,
    label_components,
    remove_labels,
    validate_image,
)
from wellscope.imaging.watershed import compute_plane_distance, split_clumps

# Texture classification.
_ILLUMINATION_SIGMA_PX = 16
_MIN_RELATIVE_ILLUMINATION = 0.3
_ENERGY_SIGMA_PX = 1.5
_MIN_FEATURE_SCALE_FRACTION = 0.05
"""A feature is scaled by its median, but by at least this fraction of its maximum."""
_INITIAL_CENTROID_PERCENTILES = (1, 99.5)
_KMEANS_ITERATIONS = 30
_FOREGROUND_CENTROID_WEIGHT = 0.55
"""The decision boundary lies this fraction of the way from the background to the foreground centroid."""
_BACKGROUND_PERCENTILE = 35
_MIN_CONTRAST_RATIO = 2.0
"""Below this ratio of colony to gel response, the image has no colonies."""
_SUFFICIENT_CONTRAST_RATIO = 3.0
"""Below this ratio, the classification is repeated at half the resolution."""
_MIN_DOWNSCALING_SIZE_PX = 400

# Post-processing.
_RESPONSE_OVERSHOOT_PX = 2.2
"""The filter response extends this far beyond the outline of a colony."""
_SADDLE_RATIO = 0.55
_TYPICAL_TO_MIN_DIAMETER_RATIO = 3
_WELL_EDGE_HALF_WIDTH_PX = 12
_MAX_ATTACHED_HOLE_DIVISOR = 20
"""Holes in a well edge are attached colonies if their area is at most the image area over this."""
_CORNER_DIVISOR = 5
"""A corner region extends to a Manhattan distance of the shorter image axis over this."""


@dataclass(frozen=True)
class _WellEdgeLimits:
    max_area_ratio: float
    """Area over the squared diagonal of the bounding box."""
    min_length_fraction: float
    """That diagonal over the shorter image axis."""


_BORDER_EDGE_LIMITS = _WellEdgeLimits(max_area_ratio=0.22, min_length_fraction=0.1)
_INTERIOR_EDGE_LIMITS = _WellEdgeLimits(max_area_ratio=0.1, min_length_fraction=0.9)


@dataclass(frozen=True)
class _TextureClassification:
    mask: Array
    contrast_ratio: float
    """The response of the foreground over that of the background, at the second finest scale."""


def colonies(image: Array, *, smallest: float = 12) -> Array:
    """Segment bright or dark colonies in a phase contrast or brightfield image, excluding the well edge.

    If the finest filter scales contain only noise, the resolution is halved until they contain texture.

    Parameters
    ----------
    image
        A (Y, X) array of intensities.
    smallest
        The minimum equivalent diameter of a colony, in pixels.

    Returns
    -------
    An int32 label image of the shape of `image`, with sequential labels from 1.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, x = np.indices((200, 200))
    >>> image = rng.normal(1000, np.where(np.hypot(y - 100, x - 100) < 30, 100, 5))
    >>> int(colonies(image).max())
    1
    """
    image = validate_image(image, "image")
    if image.ndim != 2:
        raise InputError(f"image must be one (Y, X) plane; got shape {image.shape}. Project the stack first.")
    mask = _apply_morphology(_detect_texture(to_float32(image)), cv2.MORPH_CLOSE, radius=2)
    mask = compute_plane_distance(fill_holes(_remove_well_edges(mask))) > _RESPONSE_OVERSHOOT_PX
    mask = _apply_morphology(mask, cv2.MORPH_OPEN, radius=1)  # Removes fibers.
    labels = split_clumps(mask, _TYPICAL_TO_MIN_DIAMETER_RATIO * smallest, saddle_ratio=_SADDLE_RATIO)
    labels = _remove_corner_objects(resize_labels(labels, image.shape))
    return filter_and_relabel(labels, count_label_voxels(labels) >= np.pi * smallest**2 / 4)


def _apply_morphology(mask: Array, operation: int, radius: float) -> Array:
    return cv2.morphologyEx(mask.view(np.uint8), operation, build_disk_kernel(radius)).view(bool)


def _detect_texture(plane: Array) -> Array:
    """Return the mask of textured pixels, at the highest resolution that has sufficient contrast."""
    result = _classify_texture(plane)
    while result.contrast_ratio < _SUFFICIENT_CONTRAST_RATIO and min(plane.shape) >= _MIN_DOWNSCALING_SIZE_PX:
        plane = rescale(plane, 0.5)
        result = _classify_texture(plane)
    return result.mask if result.contrast_ratio >= _MIN_CONTRAST_RATIO else np.zeros_like(result.mask)


def _compute_texture_features(plane: Array) -> Array:
    """Return the (scales, Y, X) square roots of the smoothed Gabor responses."""
    illumination = blur(plane, _ILLUMINATION_SIGMA_PX)
    relative_illumination = illumination / (np.abs(illumination).max() or 1)
    # Shot noise grows with the square root of the intensity, so this makes it uniform under vignetting.
    noise_scale = np.sqrt(np.maximum(relative_illumination, _MIN_RELATIVE_ILLUMINATION))
    responses = [blur(response / noise_scale, _ENERGY_SIGMA_PX) for response in compute_gabor_energy(plane)]
    return np.asarray(np.sqrt(np.stack(responses)))


def _classify_texture(plane: Array) -> _TextureClassification:
    """Classify pixels by weighted 2-means on their texture features, initialized at the extremes."""
    features = _compute_texture_features(plane)
    samples = np.column_stack([sample_pixels(feature) for feature in features])
    feature_scales = np.maximum(np.median(samples, axis=0), _MIN_FEATURE_SCALE_FRACTION * samples.max(axis=0) + 1e-12)
    # Coarse responses extend far beyond the outline of a colony, so they have lower weights.
    weights = 2.0 ** -(np.arange(SCALE_COUNT) ** 2) / feature_scales**2
    background, foreground = np.percentile(samples, _INITIAL_CENTROID_PERCENTILES, axis=0)
    for _ in range(_KMEANS_ITERATIONS):
        normal = weights * (foreground - background)
        is_foreground = samples @ normal > normal @ (foreground + background) / 2
        if is_foreground.all() or not is_foreground.any():
            return _TextureClassification(np.zeros(plane.shape, bool), 0.0)
        background = samples[~is_foreground].mean(axis=0)
        foreground = samples[is_foreground].mean(axis=0)
    normal = (weights * (foreground - background)).astype(np.float32)
    boundary_point = _FOREGROUND_CENTROID_WEIGHT * foreground + (1 - _FOREGROUND_CENTROID_WEIGHT) * background
    mask = np.tensordot(normal, features, 1) > normal @ boundary_point
    background_response = max(np.percentile(samples[:, 1], _BACKGROUND_PERCENTILE), 1e-12)
    return _TextureClassification(mask, float((foreground[1] / background_response) ** 2))


def _remove_well_edges(mask: Array) -> Array:
    """Remove the long, thin components of `mask`, except for colonies that are attached to them."""
    edge_mask = _detect_well_edges(mask)
    if not edge_mask.any():
        return mask
    filled = np.pad(fill_holes(edge_mask, mask.size / _MAX_ATTACHED_HOLE_DIVISOR), 1)
    # A morphological opening, by two distance transforms.
    outside_core = compute_plane_distance(filled) <= _WELL_EDGE_HALF_WIDTH_PX
    opened = compute_plane_distance(outside_core) <= _WELL_EDGE_HALF_WIDTH_PX
    attached_labels = label_components(opened[1:-1, 1:-1])
    attached_labels = remove_labels(attached_labels, find_border_labels(attached_labels))
    return np.asarray((mask & ~edge_mask) | (attached_labels > 0))


def _detect_well_edges(mask: Array) -> Array:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    left, top, width, height, area = statistics.T
    diagonal = np.hypot(width, height)

    def is_within(limits: _WellEdgeLimits) -> Array:
        is_thin = area < limits.max_area_ratio * diagonal**2
        return np.asarray(is_thin & (diagonal > limits.min_length_fraction * min(mask.shape)))

    touches_border = (left == 0) | (top == 0) | (left + width == mask.shape[1]) | (top + height == mask.shape[0])
    is_edge = np.where(touches_border, is_within(_BORDER_EDGE_LIMITS), is_within(_INTERIOR_EDGE_LIMITS))
    return np.asarray(is_edge.take(np.asarray(labels, np.int32)) & mask)


def _remove_corner_objects(labels: Array) -> Array:
    """Remove the border objects near an image corner, which are fragments of the edge of a round well."""
    y_distances, x_distances = (np.minimum(np.arange(length), np.arange(length)[::-1]) for length in labels.shape)
    is_corner = np.add.outer(y_distances, x_distances) < min(labels.shape) / _CORNER_DIVISOR
    return remove_labels(labels, np.intersect1d(find_border_labels(labels), labels[is_corner]))
