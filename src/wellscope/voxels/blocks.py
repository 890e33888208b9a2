"""Histograms of categories in blocks, and assignment of each block to the nearest centroid."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel, compile_vector_kernel
from wellscope.voxels.settings import BlockShape


class BlockFrequencies(NamedTuple):
    """The normalized histograms of the blocks that are at least half foreground."""

    is_foreground: Array
    """One boolean for each block."""
    fractions: Array
    """(foreground blocks, categories) float32, in raster order. Each row sums to 1."""


def iterate_block_counts(planes: Iterable[Array], block_shape: BlockShape, category_count: int) -> Iterator[Array]:
    """Yield (rows, columns, 1 + `category_count`) uint16 histograms for each layer of blocks. Bin 0 is background.

    `planes` are uint8 images of categories. The last block along each axis may be smaller than `block_shape`.

    >>> next(iterate_block_counts([np.uint8([[0, 2, 1]])], (1, 1, 2), 2)).tolist()
    [[[1, 0, 1], [0, 1, 0]]]
    """
    block_depth, block_height, block_width = block_shape
    planes = iter(planes)
    for first_plane in planes:
        row_count = -(-first_plane.shape[0] // block_height)
        column_count = -(-first_plane.shape[1] // block_width)
        counts = np.zeros((row_count, column_count, category_count + 1), np.uint16)
        _accumulate_counts(first_plane, block_height, block_width, counts)
        for plane in islice(planes, block_depth - 1):
            _accumulate_counts(plane, block_height, block_width, counts)
        yield counts


def compute_block_frequencies(counts: Array, count_background: bool) -> BlockFrequencies:
    """Normalize the histograms on the last axis of `counts`. Bin 0 is dropped unless `count_background` is true.

    >>> frequencies = compute_block_frequencies(np.uint16([[3, 1, 0], [4, 1, 3]]), count_background=False)
    >>> frequencies.is_foreground.tolist(), frequencies.fractions.tolist()
    ([False, True], [[0.25, 0.75]])
    """
    is_foreground, fractions = _normalize_counts(counts.reshape(-1, counts.shape[-1]), 0 if count_background else 1)
    return BlockFrequencies(is_foreground.reshape(counts.shape[:-1]), fractions)


def classify_blocks(counts: Array, centroids: Array, count_background: bool) -> Array:
    """Return the uint8 number, from 1, of the centroid nearest to each block's frequencies, or 0 for background.

    >>> classify_blocks(np.uint16([[3, 1, 0], [4, 1, 3]]), np.eye(2), count_background=False).tolist()
    [0, 2]
    """
    frequencies = compute_block_frequencies(counts, count_background)
    scores = frequencies.fractions @ centroids.T.astype(np.float32)
    scores -= (centroids**2).sum(axis=1).astype(np.float32) / 2
    categories = np.zeros(frequencies.is_foreground.shape, np.uint8)
    categories[frequencies.is_foreground] = scores.argmax(axis=1) + 1
    return categories


@compile_kernel
def _accumulate_counts(plane: Array, block_height: int, block_width: int, counts: Array) -> None:
    """Add the categories of `plane` to `counts`. A block without foreground takes one addition."""
    width = plane.shape[1]
    bin_count = np.uint64(counts.shape[2])
    column_bits = np.empty(width, np.uint8)
    nonempty_blocks = np.empty(counts.shape[1], np.uint64)
    for block_row in range(len(counts)):
        band = plane[block_row * block_height : (block_row + 1) * block_height]
        band_counts = counts[block_row].ravel()
        column_bits[:] = 0
        for y in range(len(band)):
            row = band[y]
            for x in range(width):
                column_bits[x] |= row[x]
        nonempty_count = 0
        for block in range(counts.shape[1]):
            clipped_width = min(block_width, width - block * block_width)
            block_bits = 0
            for x in range(clipped_width):
                block_bits |= column_bits[np.uint64(block * block_width + x)]
            if block_bits:
                nonempty_blocks[nonempty_count] = block
                nonempty_count += 1
            else:
                counts[block_row, block, 0] += clipped_width * len(band)
        for x in range(block_width):
            block_count = nonempty_count
            if block_count and np.int64(nonempty_blocks[block_count - 1]) * block_width + x >= width:
                block_count -= 1  # The last block is clipped and has no column x.
            for y in range(len(band)):
                row = band[y]
                # Successive increments go to different blocks, which avoids a dependency between them.
                for index in range(block_count):
                    block_index = nonempty_blocks[index]
                    category = row[block_index * np.uint64(block_width) + np.uint64(x)]
                    band_counts[block_index * bin_count + category] += np.uint16(1)


@compile_vector_kernel
def _normalize_counts(counts: Array, first_bin: int) -> tuple[Array, Array]:
    column_count = counts.shape[1] - first_bin
    is_foreground = np.empty(len(counts), np.bool_)
    fractions = np.empty((len(counts), column_count), np.float32)
    row_count = 0
    for block in range(len(counts)):
        total = 0
        for category in range(counts.shape[1]):
            total += counts[block, category]
        is_foreground[block] = 2 * counts[block, 0] <= total
        if is_foreground[block]:
            excluded_count = counts[block, 0] if first_bin else 0
            scale = np.float32(1 / (total - excluded_count))
            for column in range(column_count):
                fractions[row_count, column] = counts[block, np.uint64(column + first_bin)] * scale
            row_count += 1
    return is_foreground, fractions[:row_count]
