"""Local thresholds within influence zones, for nuclei and autophagic vesicles (Kriston-Vizi et al. 2010)."""

from collections.abc import Iterator

import cv2
import numpy as np

from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.imaging.filters import to_float32, to_stack
from wellscope.imaging.thresholds import compute_isodata_threshold, compute_multiotsu_centroids

_MEDIAN_FILTER_SIZE_PX = 5


def local_nuclei(image: Array, zones: Array, strong: float) -> Array:
    """Segment the nucleus of each zone by three-class k-means on its median-filtered intensities.

    Parameters
    ----------
    image
        A (Y, X) or (Z, Y, X) image of a DNA stain.
    zones
        A label image of the same shape, such as that of `influence_zones`. Label 0 is ignored.
    strong
        The intensity of a strongly stained nucleus, in counts. The middle class is part of the nucleus if its mean
        exceeds this. Otherwise it is treated as bleed-through, and only the top class is the nucleus.

    Returns
    -------
    A label image in which each nucleus has the label of its zone.

    Examples
    --------
    >>> image = np.repeat([[10, 100, 200]], 5, axis=1)
    >>> zones = np.ones(image.shape, int)
    >>> local_nuclei(image, zones, strong=50)[0, ::5].tolist()
    [0, 1, 1]
    >>> local_nuclei(image, zones, strong=150)[0, ::5].tolist()
    [0, 0, 1]
    """
    planes = [cv2.medianBlur(to_float32(plane), _MEDIAN_FILTER_SIZE_PX) for plane in to_stack(image)]
    smoothed = np.stack(planes).reshape(image.shape)
    thresholds = np.full(zones.max() + 1, np.inf)
    for zone, values in _iter_zone_values(smoothed, zones):
        low, middle, high = compute_multiotsu_centroids(values)
        thresholds[zone] = (low + middle) / 2 if middle > strong else (middle + high) / 2
    return np.where(smoothed > thresholds[zones], zones, 0)


def local_vesicles(image: Array, zones: Array, nuclei: Array) -> Array:
    """Segment vesicles by a separate Isodata threshold in each zone.

    Parameters
    ----------
    image
        A (Y, X) or (Z, Y, X) image of a vesicle stain.
    zones
        A label image of the same shape, such as that of `influence_zones`. Label 0 is ignored.
    nuclei
        A label image of the same shape. Its objects are excluded from the thresholds and from the result.

    Returns
    -------
    A boolean mask. Each zone whose intensity is not constant has some foreground, even without vesicles.

    Examples
    --------
    >>> image = np.array([[1, 9, 99, 20, 50]])
    >>> local_vesicles(image, zones=np.array([[1, 1, 1, 2, 2]]), nuclei=np.array([[0, 0, 1, 0, 0]])).tolist()
    [[False, True, False, False, True]]
    """
    cytoplasm_zones = np.where(nuclei > 0, 0, zones)
    thresholds = np.full(zones.max() + 1, np.inf)
    for zone, values in _iter_zone_values(image, cytoplasm_zones):
        thresholds[zone] = compute_isodata_threshold(values)
    return np.asarray(image > thresholds[cytoplasm_zones])


def _iter_zone_values(image: Array, zones: Array) -> Iterator[tuple[int, Array]]:
    """Yield each nonzero label of `zones` with its values in `image`."""
    flat_zones = zones.ravel()
    flat_values = image.ravel()
    for indices in group_indices_by_code(flat_zones):
        zone = int(flat_zones[indices[0]])
        if zone:
            yield zone, flat_values[indices]
