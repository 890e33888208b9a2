"""Marker-based watershed on 16-bit levels, in 2D and 3D with face connectivity, and its use to split clumps."""

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel
from wellscope.imaging.filters import blur, to_stack

_LEVEL_COUNT = 65536
_MIN_DISTANCE_SIGMA_PX = 0.7
_DIAMETER_TO_SIGMA_RATIO = 20
"""`split_clumps` smooths the distance transform with a sigma of the object diameter over this."""


def run_watershed(height: Array, markers: Array, mask: Array) -> Array:
    """Return the int32 labels from flooding the boolean `mask` from the labels `markers`, in ascending `height`.

    Markers outside `mask` are preserved. Components of `mask` that touch no marker are 0.

    >>> height = np.array([[0.0, 1.0, 2.0, 9.0, 3.0]])
    >>> run_watershed(height, np.array([[1, 0, 0, 0, 2]]), height < 5).tolist()
    [[1, 1, 1, 0, 2]]
    """
    labels = _pad_border(np.where(markers > 0, markers, -mask.astype(np.int32)).astype(np.int32, copy=False))
    levels = _pad_border(_quantize_height(height))
    _fill_basins(levels.ravel(), labels.ravel(), _compute_neighbor_offsets(labels))
    return np.asarray(np.maximum(_crop_border(labels), 0)).reshape(mask.shape)


def find_markers(height: Array, mask: Array, saddle_ratio: float) -> Array:
    """Return an int32 label image with one voxel for each prominent maximum of the non-negative `height` in `mask`.

    A maximum is prominent if each path to a higher one descends below `saddle_ratio` (0 to 1) times its height.

    >>> height = np.array([[0.0, 10.0, 8.0, 9.0, 2.0, 7.0]])
    >>> np.flatnonzero(find_markers(height, height > 0, 0.5)).tolist()
    [1, 5]
    """
    levels = _pad_border(_quantize_height(np.where(mask, height, 0)))
    mask_indices = np.flatnonzero(_pad_border(mask))
    descending_indices = mask_indices[np.argsort(levels.ravel()[mask_indices], kind="stable")[::-1]]
    markers = _find_regional_maxima(levels.ravel(), descending_indices, _compute_neighbor_offsets(levels), saddle_ratio)
    return _crop_border(markers.reshape(levels.shape)).reshape(mask.shape)


def compute_plane_distance(mask: Array) -> Array:
    """Return the chamfer distance in pixels from each pixel of `mask` to the nearest false pixel in the same plane.

    Distances are limited to the length of the longest axis, which is the value in a plane with no false pixel.
    """
    planes = [cv2.distanceTransform(plane.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5) for plane in to_stack(mask)]
    return np.asarray(np.minimum(planes, max(mask.shape))).reshape(mask.shape)


def split_clumps(mask: Array, diameter: float, saddle_ratio: float = 0.85, planes_per_pixel: float = 1.0) -> Array:
    """Return the labels of `mask`, split where its width is below `saddle_ratio` times that of the parts on both sides.

    `diameter` is that of a typical object in pixels, and `planes_per_pixel` is the X spacing over the Z spacing.
    Widths are measured within planes, because the point spread function elongates objects along Z.
    """
    sigma = max(_MIN_DISTANCE_SIGMA_PX, diameter / _DIAMETER_TO_SIGMA_RATIO)
    sigmas = (planes_per_pixel * sigma, sigma, sigma)[-mask.ndim :]
    distance = blur(compute_plane_distance(mask), sigmas)
    return run_watershed(-distance, find_markers(distance, mask, saddle_ratio), mask)


def _quantize_height(height: Array) -> Array:
    min_height = float(height.min())
    height_range = float(height.max()) - min_height
    scale = np.float32((_LEVEL_COUNT - 1) / (height_range or 1))
    return np.asarray(((height - np.float32(min_height)) * scale).astype(np.uint16))


def _pad_border(image: Array) -> Array:
    """Return `image` as a stack with a border of zeros, so that the kernels need no bounds checks."""
    stack = to_stack(image)
    z_padding = (1, 1) if len(stack) > 1 else (0, 0)
    return np.pad(stack, [z_padding, (1, 1), (1, 1)])


def _crop_border(stack: Array) -> Array:
    z_slice = slice(1, -1) if len(stack) > 1 else slice(None)
    return stack[z_slice, 1:-1, 1:-1]


def _compute_neighbor_offsets(stack: Array) -> Array:
    """Return the flat index offsets of a voxel's 4 or 6 face neighbors."""
    depth, height, width = stack.shape
    offsets = [-1, 1, -width, width]
    if depth > 1:
        offsets += [-height * width, height * width]
    return np.array(offsets)


@compile_kernel
def _fill_basins(levels: Array, labels: Array, neighbor_offsets: Array) -> None:
    """Label the voxels that are -1 in `labels`, in place. Each level has a FIFO queue, linked through `next_voxel`."""
    heads = np.full(_LEVEL_COUNT, -1, np.int32)
    tails = np.empty(_LEVEL_COUNT, np.int32)
    next_voxel = np.empty(len(labels), np.int32)
    for voxel in range(len(labels)):
        if labels[voxel] > 0:
            has_unlabeled_neighbor = False
            for offset in neighbor_offsets:
                has_unlabeled_neighbor |= labels[voxel + offset] < 0
            if has_unlabeled_neighbor:
                next_voxel[voxel] = heads[0]
                heads[0] = voxel
                if next_voxel[voxel] < 0:
                    tails[0] = voxel
    for level in range(_LEVEL_COUNT):
        voxel = heads[level]
        while voxel >= 0:
            for offset in neighbor_offsets:
                neighbor = voxel + offset
                if labels[neighbor] < 0:
                    labels[neighbor] = labels[voxel]
                    next_voxel[neighbor] = -1
                    queue_level = max(level, levels[neighbor])
                    if heads[queue_level] < 0:
                        heads[queue_level] = neighbor
                    else:
                        next_voxel[tails[queue_level]] = neighbor
                    tails[queue_level] = neighbor
            voxel = next_voxel[voxel]


@compile_kernel
def _find_regional_maxima(
    levels: Array, descending_indices: Array, neighbor_offsets: Array, saddle_ratio: float
) -> Array:
    """Label the prominent maxima by union-find in descending order of level. The root of a set is its maximum."""
    parents = np.full(len(levels), -1, np.int32)
    markers = np.zeros(len(levels), np.int32)
    marker_count = 0
    for voxel in descending_indices:
        parents[voxel] = voxel
        root = voxel
        for offset in neighbor_offsets:
            neighbor_root = voxel + offset
            if parents[neighbor_root] < 0:
                continue
            while parents[neighbor_root] != neighbor_root:
                parents[neighbor_root] = parents[parents[neighbor_root]]
                neighbor_root = parents[neighbor_root]
            if neighbor_root != root:
                if levels[root] <= levels[neighbor_root]:
                    lower_root = root
                    root = neighbor_root
                else:
                    lower_root = neighbor_root
                parents[lower_root] = root
                if levels[voxel] < saddle_ratio * levels[lower_root]:
                    marker_count += 1
                    markers[lower_root] = marker_count
    for voxel in descending_indices:
        if parents[voxel] == voxel:
            marker_count += 1
            markers[voxel] = marker_count
    return markers
