"""Preprocessing for the nucleus network, shared by training and inference."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import estimate_noise_std, sample_pixels, to_float32

NETWORK_DIAMETER = 20.0
"""Images are rescaled so that a typical nucleus has this diameter, in pixels."""
STRIDE = 16
"""The downsampling factor of the network."""

# The shipped weights were trained with these values: a change requires retraining.
_RANGE_PERCENTILES = (2, 99.5)
_MIN_RANGE_NOISE_STDS = 14
_ASINH_GAIN = 6
_OUTPUT_SCALE = np.float32(0.6)
_OUTPUT_OFFSET = np.float32(0.5)


def standardize_intensities(plane: Array) -> Array:
    """Return `plane` as float32 with the background near 0 and bright nuclei near 1, for any offset and bit depth.

    The intensity range has a lower limit in noise standard deviations, so a plane of pure noise stays near 0.
    """
    background_level, peak_level = np.percentile(sample_pixels(plane), _RANGE_PERCENTILES)
    intensity_range = max(peak_level - background_level, _MIN_RANGE_NOISE_STDS * estimate_noise_std(plane))
    if not intensity_range:
        intensity_range = (float(plane.max()) - background_level) or 1.0
    return np.asarray((to_float32(plane) - np.float32(background_level)) / np.float32(intensity_range))


def compress_intensities(standardized: Array) -> Array:
    """Return the asinh transform of `standardized` intensities, which preserves the contrast of dim nuclei."""
    return np.asarray(np.arcsinh(_ASINH_GAIN * standardized) * _OUTPUT_SCALE - _OUTPUT_OFFSET)
