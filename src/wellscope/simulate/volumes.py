"""Simulated stacks: nuclei, neurons and organoids."""

import cv2
import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array
from wellscope.errors import SettingsError, suggest_name
from wellscope.imaging.filters import blur
from wellscope.simulate.fields import SimulatedField
from wellscope.simulate.optics import simulate_acquisition
from wellscope.simulate.shapes import MAX_ANGLE, generate_texture, sample_points

NEURON_KINDS = ("healthy", "displaced", "beaded")
_NUCLEUS_DIAMETER_PX = 22
_NUCLEI_Z_STEP_PX = 2
_ORGANOID_Z_STEP_PX = 6
_LUMEN_RADIUS_RATIO = 0.65
_AREA_PER_NEURON_PX = 4000
_NEURON_NUCLEUS_RADIUS_PX = 8
_SOMA_RADIUS_PX = 13
_NEURITES_PER_NEURON = 4
_NEURITE_SEGMENT_COUNT = 14
_NEURITE_SEGMENT_LENGTH_PX = 6
_NEURITE_WIDTH_PX = 4
_BACKGROUND_PHOTON_COUNT = 15


def _compute_ellipsoid_distances(shape: tuple[int, ...], center: Array, radii: Array) -> Array:
    """Return each voxel's distance from `center`, scaled to 1 on the ellipsoid with semi-axes `radii` (Z, Y, X)."""
    z_squared, y_squared, x_squared = (
        ((np.arange(length) - coordinate) / radius).astype(np.float32) ** 2
        for length, coordinate, radius in zip(shape, center, radii, strict=True)
    )
    return np.asarray(np.sqrt(z_squared[:, None, None] + y_squared[:, None] + x_squared))


def nuclei_stack(seed: int | Generator = 0, *, size: int = 160, depth: int = 30, count: int = 30) -> SimulatedField:
    """Simulate a stack of nuclei about 22 pixels wide, some touching, in planes that are 2 pixels apart.

    Parameters:
        seed: The random seed, or a generator to draw from.
        size: The side of the square planes, in pixels.
        depth: The number of planes: at least 11.
        count: The number of nuclei. There are fewer if they do not fit.

    Returns:
        A field with the channel `DNA` and the label image `Nuclei`, both (Z, Y, X).

    >>> nuclei_stack(size=48, depth=14, count=2).masks["Nuclei"].shape
    (14, 48, 48)
    """
    rng = np.random.default_rng(seed)
    shape = (depth, size, size)
    label_image = np.zeros(shape, np.int32)
    min_distances = np.ones(shape, np.float32)
    isotropic_shape = (_NUCLEI_Z_STEP_PX * depth, size, size)
    centers = sample_points(rng, isotropic_shape, count, _NUCLEUS_DIAMETER_PX, _NUCLEUS_DIAMETER_PX / 2)
    for label, center in enumerate(centers, start=1):
        # The Z divisor exceeds the Z step, so the nuclei are slightly flattened.
        radii = rng.uniform(9.5, 12.5, 3) / (2.3, 1, 1)
        distances = _compute_ellipsoid_distances(shape, center / (_NUCLEI_Z_STEP_PX, 1, 1), radii)
        label_image[distances < min_distances] = label
        min_distances = np.minimum(min_distances, distances)
    levels = np.append(0, rng.lognormal(0, 0.15, label_image.max()))[label_image]
    signal = levels * np.exp(0.12 * generate_texture(rng, shape, 1.2))
    image = simulate_acquisition(rng, 600 * signal + 20, psf_sigma=(0.8, 1, 1))
    return SimulatedField({"DNA": image}, {"Nuclei": label_image})


def _draw_neuron(rng: Generator, dna: Array, tubulin: Array, center_xy: Array) -> None:
    """Draw a nucleus into `dna`, and a soma with neurites into `tubulin`, in up to three adjacent planes."""
    depth = len(dna)
    center_z = int(rng.integers(1, depth - 1)) if depth > 2 else 0
    plane_indices = range(max(0, center_z - 1), min(depth, center_z + 2))
    for z in plane_indices:
        cv2.circle(dna[z], center_xy.astype(int).tolist(), _NEURON_NUCLEUS_RADIUS_PX, (1,), cv2.FILLED)
        cv2.circle(tubulin[z], center_xy.astype(int).tolist(), _SOMA_RADIUS_PX, (1,), cv2.FILLED)
    for _ in range(_NEURITES_PER_NEURON):
        angles = rng.uniform(0, MAX_ANGLE) + np.cumsum(rng.normal(0, 0.25, _NEURITE_SEGMENT_COUNT))
        offsets = _NEURITE_SEGMENT_LENGTH_PX * np.cumsum([np.cos(angles), np.sin(angles)], axis=1).T
        vertices = (center_xy + offsets).astype(np.int32)
        for z in plane_indices:
            cv2.polylines(tubulin[z], [vertices], False, (0.8,), _NEURITE_WIDTH_PX)


def neuron_stack(
    seed: int | Generator = 0, *, kind: str = "healthy", size: int = 256, depth: int = 9, photons: float = 500
) -> SimulatedField:
    """Simulate a stack of neurons: nuclei, neurites, and mitochondria within the neurites.

    Parameters:
        seed: The random seed, or a generator to draw from.
        kind: `healthy`; `beaded`, with fragmented neurites; or `displaced`, with the histograms and projections of
            `healthy` but the mitochondria in other planes. Any other value raises `SettingsError`.
        size: The side of the square planes, in pixels.
        depth: The number of planes.
        photons: The signal of a nucleus or soma, in photons for each voxel.

    Returns:
        A field with the channels `DNA`, `Tubulin` and `Mito`, each (Z, Y, X), and no label images.

    >>> neuron_stack(size=64, depth=5).stack.shape
    (3, 5, 64, 64)
    """
    if kind not in NEURON_KINDS:
        raise SettingsError(f"kind cannot be '{kind}'. {suggest_name(kind, NEURON_KINDS)}")
    rng = np.random.default_rng(seed)
    plane_shape = (size, size)
    dna = np.zeros((depth, *plane_shape), np.float32)
    tubulin = np.zeros_like(dna)
    for center in sample_points(rng, plane_shape, size**2 // _AREA_PER_NEURON_PX, 2 * _SOMA_RADIUS_PX):
        _draw_neuron(rng, dna, tubulin, center[::-1])
    if kind == "beaded":
        is_intact = generate_texture(rng, plane_shape, 2.5) > -0.1
        tubulin *= 1.3 * np.maximum(dna, is_intact)
    mitochondria = tubulin * (1 - dna) * np.exp(0.4 * generate_texture(rng, plane_shape, 1.5))
    signals = {"DNA": dna, "Tubulin": tubulin, "Mito": mitochondria}
    images = {
        channel: simulate_acquisition(rng, photons * signal + _BACKGROUND_PHOTON_COUNT, psf_sigma=(0.5, 1, 1))
        for channel, signal in signals.items()
    }
    if kind == "displaced":
        images["Mito"] = np.roll(images["Mito"], depth // 2, axis=0)
    return SimulatedField(images)


def organoid_stack(
    seed: int | Generator = 0,
    *,
    size: int = 256,
    depth: int = 24,
    count: int = 5,
    diameter: float = 52,
    hollow: float = 0.5,
) -> SimulatedField:
    """Simulate a stack of organoids with out-of-focus signal, in planes that are 6 pixels apart.

    Parameters:
        seed: The random seed, or a generator to draw from.
        size: The side of the square planes, in pixels.
        depth: The number of planes. They must span an organoid.
        count: The number of organoids. There are fewer if they do not fit.
        diameter: The typical diameter of an organoid, in pixels.
        hollow: The probability that an organoid has a lumen.

    Returns:
        A field with the channels `DNA` and `Actin`, and the label image `Organoids`, which includes the lumens.

    >>> int(organoid_stack(size=96, depth=14, count=1).masks["Organoids"].max())
    1
    """
    rng = np.random.default_rng(seed)
    shape = (depth, size, size)
    label_image = np.zeros(shape, np.int32)
    tissue = np.zeros(shape, np.float32)
    for label, center_yx in enumerate(sample_points(rng, shape[1:], count, 1.15 * diameter, 0.75 * diameter), start=1):
        radii = diameter / 2 * rng.uniform(0.85, 1.15) * rng.uniform(0.93, 1.07, 3) / (_ORGANOID_Z_STEP_PX, 1, 1)
        center_z = rng.uniform(radii[0], depth - 1 - radii[0])
        distances = _compute_ellipsoid_distances(shape, np.append(center_z, center_yx), radii)
        level = rng.uniform(0.8, 1.2)
        lumen_radius = _LUMEN_RADIUS_RATIO if rng.random() < hollow else 0.0
        label_image[distances < 1] = label
        tissue[(distances < 1) & (distances >= lumen_radius)] = level

    texture = generate_texture(rng, shape, (0.3, 2, 2))
    signals = {
        "DNA": tissue * np.where(texture > 0.2, 1.35, 0.35),
        "Actin": tissue * np.where(np.abs(texture) < 0.35, 1.5, 0.5),
    }
    images = {}
    for channel, signal in signals.items():
        out_of_focus_signal = 0.35 * blur(signal, (3, 6, 6))
        photons = 500 * (signal + out_of_focus_signal) + _BACKGROUND_PHOTON_COUNT
        images[channel] = simulate_acquisition(rng, photons, psf_sigma=(0.4, 1, 1), vignetting_strength=0.1)
    return SimulatedField(images, {"Organoids": label_image})
