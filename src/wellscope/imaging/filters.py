"""Smoothing, resizing, and background and noise estimation, for planes and stacks."""

from collections.abc import Sequence

import cv2
import numpy as np

from wellscope.core.arrays import Array

_SAMPLE_PIXEL_COUNT = 65_536
_MIN_Z_SIGMA_PLANES = 0.3
"""Below this sigma, adjacent planes have under 0.4% weight, so smoothing along Z is skipped."""
_DOWNSCALED_SIGMA_PX = 4
"""A wide Gaussian is applied on a coarser grid, on which its sigma is at least this."""
_DOWNSCALED_OPENING_WIDTH_PX = 16
"""The background is estimated on a coarser grid, on which the structuring element has this diameter."""
_NORMAL_MAD = 0.6745
"""The median absolute deviation of the standard normal distribution."""
_QUANTIZATION_NOISE_STD = 0.29
"""The standard deviation of rounding to integers, 1 / sqrt(12), in counts."""


def to_float32(image: Array) -> Array:
    """Return `image` as C-contiguous float32, without rescaling. It is copied only if necessary."""
    return np.ascontiguousarray(image, dtype=np.float32)


def to_stack(image: Array) -> Array:
    """Return a (Y, X) `image` as a (1, Y, X) view, and a (Z, Y, X) one unchanged."""
    return image[None] if image.ndim == 2 else image


def blur(image: Array, sigma: float | Sequence[float]) -> Array:
    """Return the float32 Gaussian smoothing of a plane or stack, with reflection at the image border.

    `sigma` is in pixels: one value, or one for each axis. If it is 0 along Y or X, planes are not smoothed.
    """
    sigmas = np.broadcast_to(sigma, image.ndim)
    if image.ndim == 2:
        return _blur_plane(to_float32(image), float(sigmas[0]), float(sigmas[1]))
    planes = np.stack([blur(plane, tuple(sigmas[1:])) for plane in image])
    if len(planes) == 1 or sigmas[0] < _MIN_Z_SIGMA_PLANES:
        return planes
    columns = planes.reshape(len(planes), -1)
    smoothed = cv2.GaussianBlur(columns, (1, 0), sigmaX=1, sigmaY=float(sigmas[0]), borderType=cv2.BORDER_REFLECT)
    return smoothed.reshape(planes.shape)


def _blur_plane(plane: Array, sigma_y: float, sigma_x: float) -> Array:
    if min(sigma_y, sigma_x) <= 0:
        return plane.copy()
    step = int(min(sigma_y, sigma_x) / _DOWNSCALED_SIGMA_PX)
    if step < 2:
        return cv2.GaussianBlur(plane, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_REFLECT)
    # The Gaussian removes the frequencies that the coarser grid cannot represent.
    downscaled = rescale(plane, 1 / step)
    return resize(_blur_plane(downscaled, sigma_y / step, sigma_x / step), plane.shape)


def resize(plane: Array, shape: Sequence[int]) -> Array:
    """Return `plane` at `shape` (Y, X): area-averaged if it has fewer rows, otherwise bilinearly interpolated.

    A plane that already has `shape` is returned without a copy.
    """
    if tuple(shape) == plane.shape[:2]:
        return plane
    interpolation = cv2.INTER_AREA if shape[0] < plane.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(plane, (shape[1], shape[0]), interpolation=interpolation)


def rescale(plane: Array, scale_factor: float) -> Array:
    """Return `plane` resized by `scale_factor`, with at least one pixel along each axis."""
    return resize(plane, [max(1, round(length * scale_factor)) for length in plane.shape[:2]])


def resize_labels(label_image: Array, shape: Sequence[int]) -> Array:
    """Return the (Y, X) `label_image` at `shape`, by nearest-neighbor sampling.

    >>> resize_labels(np.array([[1, 2]]), (1, 4)).tolist()
    [[1, 1, 2, 2]]
    """
    rows, columns = (
        ((np.arange(output_length) + 0.5) * input_length / output_length).astype(np.intp)
        for output_length, input_length in zip(shape, label_image.shape, strict=True)
    )
    return np.asarray(label_image.take(rows, axis=0).take(columns, axis=1))


def build_disk_kernel(radius: float) -> Array:
    """Return a uint8 structuring element that is 1 within `radius` pixels of its center.

    >>> build_disk_kernel(1).tolist()
    [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    """
    offsets = np.arange(-int(radius), int(radius) + 1)
    return (offsets[:, None] ** 2 + offsets**2 <= radius**2).astype(np.uint8)


def estimate_background(plane: Array, width: float) -> Array:
    """Return the smoothed morphological opening of `plane`, which lacks bright structures under `width` pixels wide."""
    step = max(1.0, width / _DOWNSCALED_OPENING_WIDTH_PX)
    downscaled = blur(rescale(to_float32(plane), 1 / step), 1.0)
    radius = width / step / 2
    opened = cv2.morphologyEx(downscaled, cv2.MORPH_OPEN, build_disk_kernel(max(1.0, radius)))
    return resize(blur(opened, radius / 2), plane.shape)


def sample_pixels(image: Array, target_count: int = _SAMPLE_PIXEL_COUNT) -> Array:
    """Return a 1D sample of `image` on a regular grid: `target_count` to 4 times as many pixels, or all if fewer.

    >>> sample_pixels(np.arange(16).reshape(4, 4), 4).tolist()
    [0, 2, 8, 10]
    """
    step = max(1, int(np.sqrt(image.size / target_count)))
    return image[..., ::step, ::step].ravel()


def estimate_noise_std(image: Array) -> float:
    """Return the standard deviation of the pixel noise in counts, from the median absolute second difference along X.

    The result is 0 if `image` has under 5 columns. For other integer images it is at least the quantization noise.
    """
    row_step = max(1, image.size // _SAMPLE_PIXEL_COUNT)
    rows = to_float32(image.reshape(-1, image.shape[-1])[::row_step])
    if rows.shape[1] < 5:
        return 0.0
    # The lag is 2 pixels, because cameras and resampling correlate the noise of adjacent pixels.
    second_differences = np.abs(rows[:, 4:] - 2 * rows[:, 2:-2] + rows[:, :-4]).ravel()
    # The stencil (1, -2, 1) multiplies the variance by 6.
    noise_std = float(np.median(second_differences)) / (_NORMAL_MAD * np.sqrt(6))
    min_std = _QUANTIZATION_NOISE_STD if np.issubdtype(image.dtype, np.integer) else 0.0
    return max(float(noise_std), min_std)
