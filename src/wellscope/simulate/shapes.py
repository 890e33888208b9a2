"""Random polygons, positions and textures from which simulated fields are built."""

import cv2
import numpy as np
from numpy.random import Generator

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur

MAX_ANGLE = 7
"""The upper bound of a uniformly random angle, in radians: at least one full rotation."""
_CANDIDATES_PER_POINT = 15
_VERTEX_COUNT = 48
_HARMONIC_ORDERS = range(2, 7)
_MIN_RELATIVE_RADIUS = 0.3
_SUBPIXEL_BITS = 4


def generate_texture(rng: Generator, shape: tuple[int, ...], sigma: float | tuple[float, ...]) -> Array:
    """Return Gaussian noise of `shape`, smoothed by `sigma` pixels, with mean 0 and standard deviation 1.

    >>> round(float(generate_texture(np.random.default_rng(0), (32, 32), 2).std()), 3)
    1.0
    """
    noise = blur(rng.standard_normal(shape, dtype=np.float32), sigma)
    return np.asarray((noise - noise.mean()) / (noise.std() + 1e-12))


def sample_points(rng: Generator, shape: tuple[int, ...], count: int, min_distance: float, margin: float = 0) -> Array:
    """Return `count` random points within `shape`, one for each row; fewer if rejection sampling finds no more.

    The points are at least `min_distance` pixels apart and `margin` pixels from the image border.

    >>> sample_points(np.random.default_rng(0), (100, 100), 3, 10).shape
    (3, 2)
    """
    points = np.empty((0, len(shape)))
    candidates = rng.uniform(margin, np.array(shape) - margin, (count * _CANDIDATES_PER_POINT, len(shape)))
    for candidate in candidates:
        if len(points) == count:
            break
        if not len(points) or ((points - candidate) ** 2).sum(axis=1).min() >= min_distance**2:
            points = np.vstack([points, candidate])
    return points


def generate_polygon(rng: Generator, diameter: float, elongation: float, roughness: float) -> Array:
    """Return the (y, x) vertices of a randomly rotated and perturbed ellipse that is centered on the origin.

    Its area is about that of a circle of `diameter` pixels. `elongation` is the ratio of its axes, and `roughness`
    scales the harmonics that perturb its radius: 0 gives an exact ellipse.
    """
    angles = np.linspace(0, 2 * np.pi, _VERTEX_COUNT, endpoint=False)
    perturbation = np.zeros(_VERTEX_COUNT)
    for order in _HARMONIC_ORDERS:
        amplitude = rng.normal(0, roughness / order)
        phase = rng.uniform(0, MAX_ANGLE)
        perturbation += amplitude * np.cos(order * angles + phase)
    radii = diameter / 2 * np.maximum(1 + perturbation, _MIN_RELATIVE_RADIUS)
    vertices = radii * (np.cos(angles) * np.sqrt(elongation) + 1j * np.sin(angles) / np.sqrt(elongation))
    vertices = vertices * np.exp(1j * rng.uniform(0, np.pi))
    return np.stack([vertices.imag, vertices.real], axis=1)


def rasterize_polygons(shape: tuple[int, ...], centers: Array, polygons: list[Array]) -> Array:
    """Return an int32 label image of `shape` in which `polygons[i]`, translated to `centers[i]`, has label `i + 1`.

    Coordinates are (y, x) in pixels. A pixel in several polygons goes to the one whose boundary is farthest from it.
    """
    label_image = np.zeros(shape, np.int32)
    max_distances = np.zeros(shape, np.float32)
    for label, (center, polygon) in enumerate(zip(centers, polygons, strict=True), start=1):
        vertices = center + polygon
        origin = np.floor(vertices.min(axis=0)).astype(int) - 1
        mask = np.zeros(np.ceil(vertices.max(axis=0)).astype(int) + 2 - origin, np.uint8)
        fixed_point_xy = np.round((vertices - origin)[:, ::-1] * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(mask, [fixed_point_xy], (1,), shift=_SUBPIXEL_BITS)
        start = np.maximum(origin, 0)
        stop = np.minimum(origin + mask.shape, shape)
        if (stop <= start).any():
            continue
        image_slices = tuple(map(slice, start, stop, strict=True))
        mask_slices = tuple(map(slice, start - origin, stop - origin, strict=True))
        distances = cv2.distanceTransform(mask, cv2.DIST_L2, 5)[mask_slices]
        is_farther = distances > max_distances[image_slices]
        label_image[image_slices][is_farther] = label
        max_distances[image_slices][is_farther] = distances[is_farther]
    return label_image


def find_contact_pixels(label_image: Array) -> Array:
    """Return a mask of the object pixels of the 2D `label_image` that are 8-connected to another object.

    >>> find_contact_pixels(np.array([[1, 1, 2, 0, 3]])).tolist()
    [[False, True, True, False, False]]
    """
    is_foreground = label_image > 0
    labels = label_image.astype(np.float32)
    kernel = np.ones((3, 3), np.uint8)
    max_neighbors = cv2.dilate(labels, kernel)
    min_neighbors = cv2.erode(np.where(is_foreground, labels, np.float32(1e9)), kernel)
    return np.asarray(is_foreground & ((max_neighbors != labels) | (min_neighbors != labels)))
