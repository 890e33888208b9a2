"""Texture features of objects: the gray levels, scales and directions at which Haralick's statistics are computed."""

from itertools import product

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel
from wellscope.measure.context import ChannelImage, MeasurementContext
from wellscope.measure.haralick import GRAY_LEVEL_COUNT, HARALICK_STATISTICS, compute_haralick_statistics
from wellscope.measure.regions import Regions

_STANDARD_SCALES_PX = (3,)
_FULL_SCALES_PX = (3, 5, 10)
_DIRECTIONS_2D = [(0, 0, 1), (0, 1, 1), (0, 1, 0), (0, 1, -1)]
_DIRECTIONS_3D = _DIRECTIONS_2D + [(1, y, x) for y in (0, 1, -1) for x in (0, 1, -1)]


def measure_texture(context: MeasurementContext) -> None:
    """Add the `Texture` features of each channel to `context`. They are NaN for an object without a pair of voxels."""
    regions = context.regions
    scales = _FULL_SCALES_PX if context.is_full else _STANDARD_SCALES_PX
    directions = _DIRECTIONS_2D if regions.is_2d else _DIRECTIONS_3D
    # Each object is copied to a buffer with a margin, so a voxel's partner is at a fixed offset and within bounds.
    margin = max(scales)
    padding = (_to_plane_count(margin, regions), 2 * margin, 2 * margin)
    buffer_shape = np.add(regions.box_shapes.max(axis=0, initial=1), padding)
    buffer_size = int(np.prod(buffer_shape))
    strides = np.array([buffer_shape[1] * buffer_shape[2], buffer_shape[2], 1])
    steps = [(_to_plane_count(scale, regions), scale, scale) for scale in scales]
    pair_offsets = np.concatenate([np.multiply(directions, step) @ strides for step in steps])
    buffer_indices = _compute_buffer_indices(
        regions.runs, regions.run_offsets, regions.bounding_boxes, strides, margin, regions.voxel_offsets[-1]
    )
    for channel in context.channels:
        levels = regions.gather_values(channel.get_cached(_quantize_intensities))
        statistics = compute_haralick_statistics(
            levels, buffer_indices, regions.voxel_offsets, pair_offsets, buffer_size
        )
        for (scale, direction), columns in zip(product(scales, range(len(directions))), statistics, strict=True):
            suffix = f"{scale}_{direction:02d}_{GRAY_LEVEL_COUNT}"
            for (measure, statistic), values in zip(HARALICK_STATISTICS.items(), columns, strict=True):
                description = (
                    f"{statistic} of {channel.name} grey levels {scale} pixels apart, in direction {direction}"
                )
                context.add_feature("Texture", measure, values, "", description, channels=[channel.name], scale=suffix)


def _to_plane_count(scale_px: int, regions: Regions) -> int:
    return 0 if regions.is_2d else max(1, round(scale_px * regions.spacing[2] / regions.spacing[0]))


def _quantize_intensities(channel: ChannelImage) -> Array:
    """Return the uint8 gray levels, which cover the `intensity_range` of `channel`."""
    min_intensity, max_intensity = channel.intensity_range
    max_level = GRAY_LEVEL_COUNT - 1
    levels = (channel.pixels - np.float32(min_intensity)) * np.float32(max_level / (max_intensity - min_intensity))
    np.clip(levels, 0, max_level, out=levels)
    np.rint(levels, out=levels)
    return np.asarray(levels, np.uint8)


@compile_kernel
def _compute_buffer_indices(
    runs: Array, run_offsets: Array, boxes: Array, strides: Array, margin: int, voxel_count: int
) -> Array:
    """Return each voxel's index in a raveled buffer in which its bounding box starts at (0, `margin`, `margin`)."""
    buffer_indices = np.empty(voxel_count, np.uint32)
    index = 0
    for k in range(len(boxes)):
        for run in range(run_offsets[k], run_offsets[k + 1]):
            start = margin * (strides[1] + 1)
            for axis in range(3):
                start += (runs[run, axis] - boxes[k, 0, axis]) * strides[axis]
            for step in range(runs[run, 3] - runs[run, 2]):
                buffer_indices[index] = start + step
                index += 1
    return buffer_indices
