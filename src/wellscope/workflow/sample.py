"""The sample of fields that a calibration is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array, Mapper
from wellscope.imaging.filters import estimate_noise_std, sample_pixels
from wellscope.imaging.focus import project_maximum
from wellscope.plates.fields import Field

IntensityRange = tuple[float, float]
"""From the background to the brightest details, in camera counts."""
_MAX_PROJECTED_PLANES = 7
_DEFAULT_CROP_SIDE_PX = 1200
_RANGE_PERCENTILES = (1, 99.9)
_MIN_RANGE_IN_NOISE_STD = 10


class WellGroup(NamedTuple):
    """For `voxels.bounds_by`: the wells of one plate that share a value, and fields of any plate that have it."""

    wells: set[str]
    fields: Sequence[Field]


@dataclass
class CalibrationSample:
    """Readable fields in random order, so that any prefix is a random sample too."""

    fields: Sequence[Field]
    channels: tuple[str, ...]
    map: Mapper
    groups: Sequence[WellGroup] = ()

    @cached_property
    def intensity_ranges(self) -> dict[str, IntensityRange]:
        """By channel: the median of the fields' backgrounds, and the upper quartile of their bright details."""

        def measure_ranges(field: Field) -> list[IntensityRange]:
            return [_measure_range(project_sampled_planes(field, channel)) for channel in self.channels]

        ranges = np.array(self.map(measure_ranges, self.fields))
        lows = np.median(ranges[..., 0], axis=0)
        highs = np.percentile(ranges[..., 1], 75, axis=0)
        return {
            channel: (float(low), float(high if high > low else low + 1))
            for channel, low, high in zip(self.channels, lows, highs, strict=True)
        }


def project_sampled_planes(field: Field, channel: str) -> Array:
    """Return the (Y, X) maximum of up to seven evenly spaced planes of `channel`, which is enough to calibrate on."""
    stack = field.channel(channel)
    step = ceil(stack.depth / _MAX_PROJECTED_PLANES)
    return project_maximum(stack[z] for z in range(step // 2, stack.depth, step))


def crop_center(plane: Array, side: int = _DEFAULT_CROP_SIDE_PX) -> Array:
    """Return the central square of `plane`, at most `side` pixels across.

    >>> crop_center(np.zeros((10, 3)), 4).shape
    (4, 3)
    """
    top, left = (max(0, (length - side) // 2) for length in plane.shape)
    return plane[top : top + side, left : left + side]


def _measure_range(plane: Array) -> IntensityRange:
    low, high = np.percentile(sample_pixels(plane), _RANGE_PERCENTILES)
    return low, max(high, low + _MIN_RANGE_IN_NOISE_STD * estimate_noise_std(plane))
