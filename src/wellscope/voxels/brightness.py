"""Correction of differences in staining intensity between stacks, so that categories describe spatial arrangement."""

from collections.abc import Sequence

import numpy as np

from wellscope.core.arrays import Array, compute_nanmedian
from wellscope.imaging.filters import sample_pixels
from wellscope.imaging.thresholds import compute_otsu_threshold
from wellscope.voxels.stacks import GainCorrectedStack, PlaneSequence, Stack, estimate_plane_noise

_MAX_PLANE_COUNT = 3
_SAMPLES_PER_PLANE = 30_000
_BACKGROUND_PERCENTILE = 5
_MIN_SIGNAL_TO_NOISE = 5
_MAX_GAIN = 3.0
"""The limit of a gain and of its reciprocal. It prevents amplification of the noise in a channel without signal."""


def measure_brightness(stack: Stack) -> Array:
    """Return each channel's mean foreground intensity minus its background, in counts; NaN if it has only noise."""
    return np.array([_measure_channel_brightness(channel) for channel in stack])


def compute_reference_brightness(brightnesses: Sequence[Array]) -> list[float]:
    """Return each channel's median of the stacks' `brightnesses`, ignoring NaN; 0 if all are NaN.

    >>> compute_reference_brightness([np.array([2.0, np.nan]), np.array([4.0, np.nan])])
    [3.0, 0.0]
    """
    return list(np.nan_to_num(compute_nanmedian(np.array(brightnesses))).tolist())


def correct_gain(
    stack: Stack, brightness: Array, reference_brightness: Sequence[float], background_levels: Sequence[float]
) -> GainCorrectedStack:
    """Return `stack` with the gains `brightness / reference_brightness`, clipped to between 1/3 and 3.

    The parameters have one value for each channel, in counts. The gain is 1 where either brightness is undefined.

    >>> correct_gain(list(np.ones((3, 1, 2, 2))), np.array([20, 90, np.nan]), [10] * 3, [0] * 3).gains.tolist()
    [2.0, 3.0, 1.0]
    """
    ratios = brightness / np.where(np.array(reference_brightness) > 0, reference_brightness, np.nan)
    gains = np.clip(np.nan_to_num(ratios, nan=1), 1 / _MAX_GAIN, _MAX_GAIN)
    return GainCorrectedStack(stack, np.array(background_levels), gains)


def _measure_channel_brightness(channel: PlaneSequence) -> float:
    step = -(-len(channel) // _MAX_PLANE_COUNT)
    planes = [channel[z] for z in range(step // 2, len(channel), step)]
    values = np.concatenate([sample_pixels(plane, _SAMPLES_PER_PLANE) for plane in planes])
    foreground_values = values[values > compute_otsu_threshold(values)]
    if not len(foreground_values):
        return np.nan
    brightness = float(foreground_values.mean() - np.percentile(values, _BACKGROUND_PERCENTILE))
    return brightness if brightness > _MIN_SIGNAL_TO_NOISE * estimate_plane_noise(planes[0]) else np.nan
