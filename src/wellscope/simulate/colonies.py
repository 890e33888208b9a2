"""Simulated colonies in phase contrast."""

import cv2
import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur
from wellscope.simulate.fields import SimulatedField
from wellscope.simulate.optics import simulate_acquisition
from wellscope.simulate.shapes import MAX_ANGLE, generate_polygon, generate_texture, sample_points

COLONY_KINDS = ("round", "grape-like", "stellate")
_CORE_DIAMETER_RATIOS = {"round": 1.0, "grape-like": 0.75, "stellate": 0.7}
_ROUGHNESS = 0.03
_BACKGROUND_PHOTON_COUNT = 4000
_WELL_RADIUS_RATIO = 0.62
"""The radius of the well over the side of the image, so that only the corners are outside the well."""


def _generate_colony_polygons(rng: Generator, kind: str, diameter: float) -> list[Array]:
    """Return the (y, x) polygons of one colony around the origin: its core, then any lobes or protrusions."""
    polygons = [generate_polygon(rng, _CORE_DIAMETER_RATIOS[kind] * diameter, rng.uniform(1, 1.2), _ROUGHNESS)]
    part_counts = {"round": 0, "grape-like": int(rng.integers(5, 8)), "stellate": int(rng.integers(4, 6))}
    part_count = part_counts[kind]
    rotation = rng.uniform(0, MAX_ANGLE)
    jittered_indices = np.arange(part_count) + rng.uniform(-0.15, 0.15, part_count)
    for angle in rotation + 2 * np.pi * jittered_indices / max(part_count, 1):
        radial = np.array([np.sin(angle), np.cos(angle)])
        if kind == "grape-like":
            lobe = generate_polygon(rng, diameter * rng.uniform(0.32, 0.42), 1.0, _ROUGHNESS)
            polygons.append(0.45 * diameter * radial + lobe)
        else:
            tangent = np.array([np.cos(angle), -np.sin(angle)])
            tip = rng.uniform(0.85, 1.05) * radial
            trapezoid = np.array([0.19 * tangent, tip + 0.06 * tangent, tip - 0.06 * tangent, -0.19 * tangent])
            polygons.append(diameter * trapezoid)
    return polygons


def colony_field(
    seed: int | Generator = 0,
    *,
    mixture: tuple[float, float, float] = (1, 1, 1),
    size: int = 640,
    count: int = 12,
    diameter: float = 60,
    dark: bool = False,
    well_edge: bool = False,
) -> SimulatedField:
    """Simulate round, grape-like and stellate colonies in phase contrast.

    Parameters:
        seed: The random seed, or a generator to draw from.
        mixture: The relative frequencies of the three kinds, in that order.
        size: The side of the square image, in pixels.
        count: The number of colonies. There are fewer if they do not fit without touching.
        diameter: The typical diameter of a colony, in pixels.
        dark: Whether the colonies are darker than the background, instead of brighter.
        well_edge: Whether the wall of the well darkens the corners.

    Returns:
        A field with the channel `Phase` and the label image `Colonies`.

    >>> int(colony_field(size=256, count=2, diameter=30).masks["Colonies"].max())
    2
    """
    rng = np.random.default_rng(seed)
    shape = (size, size)
    label_image = np.zeros(shape, np.int32)
    margin = 1.25 * diameter
    if well_edge:
        margin += 0.08 * size
    for label, center in enumerate(sample_points(rng, shape, count, 2.2 * diameter, margin), start=1):
        kind = str(rng.choice(COLONY_KINDS, p=np.divide(mixture, sum(mixture))))
        mask = np.zeros(shape, np.uint8)
        for polygon in _generate_colony_polygons(rng, kind, diameter * rng.uniform(0.85, 1.15)):
            cv2.fillPoly(mask, [(center + polygon)[:, ::-1].round().astype(np.int32)], (1,))
        label_image[mask > 0] = label

    foreground = blur(label_image > 0, 0.8)
    halo = blur(foreground, 1) - blur(foreground, 3)
    contrast = foreground * (0.12 + 0.11 * generate_texture(rng, shape, 1.4)) + 0.3 * halo
    if dark:
        contrast = -contrast
    transmittance = 1 + contrast + 0.04 * generate_texture(rng, shape, size / 10)
    if well_edge:
        y, x = np.indices(shape) - size / 2
        transmittance *= 1 - 0.7 * blur(np.hypot(y, x) > _WELL_RADIUS_RATIO * size, 3)
    image = simulate_acquisition(rng, _BACKGROUND_PHOTON_COUNT * transmittance, psf_sigma=0.7, vignetting_strength=0.35)
    return SimulatedField({"Phase": image}, {"Colonies": label_image})
