"""A Gabor filter bank whose half-peak contours touch in the frequency domain (Manjunath and Ma 1996)."""

from functools import lru_cache

import numpy as np
from scipy import fft

from wellscope.core.arrays import Array
from wellscope.imaging.filters import to_float32

SCALE_COUNT = 4
ORIENTATION_COUNT = 6
_MIN_FREQUENCY = 0.05
"""The center frequency of the coarsest scale, in cycles per pixel (Manjunath and Ma 1996)."""
_MAX_FREQUENCY = 0.4
"""The center frequency of the finest scale, in cycles per pixel."""
_PADDING_PX = 24
_MAX_EXPONENT = 40
"""Keeps the tails of the filters above the subnormal range of float32, where arithmetic is slow."""


def compute_gabor_energy(plane: Array) -> Array:
    """Return the (SCALE_COUNT, Y, X) response magnitudes of `plane` in counts, from fine to coarse.

    Each scale sums all orientations, so the result is nearly invariant to rotation. A constant offset has no effect.
    """
    padding = [
        (_PADDING_PX, fft.next_fast_len(length + 2 * _PADDING_PX) - length - _PADDING_PX) for length in plane.shape
    ]
    spectrum = fft.fft2(np.pad(to_float32(plane), padding, "symmetric"))
    interior = tuple(slice(_PADDING_PX, _PADDING_PX + length) for length in plane.shape)
    filters = _build_filter_bank(*spectrum.shape)
    return np.stack([np.abs(fft.ifft2(spectrum * transfer, overwrite_x=True)[interior]) for transfer in filters])


@lru_cache(maxsize=2)
def _build_filter_bank(height: int, width: int) -> Array:
    """Return the transfer function of each scale, summed over its orientations."""
    scale_ratio = (_MAX_FREQUENCY / _MIN_FREQUENCY) ** (1 / (SCALE_COUNT - 1))
    two_ln_2 = 2 * np.log(2)
    radial_sigma = (scale_ratio - 1) * _MAX_FREQUENCY / ((scale_ratio + 1) * np.sqrt(two_ln_2))
    tangential_sigma = np.tan(np.pi / 2 / ORIENTATION_COUNT)
    tangential_sigma *= _MAX_FREQUENCY - two_ln_2 * radial_sigma**2 / _MAX_FREQUENCY
    tangential_sigma /= np.sqrt(two_ln_2 - (two_ln_2 * radial_sigma / _MAX_FREQUENCY) ** 2)
    y_frequencies = fft.fftfreq(height).astype(np.float32)[:, None]
    x_frequencies = fft.fftfreq(width).astype(np.float32)
    filters = np.zeros((SCALE_COUNT, height, width), np.float32)
    for scale in range(SCALE_COUNT):
        for angle in np.arange(ORIENTATION_COUNT) * np.pi / ORIENTATION_COUNT:
            cosine = float(np.cos(angle) * scale_ratio**scale)
            sine = float(np.sin(angle) * scale_ratio**scale)
            radial = (x_frequencies * cosine + y_frequencies * sine - _MAX_FREQUENCY) / float(radial_sigma)
            tangential = (y_frequencies * cosine - x_frequencies * sine) / float(tangential_sigma)
            filters[scale] += np.exp(-np.minimum((radial**2 + tangential**2) / 2, _MAX_EXPONENT))
    filters[:, 0, 0] = 0
    return filters
