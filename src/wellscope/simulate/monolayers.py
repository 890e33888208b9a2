"""Simulated monolayers of adherent cells."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur
from wellscope.imaging.labels import label_components
from wellscope.simulate.chromatin import render_nuclei
from wellscope.simulate.fields import SimulatedField
from wellscope.simulate.optics import simulate_acquisition
from wellscope.simulate.shapes import (
    find_contact_pixels,
    generate_polygon,
    generate_texture,
    rasterize_polygons,
    sample_points,
)

_G2_FRACTION = 0.3
"""The fraction of the cells that have replicated their DNA, so that their nuclei are larger and brighter."""
_DNA_PHOTON_COUNT = 900
_GFP_PHOTON_COUNT = 500
_BACKGROUND_PHOTON_COUNT = 40
_PUNCTA_NUCLEUS_DIAMETER_PX = 30
_PUNCTA_CELL_DIAMETER_RATIO = 2.5
_SPOT_PATCH_RADIUS_PX = 6
_CANDIDATES_PER_SPOT = 20


@dataclass(frozen=True)
class _Monolayer:
    nucleus_labels: Array
    cell_labels: Array
    dna_signal: Array
    """The nuclear stain, relative to a typical nucleus in G1."""

    def simulate_dna_image(self, rng: Generator) -> Array:
        """Return the camera image of `dna_signal`."""
        return simulate_acquisition(rng, _DNA_PHOTON_COUNT * self.dna_signal + _BACKGROUND_PHOTON_COUNT)


def _simulate_monolayer(rng: Generator, size: int, count: int, diameter: float, cell_ratio: float) -> _Monolayer:
    """Return up to `count` cells whose nuclei are `diameter` pixels wide, and which are `cell_ratio` times wider."""
    shape = (size, size)
    centers = sample_points(rng, shape, count, 1.35 * diameter)
    widths = diameter * rng.lognormal(0, 0.05, len(centers))
    widths *= np.where(rng.random(len(centers)) < _G2_FRACTION, 1.2, 0.95)
    nucleus_polygons = [generate_polygon(rng, width, rng.uniform(1, 1.5), 0.05) for width in widths]
    cell_polygons = [generate_polygon(rng, cell_ratio * width, rng.uniform(1, 1.5), 0.12) for width in widths]
    nucleus_labels = rasterize_polygons(shape, centers, nucleus_polygons)
    cell_labels = np.where(nucleus_labels > 0, nucleus_labels, rasterize_polygons(shape, centers, cell_polygons))
    intensities = np.where(widths > 1.07 * diameter, 1.25, 1) * rng.lognormal(0, 0.04, len(centers))
    dna_signal = render_nuclei(rng, nucleus_labels, diameter, intensities, texture_strength=0.1)
    return _Monolayer(nucleus_labels, cell_labels, dna_signal)


def _render_cytoplasm(rng: Generator, cell_labels: Array, diameter: float) -> Array:
    """Return a textured whole-cell stain near 1 that is dimmer where cells touch. `diameter` is a nucleus's."""
    levels = np.append(0, rng.lognormal(0, 0.2, cell_labels.max()))[cell_labels]
    contact_gain = 1 - 0.55 * np.minimum(1, 2 * blur(find_contact_pixels(cell_labels), diameter / 10))
    texture_gain = np.exp(0.07 * generate_texture(rng, cell_labels.shape, diameter / 8))
    return np.asarray(levels * contact_gain * texture_gain)


def cell_field(
    seed: int | Generator = 0,
    *,
    size: int = 320,
    count: int = 55,
    diameter: float = 18,
    translocation: float = 0.0,
    spread: float = 2.2,
) -> SimulatedField:
    """Simulate cells with a DNA stain and a GFP reporter that translocates into the nucleus.

    Parameters:
        seed: The random seed, or a generator to draw from.
        size: The side of the square image, in pixels.
        count: The number of cells. There are fewer if their nuclei do not fit.
        diameter: The typical diameter of a nucleus, in pixels.
        translocation: From 0 (cytoplasmic) to 1 (nuclear). The log2 ratio of nuclear to cytoplasmic GFP is
            `2.2 * translocation - 0.8`.
        spread: The diameter of a cell over that of its nucleus.

    Returns:
        A field with the channels `DNA` and `GFP`, and the label images `Nuclei` and `Cells` with equal labels.

    >>> field = cell_field(size=96, count=4)
    >>> list(field.images), int(field.masks["Cells"].max())
    (['DNA', 'GFP'], 4)
    """
    rng = np.random.default_rng(seed)
    monolayer = _simulate_monolayer(rng, size, count, diameter, spread)
    nucleus_labels = monolayer.nucleus_labels
    nuclear_ratios = 2 ** (2.2 * translocation - 0.8 + rng.normal(0, 0.15, monolayer.cell_labels.max() + 1))
    nuclear_gain = np.where(nucleus_labels > 0, nuclear_ratios[nucleus_labels], 1)
    gfp_signal = _render_cytoplasm(rng, monolayer.cell_labels, diameter) * nuclear_gain / (1 + 0.4 * translocation)
    images = {
        "DNA": monolayer.simulate_dna_image(rng),
        "GFP": simulate_acquisition(rng, _GFP_PHOTON_COUNT * gfp_signal + _BACKGROUND_PHOTON_COUNT),
    }
    return SimulatedField(images, {"Nuclei": nucleus_labels, "Cells": monolayer.cell_labels})


def _render_spots(rng: Generator, is_allowed: Array, count: int) -> tuple[Array, Array]:
    """Return the signal and the half-maximum mask of up to `count` separate Gaussian spots centered in `is_allowed`."""
    radius = _SPOT_PATCH_RADIUS_PX
    padded_shape = np.add(is_allowed.shape, 2 * radius)
    signal = np.zeros(padded_shape)
    mask = np.zeros(padded_shape, bool)
    offsets = np.arange(-radius, radius + 1)
    squared_distances = offsets[:, None] ** 2 + offsets**2
    coordinates = np.argwhere(is_allowed)
    candidates = coordinates[rng.permutation(len(coordinates))[: _CANDIDATES_PER_SPOT * count]]
    remaining_count = count
    for y, x in candidates:
        if not remaining_count:
            break
        patch = np.s_[y : y + len(offsets), x : x + len(offsets)]
        if mask[patch][1:-1, 1:-1].any():
            continue
        sigma = rng.uniform(1.3, 1.9)
        signal[patch] += rng.uniform(1.3, 3) * np.exp(-squared_distances / (2 * sigma**2))
        # The point spread function adds a variance of 1 px².
        mask[patch] |= squared_distances <= 2 * np.log(2) * (sigma**2 + 1)
        remaining_count -= 1
    unpadded = np.s_[radius:-radius, radius:-radius]
    return signal[unpadded], mask[unpadded]


def puncta_field(
    seed: int | Generator = 0,
    *,
    size: int = 384,
    count: int = 16,
    spots: float = 8,
    bleed_through: float = 0.0,
    photons: float = 300,
) -> SimulatedField:
    """Simulate cells with a DNA stain and an LC3 reporter that is diffuse and also forms cytoplasmic spots.

    Parameters:
        seed: The random seed, or a generator to draw from.
        size: The side of the square image, in pixels.
        count: The number of cells. There are fewer if their nuclei, about 30 pixels wide, do not fit.
        spots: The mean number of spots in a cell.
        bleed_through: The fraction of the DNA signal that is added to the LC3 channel.
        photons: The diffuse LC3 signal, in photons for each pixel.

    Returns:
        A field with the channels `DNA` and `LC3`, and the label images `Nuclei`, `Cells` and `Spots`.
        A spot's label covers it down to half of its maximum.

    >>> list(puncta_field(size=96, count=1).masks)
    ['Nuclei', 'Cells', 'Spots']
    """
    rng = np.random.default_rng(seed)
    monolayer = _simulate_monolayer(rng, size, count, _PUNCTA_NUCLEUS_DIAMETER_PX, _PUNCTA_CELL_DIAMETER_RATIO)
    cell_labels = monolayer.cell_labels
    is_cytoplasm_interior = blur((cell_labels > 0) & (monolayer.nucleus_labels == 0), 2) > 0.97
    spot_signal, spot_mask = _render_spots(rng, is_cytoplasm_interior, rng.poisson(spots * cell_labels.max()))
    lc3_signal = _render_cytoplasm(rng, cell_labels, _PUNCTA_NUCLEUS_DIAMETER_PX) + spot_signal + 0.1
    lc3_photons = photons * lc3_signal + bleed_through * _DNA_PHOTON_COUNT * monolayer.dna_signal
    images = {"DNA": monolayer.simulate_dna_image(rng), "LC3": simulate_acquisition(rng, lc3_photons)}
    label_images = {"Nuclei": monolayer.nucleus_labels, "Cells": cell_labels, "Spots": label_components(spot_mask)}
    return SimulatedField(images, label_images)
