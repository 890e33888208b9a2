"""Flat-field correction, estimated from the images of a plate.

The model is `pixel = offset + gain * signal`. The background surface is measured directly, so the corrected background
is flat for any offset. The gain is that surface minus the offset, and the offset follows from how object intensity
varies with the background. Where the background is too low for that, the gain is a quadratic fit to object intensity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from wellscope.core.arrays import Array, compute_nanmedian
from wellscope.imaging.filters import blur, estimate_noise_std, resize, to_float32

MIN_FIELD_COUNT = 12
"""The number of fields that `estimate_illumination` requires."""

_GRID_SIZE = 12
"""Blocks along each axis of an image."""
_BLOCK_SIZE = 24
"""Sampled pixels along each axis of a block."""
_EVALUATION_GRID_SIZE = 128
"""Points along each axis at which a surface is evaluated before it is interpolated to the image's shape."""
_POLYNOMIAL_DEGREE = 4
_QUADRATIC_TERM_COUNT = 6
_MIN_GAIN = 0.1
_MIN_AMPLITUDE_SNR = 5
"""A block contains objects if its amplitude exceeds this multiple of the noise standard deviation."""
_MIN_AMPLITUDE_FRACTION = 0.35
"""It must also exceed this fraction of the field's 90th percentile, which excludes blocks with only object edges."""
_MIN_OBJECT_BLOCK_COUNT = 12
"""A field contributes to the gain if this many of its blocks contain objects."""
_MIN_BACKGROUND_FRACTION = 0.05
"""A background below this fraction of the object amplitude has been subtracted, and does not indicate the gain."""
_RELATIVE_AMPLITUDE_RANGE = (0.4, 1.8)
"""Amplitudes over their field's median are clipped to this range, which limits the influence of outliers."""
_MIN_F_RATIO = 5
"""The quadratic fit to object amplitudes is used from this F ratio."""
_MIN_OFFSET_CORRELATION = 0.85
"""Above this correlation between the background and the quadratic fit, the two determine the offset."""


@dataclass(frozen=True)
class FlatField:
    """Polynomial surfaces over an image. The field names are keys in saved calibrations."""

    background: tuple[float, ...]
    """Coefficients of the background, in counts."""
    gain: tuple[float, ...]
    """Coefficients of the relative gain, whose mean is 1."""
    level: float
    """The background after correction, in counts."""
    offset: float | None
    """The camera offset in counts, or None if the images do not determine it."""

    def correct_plane(self, plane: Array) -> Array:
        """Return the corrected (Y, X) `plane` as float32 counts, clipped at 0 if its dtype is unsigned."""
        scale, shift = _compute_correction(self, plane.shape)
        corrected = to_float32(plane) * scale
        corrected += shift
        if plane.dtype.kind == "u":
            np.maximum(corrected, 0, out=corrected)
        return np.asarray(corrected)


class _SurfaceFit(NamedTuple):
    coefficients: Array
    f_ratio: float


class _GainEstimate(NamedTuple):
    gain: Array
    offset: float | None


def compute_block_statistics(plane: Array) -> Array:
    """Return a (2, 12, 12) array, in counts: the background of each block of `plane`, and its object amplitude.

    The background is the 10th percentile, and the amplitude is the 99th minus that, or NaN without objects.
    """
    sample_shape = (_GRID_SIZE * _BLOCK_SIZE, _GRID_SIZE * _BLOCK_SIZE)
    samples = cv2.resize(blur(plane, 1.0), sample_shape, interpolation=cv2.INTER_NEAREST)
    blocks = samples.reshape(_GRID_SIZE, _BLOCK_SIZE, _GRID_SIZE, _BLOCK_SIZE).swapaxes(1, 2)
    sorted_blocks = np.sort(blocks.reshape(_GRID_SIZE, _GRID_SIZE, -1))
    backgrounds = sorted_blocks[..., _BLOCK_SIZE**2 // 10]
    amplitudes = sorted_blocks[..., -(_BLOCK_SIZE**2) // 100] - backgrounds
    min_amplitude = max(
        _MIN_AMPLITUDE_SNR * estimate_noise_std(plane), _MIN_AMPLITUDE_FRACTION * np.percentile(amplitudes, 90)
    )
    return np.stack([backgrounds, np.where(amplitudes > min_amplitude, amplitudes, np.nan)])


def estimate_illumination(block_statistics: Sequence[Array]) -> FlatField | None:
    """Return the flat field of one channel, or None if its illumination is uniform.

    `block_statistics` holds the result of `compute_block_statistics` for at least `MIN_FIELD_COUNT` fields.
    """
    basis = _build_polynomial_basis(_GRID_SIZE)
    statistics = np.stack(block_statistics).reshape(len(block_statistics), 2, -1)
    backgrounds, amplitudes = statistics.swapaxes(0, 1).astype(np.float64)
    field_levels = np.percentile(backgrounds, 30, axis=1, keepdims=True)
    centered = backgrounds - field_levels
    coefficients = _fit_coefficients(basis, _estimate_block_backgrounds(centered) + np.median(field_levels))
    surface = basis @ coefficients
    level = float(surface.mean())
    background_variation = surface - level

    # The variation is significant if it exceeds the difference between fits to the even and the odd fields.
    even_surface = basis @ _fit_coefficients(basis, _estimate_block_backgrounds(centered[0::2]))
    odd_surface = basis @ _fit_coefficients(basis, _estimate_block_backgrounds(centered[1::2]))
    has_variation = background_variation.var() > np.var(even_surface - odd_surface) + 1e-12 * level**2
    if not has_variation:
        coefficients = np.zeros_like(coefficients)
        coefficients[0] = level
        background_variation = np.zeros_like(background_variation)

    gain, offset = _estimate_gain(amplitudes, basis, background_variation, level)
    if not has_variation and np.ptp(gain) == 0:
        return None
    return FlatField(tuple(coefficients.tolist()), tuple(_fit_coefficients(basis, gain).tolist()), level, offset)


@lru_cache(maxsize=8)
def _compute_correction(flat_field: FlatField, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the images `scale` and `shift` for which the corrected plane is `plane * scale + shift`."""
    background = _evaluate_surface(flat_field.background, shape)
    scale = 1 / np.maximum(_evaluate_surface(flat_field.gain, shape), np.float32(_MIN_GAIN))
    return scale, np.float32(flat_field.level) - background * scale


def _evaluate_surface(coefficients: tuple[float, ...], shape: tuple[int, ...]) -> Array:
    values = _build_polynomial_basis(_EVALUATION_GRID_SIZE) @ coefficients
    return resize(to_float32(values.reshape(_EVALUATION_GRID_SIZE, _EVALUATION_GRID_SIZE)), shape)


def _build_polynomial_basis(grid_size: int) -> Array:
    """Return the (blocks, terms) monomials in y and x, by ascending degree, at block centers within -1 to 1."""
    centers = (2 * np.arange(grid_size) + 1) / grid_size - 1
    y = np.repeat(centers, grid_size)
    x = np.tile(centers, grid_size)
    return np.column_stack(
        [y**power * x ** (degree - power) for degree in range(_POLYNOMIAL_DEGREE + 1) for power in range(degree + 1)]
    )


def _fit_coefficients(basis: Array, values: Array) -> Array:
    return np.asarray(np.linalg.lstsq(basis, values)[0])


def _fit_mean_surface(samples: Array, basis: Array) -> _SurfaceFit:
    """Fit each row of the (fields, blocks) `samples`, ignoring NaN. Return the mean fit, and its F ratio."""
    coefficients = np.empty((len(samples), basis.shape[1]))
    for field_index, values in enumerate(samples):
        is_finite = np.isfinite(values)
        coefficients[field_index] = _fit_coefficients(basis[is_finite], values[is_finite])
    surfaces = coefficients @ basis.T
    surfaces -= surfaces.mean(axis=1, keepdims=True)
    null_variance = surfaces.var(axis=0, ddof=1).mean() / len(samples)
    f_ratio = np.mean(surfaces.mean(axis=0) ** 2) / (null_variance + 1e-30)
    return _SurfaceFit(coefficients.mean(axis=0), float(f_ratio))


def _estimate_block_backgrounds(backgrounds: Array) -> Array:
    """Return the median of each block's lower mode over the fields, because objects only increase the intensity."""
    percentile_10, percentile_35 = np.percentile(backgrounds, [10, 35], axis=0)
    is_background = backgrounds <= percentile_10 + 3 * np.median(percentile_35 - percentile_10)
    return compute_nanmedian(np.where(is_background, backgrounds, np.nan))


def _estimate_gain(amplitudes: Array, basis: Array, background_variation: Array, level: float) -> _GainEstimate:
    """Estimate each block's gain from (fields, blocks) `amplitudes`, and the background's variation around `level`."""
    amplitudes = amplitudes[np.isfinite(amplitudes).sum(axis=1) >= _MIN_OBJECT_BLOCK_COUNT]
    min_level = _MIN_BACKGROUND_FRACTION * np.nanmedian(amplitudes) if len(amplitudes) else 0
    # The fallback assumes an offset of 0, which can only undercorrect.
    fallback_gain = 1 + background_variation / level if level > min_level else np.ones(len(background_variation))
    if len(amplitudes) < MIN_FIELD_COUNT / 2:
        return _GainEstimate(fallback_gain, None)

    relative_amplitudes = amplitudes / np.nanmedian(amplitudes, axis=1, keepdims=True)
    quadratic_basis = basis[:, :_QUADRATIC_TERM_COUNT]
    fit = _fit_mean_surface(np.clip(relative_amplitudes, *_RELATIVE_AMPLITUDE_RANGE), quadratic_basis)
    if fit.f_ratio < _MIN_F_RATIO:
        return _GainEstimate(fallback_gain, None)

    quadratic_surface = quadratic_basis @ fit.coefficients
    object_gain = quadratic_surface / np.mean(quadratic_surface)
    if background_variation.any() and np.corrcoef(object_gain, background_variation)[0, 1] > _MIN_OFFSET_CORRELATION:
        background_signal = float(background_variation @ background_variation / (background_variation @ object_gain))
        if level > 0:
            background_signal = min(background_signal, level)
        return _GainEstimate(1 + background_variation / background_signal, level - background_signal)
    return _GainEstimate(object_gain, None)
