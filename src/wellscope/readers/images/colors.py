"""Conversion of RGB planes to single channels."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import FieldError

RGB_COMPONENTS = ("red", "green", "blue")
STAIN_VECTORS = {"Haematoxylin": (0.650, 0.704, 0.286), "DAB": (0.268, 0.570, 0.776)}
"""Optical densities in red, green and blue (Ruifrok and Johnston 2001)."""

_MIN_TRANSMITTANCE = 1 / 512
"""Half a gray level of an 8-bit image. It keeps the optical density of a zero finite."""


def find_distinct_components(pixels: Array) -> list[int]:
    """Return the indices of the RGB components of `pixels` (Y, X, samples) that are nonzero and not duplicates.

    A grayscale, pseudocolor or black image has exactly one. Alpha is ignored.

    >>> find_distinct_components(np.array([[[0, 5, 5]]]))
    [1]
    """
    component_count = 3 if pixels.shape[-1] > 2 else 1
    distinct: list[int] = []
    for index in range(component_count):
        component = pixels[..., index]
        if component.any() and not any((component == pixels[..., other]).all() for other in distinct):
            distinct.append(index)
    return distinct or [0]


def extract_component(pixels: Array, component: str | None, path: str) -> Array:
    """Return one (Y, X) channel of `pixels` (Y, X, samples), which were read from `path`.

    `component` is one of `RGB_COMPONENTS`, `grey` for their mean, or a key of `STAIN_VECTORS` for that stain's
    optical density. None selects the only distinct component, and raises `FieldError` if there are several.

    >>> extract_component(np.array([[[1, 2, 6]]]), "grey", "a.tif")
    array([[3]])
    """
    if component in STAIN_VECTORS:
        return _unmix_stain(pixels, component)
    if component == "grey":
        return pixels[..., :3].mean(axis=-1).astype(pixels.dtype)
    if component:
        return pixels[..., RGB_COMPONENTS.index(component)].copy()
    distinct = find_distinct_components(pixels)
    if len(distinct) > 1:
        raise FieldError(f"{path} is a colour picture. Say what to take: --set input.colour=split|grey|red|green|blue")
    return pixels[..., distinct[0]].copy()


def _unmix_stain(pixels: Array, stain: str) -> Array:
    white_level = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1.0
    transmittance = np.maximum(pixels[..., :3].astype(np.float32) / white_level, _MIN_TRANSMITTANCE)
    optical_density = -np.log10(transmittance)
    unmixing_matrix = np.linalg.pinv(np.array(list(STAIN_VECTORS.values()), np.float32))
    weights = unmixing_matrix[:, list(STAIN_VECTORS).index(stain)]
    return np.asarray(np.maximum(optical_density @ weights, 0), np.float32)
