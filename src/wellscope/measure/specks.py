"""Counts of small bright spots and thin bright fibers within objects."""

from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur, estimate_noise_std
from wellscope.imaging.labels import label_components
from wellscope.measure.context import ChannelImage, MeasurementContext
from wellscope.measure.regions import Regions

_DETAIL_SIGMA_PX = (0, 1, 1)
_BACKGROUND_SIGMA_PX = (0, 2, 2)
_MIN_CONTRAST_RATIO = 1.1
_NOISE_MARGIN_STD = 1.5
"""A speck exceeds `_MIN_CONTRAST_RATIO` times its local background by this many noise standard deviations."""
_MIN_VOXEL_COUNT = 3
_MIN_FIBER_LENGTH_PX = 10
_MIN_FIBER_ASPECT_RATIO = 3


class _Specks(NamedTuple):
    voxel_indices: Array
    """The index in the raveled image of each speck's middle voxel in raster order."""
    is_fiber: Array


def measure_specks(context: MeasurementContext) -> None:
    """Add the `Specks` features of each channel to `context`. A speck belongs to the object at its middle voxel."""
    regions = context.regions
    for channel in context.channels:
        specks = channel.get_cached(_detect_specks)
        parent_labels = regions.label_image.ravel()[specks.voxel_indices]
        for speck_type, is_selected in (("Spot", ~specks.is_fiber), ("Fibre", specks.is_fiber)):
            parent_indices = np.searchsorted(regions.ids, parent_labels[is_selected & (parent_labels > 0)])
            counts = np.bincount(parent_indices, minlength=len(regions))
            description = f"number of {channel.name} {speck_type.lower()}s"
            context.add_feature("Specks", f"{speck_type}Count", counts, "count", description, channels=[channel.name])


def _detect_specks(channel: ChannelImage) -> _Specks:
    smoothed = blur(channel.pixels, _DETAIL_SIGMA_PX)
    background = blur(smoothed, _BACKGROUND_SIGMA_PX)
    noise_margin = np.float32(_NOISE_MARGIN_STD * estimate_noise_std(channel.pixels))
    regions = Regions(label_components(smoothed > background * np.float32(_MIN_CONTRAST_RATIO) + noise_margin))
    variances = np.linalg.eigvalsh(regions.covariances[:, 1:, 1:]) + 1 / 12  # A pixel itself has the variance 1/12.
    minor_axis, major_axis = 4 * np.sqrt(variances).T
    is_fiber = (major_axis >= _MIN_FIBER_LENGTH_PX) & (major_axis >= _MIN_FIBER_ASPECT_RATIO * minor_axis)
    middle_voxels = regions.voxel_indices[regions.voxel_offsets[:-1] + regions.voxel_counts // 2]
    is_speck = regions.voxel_counts >= _MIN_VOXEL_COUNT
    return _Specks(middle_voxels[is_speck], is_fiber[is_speck])
