"""Projections of a stack that read one plane at a time: maximum intensity and best focus."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import to_float32

_WINDOW_SIZE_PX = 11


class FocusProjection(NamedTuple):
    """An all-in-focus float32 `image`, and the int32 Z index that each of its pixels comes from."""

    image: Array
    plane_indices: Array


def project_maximum(planes: Iterable[Array]) -> Array:
    """Return the pixelwise maximum of one or more `planes`, in their dtype.

    >>> project_maximum(np.array([[[1, 5]], [[3, 2]]])).tolist()
    [[3, 5]]
    """
    return reduce(np.maximum, planes)


def compute_sharpness(plane: Array, window_size: int = _WINDOW_SIZE_PX) -> Array:
    """Return the gradient magnitude of the local standard deviation of `plane` (Mergenthaler et al. 2021).

    The plane is 3 x 3 median-filtered first. `window_size` is the side length of the neighborhood in pixels.
    """
    window_shape = (window_size, window_size)
    smoothed = cv2.medianBlur(to_float32(plane), 3)
    smoothed -= smoothed[0, 0]  # Reduces float32 cancellation in the variance.
    variance = cv2.sqrBoxFilter(smoothed, cv2.CV_32F, window_shape) - cv2.blur(smoothed, window_shape) ** 2
    local_std = np.sqrt(np.maximum(variance, 0))
    return np.asarray(cv2.magnitude(cv2.Sobel(local_std, cv2.CV_32F, 1, 0), cv2.Sobel(local_std, cv2.CV_32F, 0, 1)))


def project_best_focus(planes: Iterable[Array], window_size: int = _WINDOW_SIZE_PX) -> FocusProjection:
    """Take each pixel from the one of `planes` that is sharpest within `window_size` pixels; from the first if tied."""
    max_sharpness: Array = np.empty(0)
    image: Array = np.empty(0)
    plane_indices: Array = np.empty(0)
    for z, plane in enumerate(planes):
        # The gradient vanishes on a ridge, so it is averaged over the neighborhood.
        sharpness = cv2.blur(compute_sharpness(plane, window_size), (window_size, window_size))
        if z == 0:
            max_sharpness = sharpness
            image = to_float32(plane).copy()
            plane_indices = np.zeros(plane.shape, np.int32)
        is_sharper = sharpness > max_sharpness
        np.maximum(max_sharpness, sharpness, out=max_sharpness)
        np.copyto(image, plane, where=is_sharper, casting="unsafe")
        np.copyto(plane_indices, z, where=is_sharper)
    return FocusProjection(image, plane_indices)
