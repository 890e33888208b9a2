"""Prediction in overlapping tiles, which bounds the memory that a network needs."""

from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np

from wellscope.core.arrays import Array
from wellscope.inference.sessions import Predictor


@dataclass(frozen=True)
class Tiling:
    """The tile geometry of a network, in pixels."""

    max_size: int
    """The limit on a tile's side length, without margins and before it is rounded up to `stride`."""
    margin: int
    """The context added on each side of a tile and cropped from its output. Twice this is a multiple of `stride`."""
    stride: int
    """The network's downsampling factor. The side lengths of its inputs are multiples of this."""


def predict_tiled(predictor: Predictor, plane: Array, tiling: Tiling, channel_count: int) -> Array:
    """Return the (`channel_count`, Y, X) float32 output of `predictor` for a (Y, X) `plane` of any size.

    The plane is reflected at its border, and divided into tiles of nearly equal size according to `tiling`.

    >>> tiling = Tiling(max_size=2, margin=1, stride=2)
    >>> predict_tiled(lambda tile: 2 * tile[None], np.array([[1, 2, 3]]), tiling, 1).tolist()
    [[[2.0, 4.0, 6.0]]]
    """
    height, width = plane.shape
    margin = tiling.margin
    output = np.empty((channel_count, height, width), np.float32)
    padded = np.pad(plane, (margin, margin + tiling.stride), mode="symmetric")
    tile_height = _compute_tile_length(height, tiling)
    tile_width = _compute_tile_length(width, tiling)
    for y, x in product(range(0, height, tile_height), range(0, width, tile_width)):
        output_tile = output[:, y : y + tile_height, x : x + tile_width]
        _, row_count, column_count = output_tile.shape
        input_height = _round_up(row_count, tiling.stride) + 2 * margin
        input_width = _round_up(column_count, tiling.stride) + 2 * margin
        prediction = predictor(padded[y : y + input_height, x : x + input_width])
        output_tile[...] = prediction[:, margin : margin + row_count, margin : margin + column_count]
    return output


def _compute_tile_length(axis_length: int, tiling: Tiling) -> int:
    tile_count = ceil(axis_length / tiling.max_size)
    return _round_up(axis_length / tile_count, tiling.stride)


def _round_up(length: float, multiple: int) -> int:
    return multiple * ceil(length / multiple)
