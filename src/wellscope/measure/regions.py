"""The geometry of a label image, computed once and shared by every feature family."""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import UNIT_SPACING, Array, Spacing
from wellscope.imaging.compiled import compile_kernel
from wellscope.imaging.distance import compute_distance_transform

LABEL_BOUNDARY = 1
"""In `Regions.boundary_image`, a voxel that shares a face with another label or with the background."""
IMAGE_BORDER = 2
"""In `Regions.boundary_image`, any other voxel in the first or last row or column."""


class BoundaryVoxels(NamedTuple):
    """The voxels of all objects that are on a label boundary or on the image border."""

    indices: Array
    """Their indices in a per-voxel array."""
    offsets: Array
    """Object `k` has the entries `offsets[k]:offsets[k + 1]` of `indices`."""


class Regions:
    """The objects of a (Z, Y, X) int32 `label_image`, run-length encoded, in ascending order of their labels `ids`.

    Object `k` has `sizes[k]` voxels. It has the rows `run_offsets[k]:run_offsets[k + 1]` of `runs`, each of which is
    (z, y, start x, stop x), and the entries `first[k]:first[k + 1]` of a per-voxel array, in raster order.

    >>> regions = Regions(np.array([[[7, 7, 0, 2]]], np.int32))
    >>> regions.ids.tolist(), regions.voxel_counts.tolist()
    ([2, 7], [1, 2])
    >>> regions.sum_values(regions.gather_values(np.array([[[1, 2, 3, 4]]]))).tolist()
    [4.0, 3.0]
    """

    def __init__(self, label_image: Array, spacing: Spacing = UNIT_SPACING) -> None:
        self.label_image = label_image
        self.spacing = spacing
        labeled_runs = _find_runs(label_image)
        run_labels = labeled_runs[:, 4]
        self.runs = np.ascontiguousarray(labeled_runs[np.argsort(run_labels, kind="stable"), :4])
        self.ids, run_counts = np.unique(run_labels, return_counts=True)
        self.run_offsets = np.cumulative_sum(run_counts, include_initial=True)
        run_lengths = self.runs[:, 3] - self.runs[:, 2]
        self.voxel_offsets = np.cumulative_sum(run_lengths, dtype=np.int64, include_initial=True)[self.run_offsets]
        self.voxel_counts = np.diff(self.voxel_offsets)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_2d(self) -> bool:
        """Whether the label image has one plane."""
        return len(self.label_image) == 1

    @property
    def relative_spacing(self) -> Array:
        """The voxel size along (Z, Y, X), in pixels along X."""
        return np.asarray(np.divide(self.spacing, self.spacing[2]))

    @cached_property
    def voxel_indices(self) -> Array:
        """Per voxel: its index in the raveled image."""
        _, height, width = self.label_image.shape
        return _compute_voxel_indices(self.runs, height, width, self.voxel_offsets[-1])

    def gather_values(self, image: Array) -> Array:
        """Return the per-voxel array of the values of `image`, which has the shape of the label image."""
        return image.ravel().take(self.voxel_indices)

    def sum_values(self, voxel_values: Array) -> Array:
        """Return each object's float64 sum of the per-voxel array `voxel_values`."""
        return np.add.reduceat(voxel_values, self.voxel_offsets[:-1], dtype=np.float64)

    def sort_values(self, voxel_values: Array) -> Array:
        """Return a copy of the per-voxel array `voxel_values` in which each object's values are in ascending order."""
        sorted_values = voxel_values.copy()
        for start, stop in itertools.pairwise(self.voxel_offsets.tolist()):
            sorted_values[start:stop].sort()
        return sorted_values

    @cached_property
    def bounding_boxes(self) -> Array:
        """(objects, 2, 3): the inclusive start and the exclusive stop (z, y, x) of each bounding box."""
        starts = np.minimum.reduceat(self.runs[:, :3], self.run_offsets[:-1])
        stops = np.maximum.reduceat(self.runs[:, [0, 1, 3]], self.run_offsets[:-1]) + np.array([1, 1, 0], np.int32)
        return np.stack([starts, stops], axis=1)

    @property
    def box_shapes(self) -> Array:
        """(objects, 3): the size of each bounding box, in voxels."""
        return np.asarray(self.bounding_boxes[:, 1] - self.bounding_boxes[:, 0])

    @cached_property
    def centroids(self) -> Array:
        """(objects, 3): each centroid (z, y, x), in voxels."""
        moments = self._run_centers * self._run_lengths[:, None]
        return np.asarray(np.add.reduceat(moments, self.run_offsets[:-1]) / self.voxel_counts[:, None])

    @cached_property
    def covariances(self) -> Array:
        """(objects, 3, 3): the covariance matrix of each object's voxel coordinates."""
        lengths = self._run_lengths
        offsets = self._run_centers - np.repeat(self.centroids, np.diff(self.run_offsets), axis=0)
        products = offsets[:, :, None] * (offsets * lengths[:, None])[:, None, :]
        products[:, 2, 2] += lengths * (lengths**2 - 1) / 12  # The sum of squares of x within a run.
        return np.asarray(np.add.reduceat(products, self.run_offsets[:-1]) / self.voxel_counts[:, None, None])

    @cached_property
    def boundary_image(self) -> Array:
        """A uint8 image of `LABEL_BOUNDARY`, `IMAGE_BORDER` and 0."""
        return _mark_boundaries(self.label_image)

    @cached_property
    def boundary_voxels(self) -> BoundaryVoxels:
        """The objects' voxels at which `boundary_image` is not 0."""
        indices = np.flatnonzero(self.gather_values(self.boundary_image))
        return BoundaryVoxels(indices, np.searchsorted(indices, self.voxel_offsets))

    @cached_property
    def boundary_distances(self) -> Array:
        """Per voxel: the distance to the nearest voxel outside its object, in pixels along X."""
        z, y, x = self.spacing
        return self.gather_values(compute_distance_transform(self.label_image, (z / x, y / x, 1.0)))

    @cached_property
    def _run_lengths(self) -> Array:
        return np.asarray(self.runs[:, 3] - self.runs[:, 2], np.float64)

    @cached_property
    def _run_centers(self) -> Array:
        return np.asarray(self.runs[:, :3] + np.outer(self._run_lengths - 1, [0, 0, 0.5]))


@compile_kernel
def _find_runs(label_image: Array) -> Array:
    """Return (z, y, start x, stop x, label) for each run of one nonzero label, in raster order."""
    depth, height, width = label_image.shape
    run_count = 0
    for z in range(depth):
        for y in range(height):
            row = label_image[z, y]
            run_count += row[0] != 0
            for x in range(width - 1):
                run_count += (row[x + 1] != row[x]) & (row[x + 1] != 0)
    runs = np.empty((run_count, 5), np.int32)
    run_index = 0
    for z in range(depth):
        for y in range(height):
            row = label_image[z, y]
            start = 0
            for x in range(1, width + 1):
                if x == width or row[x] != row[start]:
                    if row[start]:
                        runs[run_index, 0] = z
                        runs[run_index, 1] = y
                        runs[run_index, 2] = start
                        runs[run_index, 3] = x
                        runs[run_index, 4] = row[start]
                        run_index += 1
                    start = x
    return runs


@compile_kernel
def _compute_voxel_indices(runs: Array, height: int, width: int, voxel_count: int) -> Array:
    indices = np.empty(voxel_count, np.int64)
    offset = 0
    for run in range(len(runs)):
        start_index = (runs[run, 0] * height + runs[run, 1]) * width + runs[run, 2]
        length = runs[run, 3] - runs[run, 2]
        run_indices = indices[offset : offset + length]
        for step in range(length):
            run_indices[step] = start_index + step
        offset += length
    return indices


@compile_kernel
def _mark_boundaries(label_image: Array) -> Array:
    depth, height, width = label_image.shape
    boundary_image = np.empty(label_image.shape, np.uint8)
    for z in range(depth):
        for y in range(height):
            row = label_image[z, y]
            codes = boundary_image[z, y]
            previous_y = label_image[z, max(y - 1, 0)]
            next_y = label_image[z, min(y + 1, height - 1)]
            previous_z = label_image[max(z - 1, 0), y]
            next_z = label_image[min(z + 1, depth - 1), y]
            # A true comparison is stored as 1, which is LABEL_BOUNDARY. Separate loops vectorize.
            for x in range(width):
                label = row[x]
                codes[x] = (
                    (label != previous_y[x]) | (label != next_y[x]) | (label != previous_z[x]) | (label != next_z[x])
                )
            for x in range(width - 1):
                codes[x] |= row[x] != row[x + 1]
            for x in range(width - 1):
                codes[x + 1] |= row[x] != row[x + 1]
            border_step = 1 if y == 0 or y == height - 1 else max(1, width - 1)
            for x in range(0, width, border_step):
                if not codes[x]:
                    codes[x] = IMAGE_BORDER
    return boundary_image
