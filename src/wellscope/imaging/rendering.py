"""RGB images of fields and objects, at a fixed contrast, with outlines."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import resize, resize_labels, to_float32

Color = tuple[int, int, int]
"""Red, green and blue, from 0 to 255."""
PREVIEW_SIDE = 640
"""The longer side of a field's preview, in pixels."""
CROP_SIDE = 80
"""The side of an object's thumbnail, in pixels."""
WHITE: Color = (255, 255, 255)
ORANGE: Color = (255, 200, 60)
RED: Color = (255, 80, 80)
_NUCLEAR_COLOR: Color = (70, 110, 255)
_STAIN_COLORS: tuple[Color, ...] = ((60, 255, 60), (255, 60, 200), (255, 170, 0), (0, 220, 220), (160, 160, 160))
_ADDED_OUTLINE_COLORS: tuple[Color, ...] = ((0, 255, 255), (255, 0, 0), (170, 110, 255), (200, 255, 0), (0, 120, 255))
_GAMMA = 0.8
"""Keeps a dim cytoplasm visible."""
_MANY_CHANNELS = 4
_MANY_CHANNELS_BRIGHTNESS = 0.7
_OUTLINE_OPACITY = 0.6
_MAX_PREVIEW_SCALE_FACTOR = 3
_JPEG_QUALITY = 75
_GOLDEN_RATIO_CONJUGATE = 0.618034


class Outline(NamedTuple):
    """A (Y, X) label image whose boundaries are drawn in `color`."""

    labels: Array
    color: Color


def assign_channel_colors(channels: Sequence[str], nuclear_channel: str | None) -> dict[str, Color]:
    """Return a color for each of `channels`: white for a single one, else blue for `nuclear_channel`.

    >>> assign_channel_colors(["DNA"], "DNA")
    {'DNA': (255, 255, 255)}
    """
    if len(channels) == 1:
        return {channels[0]: WHITE}
    stain_colors = cycle(_STAIN_COLORS)
    return {channel: _NUCLEAR_COLOR if channel == nuclear_channel else next(stain_colors) for channel in channels}


def generate_outline_colors(count: int) -> list[Color]:
    """Return `count` colors for the object sets that a user adds. They repeat after five."""
    return list(islice(cycle(_ADDED_OUTLINE_COLORS), count))


def compose_rgb_image(
    planes: Mapping[str, Array],
    intensity_ranges: Mapping[str, tuple[float, float]],
    colors: Mapping[str, Color],
    shape: Sequence[int],
) -> Array:
    """Return the sum of `planes` as 8-bit RGB of `shape` (Y, X). Each channel's range maps onto its color."""
    rgb_image: Array = np.zeros((*shape, 3), np.uint8)
    ramp = np.linspace(0, 1, 256)[:, None] ** _GAMMA
    if len(planes) >= _MANY_CHANNELS:
        ramp *= _MANY_CHANNELS_BRIGHTNESS
    for channel, plane in planes.items():
        low, high = intensity_ranges[channel]
        above_background = np.maximum(resize(to_float32(plane), shape) - np.float32(low), 0)
        levels = cv2.convertScaleAbs(above_background, alpha=255 / (high - low))
        color_map = (ramp * colors[channel]).astype(np.uint8)[:, None]
        rgb_image = cv2.add(rgb_image, cv2.applyColorMap(levels, color_map))
    return rgb_image


def draw_outlines(rgb_image: Array, outlines: Sequence[Outline]) -> Array:
    """Draw `outlines` onto `rgb_image` in place, the first on top, and return it. Labels are resized to fit."""
    pixels = rgb_image.reshape(-1, 3)
    for outline in reversed(outlines):
        labels = resize_labels(outline.labels, rgb_image.shape[:2])
        is_boundary = np.zeros(labels.shape, bool)
        is_boundary[1:] = labels[1:] != labels[:-1]
        is_boundary[:, 1:] |= labels[:, 1:] != labels[:, :-1]
        indices = np.flatnonzero(is_boundary)
        pixels[indices] = (1 - _OUTLINE_OPACITY) * pixels[indices] + _OUTLINE_OPACITY * np.array(outline.color)
    return rgb_image


def compute_preview_shape(shape: Sequence[int]) -> tuple[int, int]:
    """Return the (Y, X) shape of the preview of an image of `shape`.

    >>> compute_preview_shape((1000, 2000))
    (320, 640)
    """
    scale_factor = min(PREVIEW_SIDE / max(shape), _MAX_PREVIEW_SCALE_FACTOR)
    return max(1, round(shape[0] * scale_factor)), max(1, round(shape[1] * scale_factor))


def crop_square(plane: Array, center: Sequence[float], side: int) -> Array:
    """Return the square of `side` pixels around `center` (y, x), with zeros beyond the image border.

    >>> crop_square(np.ones((4, 4), int), (0, 0), 2).tolist()
    [[0, 0], [0, 1]]
    """
    top, left = (int(coordinate) - side // 2 for coordinate in center)
    inside = plane[max(top, 0) : top + side, max(left, 0) : left + side]
    square = np.zeros((side, side), plane.dtype)
    row_offset = max(-top, 0)
    column_offset = max(-left, 0)
    square[row_offset : row_offset + inside.shape[0], column_offset : column_offset + inside.shape[1]] = inside
    return square


def generate_distinct_colors(count: int) -> Array:
    """Return (count + 1, 3) RGB values: black, then colors that differ clearly from their neighbors in the list."""
    indices = np.arange(count)
    hue = indices * _GOLDEN_RATIO_CONJUGATE % 1 * 179
    saturation = 230 - 70 * (indices % 3)
    value = 255 - 60 * (indices // 3 % 2)
    hsv = np.stack([hue, saturation, value], axis=1).astype(np.uint8)
    return np.vstack([np.zeros((1, 3), np.uint8), cv2.cvtColor(hsv[None], cv2.COLOR_HSV2RGB)[0]])


def encode_jpeg(rgb_image: Array) -> bytes:
    """Return the 8-bit `rgb_image` as a JPEG file."""
    bgr_image = cv2.cvtColor(rgb_image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr_image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def overlay_categories(rgb_image: Array, categories: Array) -> Array:
    """Return a gray copy of `rgb_image` colored by the (Y, X) map `categories`, in which 0 is background."""
    gray_image = cv2.cvtColor(cv2.cvtColor(rgb_image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    palette = generate_distinct_colors(max(1, int(categories.max())))
    colors = palette.take(resize_labels(categories, rgb_image.shape[:2]), axis=0)
    return cv2.addWeighted(gray_image, 0.7, colors, 0.5, 0)
