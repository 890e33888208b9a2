"""Secondary objects: a cell for each nucleus, with the same label."""

from collections.abc import Sequence

import numpy as np

from wellscope.core.arrays import Array, Spacing, to_spacing
from wellscope.errors import InputError
from wellscope.imaging.filters import blur, estimate_noise_std, sample_pixels, to_stack
from wellscope.imaging.labels import fill_holes, validate_image, validate_label_image
from wellscope.imaging.thresholds import compute_otsu_threshold
from wellscope.imaging.watershed import compute_plane_distance, run_watershed

_MAX_DISTANCE_DIAMETERS = 6
"""The maximum distance of a cell's pixel from the nearest nucleus, in nuclear diameters."""
_MIN_RING_WIDTH_PX = 3.0
_DIAMETER_TO_RING_WIDTH_RATIO = 4
_STAINED_RING_FRACTION = 0.7
"""Where the stain shows the cells, only this fraction of the ring width is included unconditionally."""
_DIAMETER_TO_SIGMA_RATIO = 20

# Levels and weights on the scale of `_compute_log_intensity`.
_LOG_NOISE_LEVEL = float(np.log1p(1.5))
"""The level of 1.5 noise standard deviations above the background."""
_LOG_CLIP_MARGIN = 0.5
"""Intensities are clipped this far above the perinuclear level."""
_LOG_THRESHOLD_MARGIN = 0.9
"""The threshold is at least this far below the perinuclear level."""
_DISTANCE_WEIGHT = 1.5
"""The watershed height added for each nuclear diameter of distance."""
_MEMBRANE_WEIGHT = 3

# Limits on the perinuclear contrast of a cytoplasm stain.
_MIN_CONTRAST_NOISE_STDS = 1.5
_MIN_NUCLEAR_CONTRAST_FRACTION = 0.08


def influence_zones(nuclei: Array, spacing: Sequence[float] | None = None) -> Array:
    """Assign each pixel to its nearest nucleus (Kriston-Vizi et al. 2010).

    Parameters
    ----------
    nuclei
        A (Y, X) or (Z, Y, X) label image.
    spacing
        The (Z, Y, X) voxel size of a stack, in any one unit. The default is isotropic.

    Returns
    -------
    An int32 label image with no background, unless there are no nuclei.

    Examples
    --------
    >>> influence_zones(np.array([[1, 0, 0, 0, 0, 2]])).tolist()
    [[1, 1, 1, 2, 2, 2]]
    """
    return run_watershed(compute_distance_to_labels(nuclei, to_spacing(spacing)), nuclei, np.ones(nuclei.shape, bool))


def cells(
    nuclei: Array,
    stains: Sequence[Array] = (),
    *,
    membrane: Array | None = None,
    diameter: float | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Segment whole cells by a watershed from their nuclei.

    Parameters
    ----------
    nuclei
        A (Y, X) or (Z, Y, X) label image, or a boolean mask.
    stains
        Images of cytoplasm stains, of the same shape. Cells fill their foreground and meet at their minima. Several
        are multiplied, as in Caie et al. (2010).
    membrane
        An image of a membrane stain, of the same shape. Cells meet at its maxima.
    diameter
        The diameter of a typical nucleus, in pixels. By default it is measured from `nuclei`.
    spacing
        The (Z, Y, X) voxel size of a stack, in any one unit. The default is isotropic.

    Returns
    -------
    An int32 label image. Each cell has the label of its nucleus, and contains it and a ring around it. Without `stains`
    and `membrane` it contains nothing else.

    Examples
    --------
    >>> cells(np.array([[0, 0, 0, 0, 7, 0, 0, 0, 0]])).tolist()
    [[0, 7, 7, 7, 7, 7, 7, 7, 0]]
    """
    nuclei = validate_label_image(nuclei, "nuclei")
    if isinstance(stains, np.ndarray) and stains.shape == nuclei.shape:
        stains = [stains]
    stains = [_validate_stain(stain, f"stains[{index}]", nuclei.shape) for index, stain in enumerate(stains)]
    if membrane is not None:
        membrane = _validate_stain(membrane, "membrane", nuclei.shape)
    if not nuclei.any():
        return nuclei
    voxel_size = to_spacing(spacing)
    if diameter is None:
        section_areas = [np.unique(plane[plane > 0], return_counts=True)[1] for plane in to_stack(nuclei)]
        diameter = 2 * float(np.sqrt(np.median(np.concatenate(section_areas)) / np.pi))
    distance = compute_distance_to_labels(nuclei, voxel_size)
    return propagate_labels(nuclei, distance, stains, membrane, diameter, voxel_size)


def _validate_stain(stain: Array, name: str, expected_shape: tuple[int, ...]) -> Array:
    stain = validate_image(stain, name)
    if stain.shape != expected_shape:
        raise InputError(f"{name} has shape {stain.shape}. Pass an image with the shape of nuclei, {expected_shape}.")
    return stain


def compute_ring_width(diameter: float) -> float:
    """Return the width of the perinuclear ring for nuclei of `diameter`, both in pixels.

    >>> compute_ring_width(20), compute_ring_width(8)
    (5.0, 3.0)
    """
    return max(_MIN_RING_WIDTH_PX, diameter / _DIAMETER_TO_RING_WIDTH_RATIO)


def compute_distance_to_labels(label_image: Array, spacing: Spacing) -> Array:
    """Return each voxel's distance to the nearest object of `label_image`, in units of the X `spacing`.

    A single plane is treated as isotropic. Without objects, each distance is the length of the longest axis.
    """
    if len(to_stack(label_image)) == 1 or not label_image.any():
        return compute_plane_distance(label_image == 0)
    from scipy import ndimage

    return np.asarray(ndimage.distance_transform_edt(label_image == 0, np.divide(spacing, spacing[2])), np.float32)


def propagate_labels(
    nuclei: Array, distance: Array, stains: Sequence[Array], membrane: Array | None, diameter: float, spacing: Spacing
) -> Array:
    """Return the label image of `cells` for validated arguments.

    `distance` is the result of `compute_distance_to_labels` for `nuclei`, and `diameter` is in pixels.
    """
    ring_width = compute_ring_width(diameter)
    ring_mask = distance <= ring_width
    if not stains and membrane is None:
        return run_watershed(distance, nuclei, ring_mask)

    sigma = max(1.0, diameter / _DIAMETER_TO_SIGMA_RATIO)
    sigmas = (spacing[2] / spacing[0] * sigma, sigma, sigma)[-nuclei.ndim :]
    log_intensity = _compute_log_intensity(stains or [np.asarray(membrane)], sigmas)
    samples = sample_pixels(log_intensity)
    ring_samples = samples[sample_pixels(ring_mask & (nuclei == 0))]
    ring_level = float(np.median(ring_samples)) if len(ring_samples) else _LOG_NOISE_LEVEL
    clip_level = ring_level + _LOG_CLIP_MARGIN
    # In a confluent field Otsu's threshold falls within the cytoplasm, so it is limited to below the ring level.
    threshold = min(compute_otsu_threshold(np.minimum(samples, clip_level)), ring_level - _LOG_THRESHOLD_MARGIN)
    threshold = max(_LOG_NOISE_LEVEL, threshold)

    max_distance = _MAX_DISTANCE_DIAMETERS * diameter
    height = distance * np.float32(_DISTANCE_WEIGHT / diameter)
    if stains:
        height -= np.minimum(log_intensity, np.float32(clip_level))
        if membrane is not None:
            height += _MEMBRANE_WEIGHT * _compute_log_intensity([membrane], sigmas)
        foreground = fill_holes(log_intensity > threshold, max_area=diameter**2 / 4)
    else:
        height += _MEMBRANE_WEIGHT * log_intensity
        membrane_threshold = max(_LOG_NOISE_LEVEL, compute_otsu_threshold(samples))
        foreground = fill_holes(log_intensity > membrane_threshold, max_area=max_distance**2)
    if ring_level > threshold:
        ring_mask = distance <= ring_width * _STAINED_RING_FRACTION
    return run_watershed(height, nuclei, (foreground & (distance <= max_distance)) | ring_mask)


def _compute_log_intensity(stains: Sequence[Array], sigmas: tuple[float, ...]) -> Array:
    """Return the mean over the smoothed `stains` of `log1p((intensity - background) / noise)`."""
    total = np.zeros(stains[0].shape, np.float32)
    for stain in stains:
        smoothed = blur(stain, sigmas)
        background_level, peak_level = np.percentile(sample_pixels(smoothed), [2, 99])
        # The noise is taken as at least 1% of the intensity range.
        noise_std = max(estimate_noise_std(stain), (peak_level - background_level) / 100) or 1.0
        smoothed -= np.float32(background_level)
        total += np.log1p(np.maximum(smoothed, 0, out=smoothed) * np.float32(1 / noise_std))
    return total / np.float32(len(stains))


def is_cytoplasm_stain(stain: Array, nuclei: Array, distance: Array, diameter: float) -> bool:
    """Return whether `stain` is significantly brighter around the `nuclei` than in the pixels farthest from them.

    `distance` is the result of `compute_distance_to_labels`, and `diameter` is that of a nucleus in pixels. The result
    is false if there are no perinuclear pixels.
    """
    ring_width = compute_ring_width(diameter)
    is_perinuclear = (distance > 0.5 * ring_width) & (distance <= 1.5 * ring_width)
    if not is_perinuclear.any():
        return False
    smoothed = blur(stain, (0, 2, 2)[-stain.ndim :])
    distant_values = smoothed[distance >= np.percentile(sample_pixels(distance), 90)]
    perinuclear_contrast = np.median(smoothed[is_perinuclear]) - np.percentile(distant_values, 25)
    nuclear_contrast = np.median(smoothed[nuclei > 0]) - np.median(distant_values)
    min_contrast = max(
        _MIN_CONTRAST_NOISE_STDS * estimate_noise_std(stain), _MIN_NUCLEAR_CONTRAST_FRACTION * nuclear_contrast
    )
    return bool(perinuclear_contrast > min_contrast)
