"""Detection of spot centers as maxima of the smaller principal curvature, at one scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from wellscope.core.arrays import Array, Spacing
from wellscope.imaging.filters import blur, build_disk_kernel, estimate_noise_std, sample_pixels

_DIAMETER_TO_SIGMA_RATIO = 3
_AXIAL_ELONGATION = 2
"""The assumed Z to X ratio of a spot's size, where planes are farther apart than pixels."""
_MIN_SUPPRESSION_RADIUS_PX = 1.5
_MAX_GRADIENT_SIGMAS = 2.5
"""At a center, the gradient is below this many sigmas times the curvature."""
_LOCAL_MEAN_SIGMAS = 3
_NOISE_CURVATURE_FACTOR = 0.3
"""The minimum curvature scale is this times the noise standard deviation over sigma cubed."""
_MIN_CURVATURE_FRACTION = 1e-4
"""In a noise-free image, it is this fraction of the intensity range over sigma squared."""

# The model of curvature scale against intensity.
_INTENSITY_BIN_COUNT = 12
_SCALE_PERCENTILE = 30
_NORMAL_SCALE_QUANTILE = 0.385
"""The 30th percentile of the absolute value of a standard normal variable."""
_MAX_TEXTURE_CONTRAST = 0.06
"""The maximum variation of a cell's texture, as a fraction of its intensity. More is attributed to crowded spots."""
_MIN_SIGNAL_FRACTION = 0.15
"""Bins above this fraction of the highest bin's signal are foreground."""
_TEXTURE_SLOPE_TOLERANCE = 1.2


@dataclass(frozen=True)
class SpotCenters:
    """The (Z, Y, X) images that spot detection produces at one scale."""

    smoothed: Array
    mask: Array
    """True at the center voxel of each spot."""
    curvature: Array
    """The smaller principal curvature within the plane, which is positive at an intensity maximum."""


def compute_spot_sigmas(sigma: float, spacing: Spacing) -> tuple[float, float, float]:
    """Return the (Z, Y, X) Gaussian sigmas, in voxels of size `spacing`, for a lateral `sigma` in pixels."""
    z_sigma = _AXIAL_ELONGATION * sigma * spacing[2] / spacing[0] if spacing[0] > spacing[2] else sigma
    return z_sigma, sigma, sigma


def detect_spot_centers(stack: Array, diameter: float, threshold: float, spacing: Spacing) -> SpotCenters:
    """Detect spots of about `diameter` pixels in a (Z, Y, X) `stack` with the voxel size `spacing`.

    `threshold` is the minimum curvature, in standard deviations of the curvature at the same local intensity.
    """
    sigma = max(1.0, diameter / _DIAMETER_TO_SIGMA_RATIO)
    smoothed = blur(stack, compute_spot_sigmas(sigma, spacing))
    dxx = _apply_sobel(smoothed, 2, 0)
    dyy = _apply_sobel(smoothed, 0, 2)
    dxy = _apply_sobel(smoothed, 1, 1)
    mean_curvature = -(dxx + dyy) / 2
    curvature = mean_curvature - np.sqrt((dxx - dyy) ** 2 / 4 + dxy**2)
    is_center = _find_local_maxima(curvature, max(_MIN_SUPPRESSION_RADIUS_PX, sigma)) & (curvature > 0)
    # The curvature is also positive just inside the edge of a cell, but the gradient is large there.
    gradient = np.hypot(_apply_sobel(smoothed, 1, 0), _apply_sobel(smoothed, 0, 1))
    is_center &= gradient < _MAX_GRADIENT_SIGMAS * sigma * curvature

    local_mean = blur(smoothed, (0, _LOCAL_MEAN_SIGMAS * sigma, _LOCAL_MEAN_SIGMAS * sigma))
    bin_levels, bin_scales = _estimate_curvature_scales(
        sample_pixels(local_mean), sample_pixels(mean_curvature), _MAX_TEXTURE_CONTRAST / sigma**2
    )
    min_scale = max(
        _NOISE_CURVATURE_FACTOR * estimate_noise_std(stack) / sigma**3 / len(stack) ** 0.5,
        _MIN_CURVATURE_FRACTION * float(np.ptp(smoothed)) / sigma**2,
    )
    center_scales = np.maximum(np.interp(local_mean[is_center], bin_levels, bin_scales), min_scale)
    is_center[is_center] = curvature[is_center] > threshold * center_scales
    return SpotCenters(smoothed, is_center, curvature)


def _apply_sobel(stack: Array, x_order: int, y_order: int) -> Array:
    return np.stack([cv2.Sobel(plane, cv2.CV_32F, x_order, y_order) for plane in stack])


def _find_local_maxima(stack: Array, radius: float) -> Array:
    """Return the mask of the maxima within `radius` pixels and one plane."""
    footprint = build_disk_kernel(radius)
    dilated = np.stack([cv2.dilate(plane, footprint) for plane in stack])
    dilated[1:] = np.maximum(dilated[1:], dilated[:-1])
    dilated[:-1] = np.maximum(dilated[:-1], dilated[1:])
    return np.asarray(stack >= dilated)


def _estimate_curvature_scales(intensities: Array, curvatures: Array, max_slope: float) -> tuple[Array, Array]:
    """Return the median intensity of each intensity bin, and the robust standard deviation of its curvatures.

    Shot noise and texture increase with intensity. A low percentile is used, so that spots do not inflate the scale.
    """
    order = np.argsort(intensities)
    # Cells may cover a small fraction of the field, so the bins are narrower at high intensities.
    bin_starts = np.unique((len(order) * (1 - np.geomspace(1, 0.01, _INTENSITY_BIN_COUNT))).astype(int))
    bins = [indices for indices in np.split(order, bin_starts[1:]) if len(indices)]
    levels = np.array([np.median(intensities[indices]) for indices in bins])
    scales = np.array(
        [np.percentile(np.abs(curvatures[indices]), _SCALE_PERCENTILE) / _NORMAL_SCALE_QUANTILE for indices in bins]
    )
    # Crowded spots inflate the scale of their bin, but texture is at most proportional to the signal.
    signals = np.maximum(levels - levels[0], 1e-12)
    is_foreground = signals > _MIN_SIGNAL_FRACTION * signals[-1]
    slope = np.min(scales[is_foreground] / signals[is_foreground], initial=max_slope) if is_foreground.any() else 0.0
    return levels, np.minimum(scales, scales[0] + _TEXTURE_SLOPE_TOLERANCE * slope * signals)
