"""A simulated microscope: point spread function, vignetting, shot noise, read noise and a camera offset."""

import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur

_SATURATION_LEVEL = 65535
"""The largest value of a 16-bit camera, in counts."""


def compute_vignetting(shape: tuple[int, ...], strength: float) -> Array:
    """Return a (Y, X) gain that is 1 near the center and about `1 - strength` in the corners.

    The last two entries of `shape` are Y and X. The maximum is slightly off center, as in a real microscope.

    >>> round(float(compute_vignetting((101, 101), 0.5).max()), 3)
    1.0
    """
    y, x = np.meshgrid(np.linspace(-0.9, 1.1, shape[-2]), np.linspace(-1.05, 0.95, shape[-1]), indexing="ij")
    return np.asarray(1 - strength * (y**2 + x**2) / 2, dtype=np.float32)


def simulate_acquisition(
    rng: Generator,
    photons: Array,
    *,
    psf_sigma: float | tuple[float, ...] = 1.0,
    vignetting_strength: float = 0.25,
    offset: float = 100.0,
    read_noise: float = 3.0,
) -> Array:
    """Return the uint16 image that a camera with a gain of 1 records of the plane or stack `photons`.

    `psf_sigma` is in pixels: one value, or one for each axis. `vignetting_strength` is the fraction of the intensity
    that is lost in the corners. `offset` and the standard deviation `read_noise` are in counts.

    >>> simulate_acquisition(np.random.default_rng(0), np.zeros((1, 3)), read_noise=0).tolist()
    [[100, 100, 100]]
    """
    signal = blur(photons, psf_sigma) * compute_vignetting(photons.shape, vignetting_strength)
    noise_std = np.sqrt(np.maximum(signal, 0) + read_noise**2)
    noise = rng.standard_normal(signal.shape, dtype=np.float32) * noise_std
    return np.asarray(np.clip(np.rint(signal + noise + offset), 0, _SATURATION_LEVEL), dtype=np.uint16)
