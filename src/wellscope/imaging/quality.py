"""Image quality metrics. Curation compares them with the rest of the plate."""

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur, estimate_noise_std, sample_pixels

_REBLUR_VARIANCE_PX2 = 8
"""The variance of the Gaussian that separates the fine and the coarse scale of `measure_edge_width`."""
_EDGE_GRADIENT_FRACTION = 0.25
"""An edge pixel's squared coarse gradient exceeds this fraction of the 99.5th percentile."""
_EDGE_NOISE_FRACTION = 0.03
"""It also exceeds this fraction of the noise variance."""
_MIN_EDGE_PIXEL_COUNT = 10
_MIN_GRADIENT_RATIO = 1.02
"""Limits the edge width to about 20 pixels."""
_CONTRAST_PERCENTILES = (10, 99.95)


def measure_edge_width(plane: Array) -> float:
    """Return the blur of the steepest edges of `plane` as a Gaussian sigma in pixels; NaN if none exceeds the noise.

    An additional known blur reduces the gradient of a sharp edge more than that of a blurred one. The ratio of the two
    gradients depends on neither the intensity nor the cell count.
    """
    fine_image = blur(plane, 1.0)
    fine_energy = _compute_squared_gradient(fine_image)
    coarse_energy = _compute_squared_gradient(blur(fine_image, np.sqrt(_REBLUR_VARIANCE_PX2)))
    if not coarse_energy.size:
        return np.nan
    is_edge = coarse_energy > max(
        _EDGE_GRADIENT_FRACTION * np.percentile(sample_pixels(coarse_energy), 99.5),
        _EDGE_NOISE_FRACTION * estimate_noise_std(plane) ** 2,
    )
    if is_edge.sum() < _MIN_EDGE_PIXEL_COUNT:
        return np.nan
    # The squared gradient of noise is exponentially distributed, so its mean is its median over ln 2.
    is_uniform = coarse_energy[::4] <= np.median(coarse_energy[::8])
    noise_energy = float(np.median(fine_energy[::4][is_uniform])) / np.log(2)
    ratio = (float(fine_energy[is_edge].mean()) - noise_energy) / float(coarse_energy[is_edge].mean())
    # The squared gradient of an edge of width w is proportional to 1 / (w² + sigma²). The fine scale has sigma² = 1,
    # and central differences add 1/3.
    edge_variance = _REBLUR_VARIANCE_PX2 / (max(ratio, _MIN_GRADIENT_RATIO) - 1) - 4 / 3
    return float(np.sqrt(max(edge_variance, 0) + 1))


def _compute_squared_gradient(plane: Array) -> Array:
    """Return the squared magnitude of the central differences at every second row and column."""
    dx = plane[1:-1:2, 2::2] - plane[1:-1:2, :-2:2]
    dy = plane[2::2, 1:-1:2] - plane[:-2:2, 1:-1:2]
    return np.asarray(dx * dx + dy * dy)


def measure_contrast(plane: Array) -> float:
    """Return the peak intensity of `plane` above its background, in noise standard deviations.

    Without noise, the result is 1, or 0 for a constant plane.
    """
    smoothed = cv2.blur(plane.astype(np.float32), (3, 3))
    background_level, peak_level = np.percentile(smoothed[::3, ::3], _CONTRAST_PERCENTILES)
    intensity_range = peak_level - background_level
    return float(intensity_range / (estimate_noise_std(plane) or intensity_range or 1))


def measure_largest_patch(mask: Array) -> float:
    """Return the fraction of the image that the largest connected component of the 2D `mask` covers; 0 if it is empty.

    >>> measure_largest_patch(np.array([[True, True, False, True]]))
    0.5
    """
    if not mask.any():
        return 0.0
    statistics = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask, np.uint8))[2]
    return float(statistics[1:, cv2.CC_STAT_AREA].max() / mask.size)


def estimate_saturation_level(max_value: float, dtype: str) -> float | None:
    """Return the maximum count of the smallest common bit depth that holds `max_value`; None for a float `dtype`.

    >>> estimate_saturation_level(3000, "uint16")
    4095.0
    """
    if np.dtype(dtype).kind == "f":
        return None
    bit_depths = (8,) if np.dtype(dtype).itemsize == 1 else (12, 14, 16, 32)
    return float(next((2**bit_depth - 1 for bit_depth in bit_depths if max_value < 2**bit_depth), max_value))
