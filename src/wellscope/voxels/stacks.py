"""Stacks that are read one plane at a time, and estimation of their intensity bounds, thresholds and focus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array
from wellscope.errors import InputError
from wellscope.imaging.filters import blur, estimate_noise_std
from wellscope.imaging.thresholds import compute_max_correlation_threshold

_SAMPLED_VOXEL_COUNT = 200_000
_NOISE_ROW_COUNT = 16
_BOUND_QUANTILES = (0.05, 0.95)
_MIN_THRESHOLD_MARGIN_STD = 1.5
"""A plane's threshold is valid if it exceeds the median background by this many noise standard deviations."""
_FALLBACK_THRESHOLD_MARGIN_STD = 6
"""Without a valid threshold, a channel's threshold exceeds each plane's median by this many."""
_BAND_PASS_SIGMAS_PX = (1.2, 2.0)
_BAND_PASS_NOISE_GAIN = 0.0166
"""The fraction of the variance of white noise that the difference of these two Gaussians passes."""
_MAX_FOCUS_PIXEL_COUNT = 1024 * 1024
"""A larger plane is subsampled by 2 for its focus score."""
_MIN_RELATIVE_FOCUS = 0.1


class PlaneSequence(Protocol):
    """The (Y, X) planes of one channel, which may be read on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, z: int, /) -> Array: ...


Stack = Sequence[PlaneSequence]
"""`stack[channel][z]` is a plane. A (C, Z, Y, X) array is a stack, and so are the channels of a field."""


class GainCorrectedStack(list[PlaneSequence]):
    """A stack whose intensities above `background_levels` are `gains` times those of the reference.

    The planes are unchanged; `adjust_bounds` applies the correction to the intensity bounds instead.
    """

    def __init__(self, stack: Stack, background_levels: Array, gains: Array) -> None:
        super().__init__(stack)
        self.background_levels = background_levels
        self.gains = gains


def adjust_bounds(stack: Stack, bounds: ArrayLike) -> Array:
    """Convert the (channels, 2) reference intensities `bounds` to the counts of `stack`, if it has gains.

    >>> adjust_bounds(GainCorrectedStack([np.ones((1, 2, 2))], np.array([100]), np.array([2])), [[100, 150]]).tolist()
    [[100, 200]]
    """
    if not isinstance(stack, GainCorrectedStack):
        return np.asarray(bounds)
    background_levels = stack.background_levels[:, None]
    return np.asarray(background_levels + (bounds - background_levels) * stack.gains[:, None])


def validate_stack(stack: Stack | Array) -> Stack:
    """Return `stack` as a sequence of channels. An array must be (C, Z, Y, X), numeric and finite."""
    if not isinstance(stack, np.ndarray):
        return stack
    if stack.ndim != 4 or not stack.size or stack.dtype.kind not in "buif":
        raise InputError(
            f"A stack must be a numeric (C, Z, Y, X) array, not one of shape {stack.shape} and type {stack.dtype}. "
            "Give a 2D image one plane: x[:, None]."
        )
    if stack.dtype.kind == "f" and not np.isfinite(stack).all():
        raise InputError("A stack contains NaN or infinite voxels. Replace them first.")
    return list(stack)


def estimate_plane_noise(plane: Array) -> float:
    """Return the noise standard deviation of `plane` in counts, from a subsample of its rows."""
    return estimate_noise_std(plane[:: max(1, len(plane) // _NOISE_ROW_COUNT)])


@dataclass(frozen=True)
class VoxelSample:
    """A random sample of one stack's voxels, on the reference intensity scale."""

    voxels: Array
    """(planes, samples, channels) float32."""
    noise_stds: Array
    """For each channel, the minimum over the planes."""

    @classmethod
    def from_stack(cls, stack: Stack, seed: int) -> Self:
        """Sample the same pixels, selected by `seed`, from each plane of `stack`. Each plane is read once."""
        rng = np.random.default_rng(seed)
        depth = len(stack[0])
        plane_samples = []
        plane_noise_stds = []
        for z in range(depth):
            planes = [channel[z] for channel in stack]
            if z == 0:
                sample_count = min(planes[0].size, _SAMPLED_VOXEL_COUNT // depth)
                indices = np.sort(rng.choice(planes[0].size, sample_count, replace=False))
            plane_samples.append(np.column_stack([plane.ravel()[indices] for plane in planes]))
            plane_noise_stds.append([estimate_plane_noise(plane) for plane in planes])
        voxels = np.array(plane_samples)
        noise_stds = np.min(plane_noise_stds, axis=0)
        if isinstance(stack, GainCorrectedStack):
            voxels = (voxels - stack.background_levels) / stack.gains + stack.background_levels
            noise_stds = noise_stds / stack.gains
        return cls(voxels.astype(np.float32), noise_stds)


def estimate_intensity_bounds(samples: Sequence[VoxelSample], quantile: float) -> tuple[Array, Array]:
    """Return the (channels, 2) bounds and each channel's foreground threshold, in counts.

    The bounds are the medians of the samples' 5% and 95% quantiles. The threshold is the `quantile` of the planes'
    thresholds. In a sparse stack both would describe noise, so a plane with only noise contributes no threshold, and
    the upper bound is at least the threshold.
    """
    sample_bounds = [np.quantile(sample.voxels, _BOUND_QUANTILES, axis=(0, 1)).T for sample in samples]
    bounds = np.median(sample_bounds, axis=0).astype(float)
    thresholds = np.array([_estimate_threshold(samples, channel, quantile) for channel in range(len(bounds))])
    bounds[:, 1] = np.maximum(bounds[:, 1], thresholds)
    bounds[bounds[:, 1] <= bounds[:, 0], 1] += 1  # The range is a divisor.
    return bounds, thresholds


def _estimate_threshold(samples: Sequence[VoxelSample], channel: int, quantile: float) -> float:
    thresholds = []
    noise_limits = []
    for sample in samples:
        noise_std = sample.noise_stds[channel]
        for values in sample.voxels[..., channel]:
            noise_limits.append(np.median(values) + _FALLBACK_THRESHOLD_MARGIN_STD * noise_std)
            threshold = compute_max_correlation_threshold(values)
            if (
                values.max()
                > threshold
                > np.median(values[values <= threshold]) + _MIN_THRESHOLD_MARGIN_STD * noise_std
            ):
                thresholds.append(threshold)
    if thresholds:
        return float(np.quantile(thresholds, quantile))
    return float(np.nextafter(np.float32(max(noise_limits) + 1e-6), np.inf))  # Strictly above a constant channel.


def find_focused_planes(stack: Stack, bounds: Array) -> range:
    """Return the range from the first to the last plane whose focus score is at least 10% of the maximum.

    Each channel's score is normalized by its (channels, 2) intensity `bounds`.
    """
    intensity_ranges = bounds[:, 1] - bounds[:, 0]
    scores = np.zeros(len(stack[0]))
    for z in range(len(scores)):
        for channel, intensity_range in zip(stack, intensity_ranges, strict=True):
            scores[z] += _score_focus(channel[z]) / intensity_range**2
    focused_indices = np.flatnonzero(scores >= _MIN_RELATIVE_FOCUS * scores.max())
    return range(focused_indices[0], focused_indices[-1] + 1)


def _score_focus(plane: Array) -> float:
    """Return the band-pass power of `plane` minus that of its noise."""
    if plane.size > _MAX_FOCUS_PIXEL_COUNT:
        plane = plane[::2, ::2]
    fine_sigma, coarse_sigma = _BAND_PASS_SIGMAS_PX
    band_pass = cv2.subtract(blur(plane, fine_sigma), blur(plane, coarse_sigma))
    return max(float(np.mean(band_pass**2)) - _BAND_PASS_NOISE_GAIN * estimate_noise_std(plane) ** 2, 0)
