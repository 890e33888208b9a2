"""Simulated fields of nuclei over the range of conditions that a segmenter must handle.

Lengths are fractions of the nuclear diameter and intensities are relative to a typical nucleus, unless stated.
The ranges are chosen by eye; the training data of the nucleus model depends on them and on the order of the draws.
"""

import cv2
import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur
from wellscope.simulate.optics import simulate_acquisition
from wellscope.simulate.shapes import (
    find_contact_pixels,
    generate_polygon,
    generate_texture,
    rasterize_polygons,
    sample_points,
)

_AREA_FRACTIONS = (0.02, 0.08, 0.2, 0.35, 0.55, 0.75)
_MITOTIC_FRACTIONS = (0, 0.03, 0.1)
_MITOTIC_DIAMETER_RATIO = 0.7
_MITOTIC_INTENSITY_RATIO = 2.2
_RELATIVE_PSF_SIGMAS = (0.02, 0.03, 0.045, 0.06, 0.09)
_MIN_PHOTON_COUNT = 25
_MAX_PHOTON_COUNT = 4000
_CHROMOCENTER_PROBABILITY = 0.3
_BRIGHT_BOUNDARY_PROBABILITY = 0.2
_CYTOPLASM_PROBABILITY = 0.45
_FIBER_PROBABILITY = 0.1


def render_nuclei(
    rng: Generator, label_image: Array, diameter: float, intensities: Array, texture_strength: float
) -> Array:
    """Return a float32 nuclear stain with textured chromatin, dark nucleoli and dim contacts between nuclei.

    `intensities[label - 1]` is the level of each nucleus in `label_image`, and `diameter` is in pixels.
    `texture_strength` is the standard deviation of the log intensity within a nucleus.
    """
    shape = label_image.shape
    texture_sigma = max(0.6, diameter * rng.uniform(0.025, 0.07))
    texture_gain = np.exp(texture_strength * generate_texture(rng, shape, texture_sigma))
    is_nucleolus = generate_texture(rng, shape, max(0.8, diameter * 0.08)) > 1.3
    nucleolus_gain = 1 - min(0.7, 2.5 * texture_strength) * blur(is_nucleolus, 0.7)
    contact_weights = np.minimum(1, 1.5 * blur(find_contact_pixels(label_image), max(0.5, diameter * 0.04)))
    contact_gain = 1 - contact_weights * rng.uniform(0.15, 0.6)
    levels = np.concatenate([[0], intensities])[label_image]
    return np.asarray(levels * texture_gain * nucleolus_gain * contact_gain, dtype=np.float32)


def nuclei_field(
    seed: int | Generator = 0, *, size: int = 256, diameter: float = 20, cover: float | None = None
) -> tuple[Array, Array]:
    """Simulate nuclei with random shape, texture, mitoses, cytoplasmic signal, debris, blur, vignetting and noise.

    Parameters:
        seed: The random seed, or a generator to draw from.
        size: The side of the square image, in pixels.
        diameter: The median diameter of a nucleus, in pixels.
        cover: The target fraction of the area under nuclei: 0 is an empty field, 0.7 dense tissue. Default: random.

    Returns:
        The uint16 image and its ground-truth label image, both (Y, X).

    >>> image, label_image = nuclei_field(size=64, cover=0.2)
    >>> image.shape, int(label_image.max())
    ((64, 64), 3)
    """
    rng = np.random.default_rng(seed)
    shape = (size, size)
    area_fraction = float(rng.choice(_AREA_FRACTIONS)) if cover is None else cover
    max_count = int(np.ceil(area_fraction * size**2 / (np.pi * diameter**2 / 4)))
    centers = sample_points(rng, shape, max_count, diameter * rng.uniform(0.72, 1.0))
    count = len(centers)
    is_mitotic = rng.random(count) < rng.choice(_MITOTIC_FRACTIONS)
    label_image = rasterize_polygons(shape, centers, _generate_nucleus_polygons(rng, diameter, is_mitotic))

    intensities = rng.lognormal(0, rng.uniform(0.08, 0.5), count) * np.where(is_mitotic, _MITOTIC_INTENSITY_RATIO, 1)
    signal = render_nuclei(rng, label_image, diameter, intensities, rng.uniform(0.02, 0.3))
    signal = _apply_chromatin_pattern(rng, signal, label_image, diameter)
    signal = signal + _simulate_artifacts(rng, label_image, diameter)
    photon_count = np.exp(rng.uniform(np.log(_MIN_PHOTON_COUNT), np.log(_MAX_PHOTON_COUNT)))
    image = simulate_acquisition(
        rng,
        signal * photon_count,
        psf_sigma=max(0.5, diameter * rng.choice(_RELATIVE_PSF_SIGMAS)),
        vignetting_strength=rng.uniform(0, 0.6),
        offset=rng.uniform(20, 2000),
        read_noise=rng.uniform(1, 6),
    )
    return image, label_image


def _generate_nucleus_polygons(rng: Generator, diameter: float, is_mitotic: Array) -> list[Array]:
    """Return a polygon for each nucleus. Mitotic nuclei are smaller, more elongated and rougher."""
    count = len(is_mitotic)
    diameters = diameter * rng.lognormal(0, rng.uniform(0.06, 0.22), count)
    diameters *= np.where(is_mitotic, _MITOTIC_DIAMETER_RATIO, 1)
    elongations = 1 + rng.uniform(0.1, 1.3) * rng.gamma(3, 1 / 3, count)
    elongations += np.where(is_mitotic, rng.uniform(0, 2, count), 0)
    roughnesses = rng.uniform(0.02, 0.14) + np.where(is_mitotic, 0.15, 0)
    return [generate_polygon(rng, *parameters) for parameters in zip(diameters, elongations, roughnesses, strict=True)]


def _apply_chromatin_pattern(rng: Generator, signal: Array, label_image: Array, diameter: float) -> Array:
    """Return `signal` with a brighter or dimmer nuclear boundary, and in some fields with bright chromocenters."""
    is_interior = (label_image > 0) & ~find_contact_pixels(label_image)
    boundary_distances = cv2.distanceTransform(is_interior.astype(np.uint8), cv2.DIST_L2, 5) / diameter
    if rng.random() < _CHROMOCENTER_PROBABILITY:
        contrast = rng.uniform(0.4, 2)
        is_chromocenter = generate_texture(rng, label_image.shape, max(0.6, diameter * 0.035)) > 1.6
        signal = signal * np.where(is_chromocenter, 1 + contrast, 1)
    if rng.random() < _BRIGHT_BOUNDARY_PROBABILITY:
        return np.asarray(signal * (0.6 + rng.uniform(0.3, 1.0) * np.exp(-boundary_distances / 0.08)))
    return np.asarray(signal * (1 - rng.uniform(0, 0.6) * np.exp(-boundary_distances / 0.15)))


def _simulate_artifacts(rng: Generator, label_image: Array, diameter: float) -> Array:
    """Return the non-nuclear signal: uneven background, cytoplasm, debris and out-of-focus objects."""
    shape = label_image.shape
    background_level = rng.uniform(0, 0.5) * rng.random()
    background = background_level * np.exp(rng.uniform(0, 0.5) * generate_texture(rng, shape, diameter * 2.5))
    if rng.random() < _CYTOPLASM_PROBABILITY and label_image.any():
        density = blur(label_image > 0, diameter * 0.6) * np.exp(0.5 * generate_texture(rng, shape, diameter * 0.4))
        cytoplasm = blur(density > rng.uniform(0.08, 0.25), diameter * 0.08) * (0.6 + np.minimum(density, 0.8))
        cytoplasm_level = rng.uniform(0.04, 0.3)
        texture_gain = np.exp(0.2 * generate_texture(rng, shape, diameter * 0.1))
        background = background + cytoplasm_level * cytoplasm * texture_gain

    debris_count = rng.poisson(rng.choice([0, 0, 4, 15]))
    debris = _draw_disks(rng, len(label_image), debris_count, diameter, (0.02, 0.09), (0.5, 5))
    if rng.random() < _FIBER_PROBABILITY:
        start = rng.uniform(0, len(label_image), 2)
        steps = rng.normal(rng.normal(0, 8, 2), 4, (12, 2))
        vertices = (start + np.cumsum(steps, axis=0)).astype(np.int32)
        cv2.polylines(debris, [vertices], False, (rng.uniform(0.5, 3),), max(1, int(diameter * 0.15)))

    defocused_count = rng.poisson(rng.choice([0, 0, 0, 2]))
    defocused = _draw_disks(rng, len(label_image), defocused_count, diameter, (0.3, 1.2), (1, 8))
    return np.asarray(background + debris + blur(defocused, diameter * rng.uniform(0.5, 1.0)))


def _draw_disks(
    rng: Generator,
    size: int,
    count: int,
    diameter: float,
    radius_range: tuple[float, float],
    intensity_range: tuple[float, float],
) -> Array:
    """Return a square image of `count` random disks. `radius_range` is in multiples of `diameter`."""
    image = np.zeros((size, size), np.float32)
    for _ in range(count):
        radius = int(diameter * rng.uniform(*radius_range))
        center = rng.integers(0, size, 2).tolist()
        cv2.circle(image, center, radius, (rng.uniform(*intensity_range),), cv2.FILLED)
    return image
