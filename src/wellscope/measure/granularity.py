"""The granular spectrum of 2D objects: the intensity that each successive opening by reconstruction removes.

As in CellProfiler, the image is subsampled and its background is subtracted. One max-tree gives all reconstructions.
"""

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel, compile_vector_kernel
from wellscope.imaging.filters import build_disk_kernel
from wellscope.measure.context import ChannelImage, MeasurementContext

# CellProfiler's defaults.
_SUBSAMPLING_STEP = 4
"""The stride of the subsampled image in the image, and of the background image in the subsampled image."""
_SPECTRUM_LENGTH = 16
_BACKGROUND_RADIUS = 10
"""In pixels of the background image."""


def measure_granularity(context: MeasurementContext) -> None:
    """Add the `Granularity` features of each channel to `context`, in % of the integrated intensity. 3D has none."""
    regions = context.regions
    if not regions.is_2d or not context.channels:
        return
    _, height, width = regions.label_image.shape
    pixel_indices, weights, offsets = _compute_interpolation_weights(
        regions.runs, regions.run_offsets, regions.bounding_boxes, height, width
    )
    for channel in context.channels:
        initial_sums = regions.sum_values(context.voxel_values[channel.name])
        opened_sums = _sum_weighted_pixels(channel.get_cached(_compute_openings), pixel_indices, weights, offsets)
        spectrum = -100 * np.diff(np.column_stack([initial_sums, opened_sums])).T / initial_sums
        for radius, values in enumerate(spectrum, start=1):
            diameter_px = 2 * _SUBSAMPLING_STEP * radius
            description = f"share of the {channel.name} signal in grains about {diameter_px} pixels across"
            context.add_feature("Granularity", str(radius), values, "%", description, channels=[channel.name])


def _compute_openings(channel: ChannelImage) -> Array:
    """Return (subsampled pixels, `_SPECTRUM_LENGTH`): the opening by reconstruction at each radius."""
    image = _subsample_foreground(channel.pixels[0])
    erosions = [image]
    for _ in range(_SPECTRUM_LENGTH):
        erosions.append(cv2.erode(erosions[-1], build_disk_kernel(1)))
    markers = cv2.merge(erosions[1:]).reshape(-1, _SPECTRUM_LENGTH)
    levels = image.ravel()
    # The bits of nonnegative floats sort as the floats do, and sorting (level, index) as one integer beats argsort.
    sort_keys = (levels.view(np.uint32).astype(np.int64) & 0x7FFFFFFF) << 32 | np.arange(len(levels))
    ascending_pixels = (np.sort(sort_keys) & 0xFFFFFFFF).astype(np.int32)
    _apply_reconstruction(markers, levels, ascending_pixels, image.shape[1])
    return np.asarray(markers)


def _subsample_foreground(plane: Array) -> Array:
    """Return the subsampled `plane` minus its background, clipped at 0."""
    step = _SUBSAMPLING_STEP
    subsampled = plane[::step, ::step]
    disk = build_disk_kernel(_BACKGROUND_RADIUS)
    background = cv2.morphologyEx(subsampled[::step, ::step].copy(), cv2.MORPH_OPEN, disk)
    for axis, size in enumerate(plane.shape):
        coordinates = np.arange(subsampled.shape[axis]) * (size / step**2 - 1) / max(size / step - 1, 1)
        background = _interpolate_axis(background, np.clip(coordinates, 0, background.shape[axis] - 1), axis)
    return np.asarray(np.maximum(subsampled - background, 0), np.float32)


def _interpolate_axis(plane: Array, coordinates: Array, axis: int) -> Array:
    indices = coordinates.astype(np.intp)
    fractions = np.expand_dims(coordinates - indices, 1 - axis).astype(np.float32)
    lower_values = plane.take(indices, axis)
    upper_values = plane.take(indices + 1, axis, mode="clip")
    return np.asarray(lower_values * (1 - fractions) + upper_values * fractions)


@compile_kernel
def _apply_reconstruction(markers: Array, levels: Array, ascending_pixels: Array, width: int) -> None:
    """Replace each column of `markers` by its 4-connected reconstruction by dilation under the image `levels`."""
    pixel_count = len(levels)
    parents = np.empty(pixel_count, np.int32)
    roots = np.full(pixel_count, -1, np.int32)
    # Build the max-tree by union-find, and propagate each marker's maximum toward the root.
    for rank in range(pixel_count - 1, -1, -1):
        pixel = ascending_pixels[rank]
        parents[pixel] = roots[pixel] = pixel
        x = pixel % width
        left = pixel - 1 if x else -1
        right = pixel + 1 if x < width - 1 else -1
        for node in (pixel - width, pixel + width, left, right):
            if 0 <= node < pixel_count and roots[node] >= 0:
                while roots[node] != node:
                    roots[node] = roots[roots[node]]
                    node = roots[node]
                if node != pixel:
                    parents[node] = roots[node] = pixel
                    for column in range(_SPECTRUM_LENGTH):
                        markers[pixel, column] = max(markers[pixel, column], markers[node, column])
    # Propagate the result from the root to the leaves.
    for rank in range(pixel_count):
        pixel = ascending_pixels[rank]
        parent = parents[pixel]
        level = levels[pixel]
        for column in range(_SPECTRUM_LENGTH):
            markers[pixel, column] = min(level, max(markers[pixel, column], markers[parent, column]))


@compile_kernel
def _compute_interpolation_weights(
    runs: Array, run_offsets: Array, boxes: Array, height: int, width: int
) -> tuple[Array, Array, Array]:
    """Return the sparse matrix that sums the bilinear upsampling of a subsampled image over each object.

    The result is (subsampled pixel indices, weights, offsets of the objects), as in the CSR format.
    """
    row_count = -(-height // _SUBSAMPLING_STEP)
    column_count = -(-width // _SUBSAMPLING_STEP)
    scale_y = max(height / _SUBSAMPLING_STEP - 1, 0) / max(height - 1, 1)
    scale_x = max(width / _SUBSAMPLING_STEP - 1, 0) / max(width - 1, 1)
    capacity = 0
    for run in range(len(runs)):
        capacity += 2 * ((runs[run, 3] - runs[run, 2]) // _SUBSAMPLING_STEP + 3)
    pixel_indices = np.empty(capacity, np.int64)
    weights = np.empty(capacity, np.float32)
    offsets = np.zeros(len(boxes) + 1, np.int64)
    grid = np.zeros((row_count + 1, column_count + 1), np.float32)
    entry_count = 0
    for k in range(len(boxes)):
        for run in range(run_offsets[k], run_offsets[k + 1]):
            row = int(runs[run, 1] * scale_y)
            next_row_weight = runs[run, 1] * scale_y - row
            x = runs[run, 2]
            while x < runs[run, 3]:
                column = int(x * scale_x)
                pixel_count = 0
                next_column_weight = 0.0
                while x < runs[run, 3] and int(x * scale_x) == column:
                    pixel_count += 1
                    next_column_weight = next_column_weight + x * scale_x - column
                    x += 1
                grid[row, column] += (pixel_count - next_column_weight) * (1 - next_row_weight)
                grid[row, column + 1] += next_column_weight * (1 - next_row_weight)
                grid[row + 1, column] += (pixel_count - next_column_weight) * next_row_weight
                grid[row + 1, column + 1] += next_column_weight * next_row_weight
        for row in range(int(boxes[k, 0, 1] * scale_y), int((boxes[k, 1, 1] - 1) * scale_y) + 2):
            for column in range(int(boxes[k, 0, 2] * scale_x), int((boxes[k, 1, 2] - 1) * scale_x) + 2):
                if grid[row, column]:
                    pixel_indices[entry_count] = min(row, row_count - 1) * column_count + min(column, column_count - 1)
                    weights[entry_count] = grid[row, column]
                    grid[row, column] = 0
                    entry_count += 1
        offsets[k + 1] = entry_count
    return pixel_indices, weights, offsets


@compile_vector_kernel
def _sum_weighted_pixels(openings: Array, pixel_indices: Array, weights: Array, offsets: Array) -> Array:
    sums = np.zeros((len(offsets) - 1, _SPECTRUM_LENGTH))
    for k in range(len(sums)):
        for entry in range(offsets[k], offsets[k + 1]):
            for column in range(_SPECTRUM_LENGTH):
                sums[k, column] += weights[entry] * openings[pixel_indices[entry], column]
    return sums
