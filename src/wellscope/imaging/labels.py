"""Creation, validation, filtering and matching of label images. Label 0 is background."""

from dataclasses import dataclass

import cv2
import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import InputError

_SIZE_QUANTILE = 0.4
"""The area-weighted quantile that is taken as typical. It is below the median, since merged objects add weight."""


@dataclass(frozen=True)
class LabelOverlaps:
    """The intersecting pairs of objects in two label images, as parallel arrays, and their shared voxel counts."""

    left_labels: Array
    right_labels: Array
    voxel_counts: Array


def validate_label_image(label_image: Array, name: str) -> Array:
    """Return a user's `label_image` as int32. A boolean mask is labeled by its connected components.

    Raises `InputError`, starting with `name`, unless it is a non-empty 2D or 3D array of non-negative integers.
    """
    labels = np.asarray(label_image)
    if not _is_numeric_image(labels):
        raise InputError(
            f"{name} must be a non-empty (Y, X) or (Z, Y, X) array of labels; got dtype {labels.dtype} and shape "
            f"{labels.shape}. Pass a label image."
        )
    if labels.dtype == bool:
        return label_components(labels)
    has_fractions = labels.dtype.kind == "f" and (labels != np.rint(labels)).any()
    if has_fractions or labels.min() < 0 or labels.max() >= 2**31:
        raise InputError(
            f"{name} must contain only integers from 0 (background) to 2^31 - 1; got {labels.dtype} values from "
            f"{labels.min()} to {labels.max()}. Pass a label image."
        )
    return np.ascontiguousarray(labels, np.int32)


def validate_image(image: Array, name: str) -> Array:
    """Return a user's `image` as an array in its dtype; a boolean one as uint8.

    Raises `InputError`, starting with `name`, unless it is a non-empty 2D or 3D array of finite numbers.
    """
    image = np.asarray(image)
    if not _is_numeric_image(image):
        raise InputError(
            f"{name} must be a non-empty numeric (Y, X) or (Z, Y, X) array; got dtype {image.dtype} and shape "
            f"{image.shape}. Pass one channel."
        )
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"{name} contains NaN or infinite pixels. Replace them with finite values.")
    return image.astype(np.uint8) if image.dtype == bool else image


def _is_numeric_image(array: Array) -> bool:
    return array.ndim in (2, 3) and array.size > 0 and array.dtype.kind in "buif"


def label_components(mask: Array) -> Array:
    """Return the int32 labels of the connected components of a 2D or 3D `mask`. Diagonal neighbors are connected.

    >>> label_components(np.array([[True, False, True, True]])).tolist()
    [[1, 0, 2, 2]]
    """
    if mask.ndim == 2 or len(mask) == 1:
        plane = np.ascontiguousarray(mask.reshape(mask.shape[-2:]), np.uint8)
        return np.asarray(cv2.connectedComponents(plane, ltype=cv2.CV_32S)[1]).reshape(mask.shape)
    from scipy import ndimage

    return np.asarray(ndimage.label(mask, np.ones((3, 3, 3)))[0], np.int32)


def count_label_voxels(label_image: Array) -> Array:
    """Return the voxel count of each label from 0 to the maximum of `label_image`.

    >>> count_label_voxels(np.array([[0, 2, 2]])).tolist()
    [1, 0, 2]
    """
    return np.bincount(label_image.ravel(), minlength=1)


def estimate_typical_diameter(label_image: Array) -> float | None:
    """Return the typical equivalent diameter in a (Y, X) `label_image`, in pixels, or None if it has no objects.

    This is a quantile weighted by area, so small fragments have little influence.
    """
    diameters = 2 * np.sqrt(count_label_voxels(label_image)[1:] / np.pi)
    if not len(diameters):
        return None
    return float(np.quantile(diameters, _SIZE_QUANTILE, weights=diameters**2, method="inverted_cdf"))


def filter_and_relabel(label_image: Array, is_selected: Array) -> Array:
    """Return an int32 label image of the labels where `is_selected[label]` is true, relabeled sequentially from 1.

    >>> filter_and_relabel(np.array([[0, 1, 2, 3]]), np.array([True, False, True, True])).tolist()
    [[0, 0, 1, 2]]
    """
    is_object = is_selected & (np.arange(len(is_selected)) > 0)
    lookup_table = np.where(is_object, np.cumsum(is_object), 0).astype(np.int32)
    return np.asarray(lookup_table.take(label_image))


def remove_labels(label_image: Array, excluded_labels: Array) -> Array:
    """Return an int32 copy of `label_image` with `excluded_labels` set to 0. Other labels are unchanged.

    >>> remove_labels(np.array([[1, 2, 3]]), np.array([2, 9])).tolist()
    [[1, 0, 3]]
    """
    lookup_table = np.arange(max(label_image.max(), excluded_labels.max(initial=0)) + 1, dtype=np.int32)
    lookup_table[excluded_labels] = 0
    return np.asarray(lookup_table.take(label_image))


def find_border_labels(label_image: Array) -> Array:
    """Return the sorted labels that touch the Y or X border of `label_image`. The Z border does not count."""
    borders = (label_image[..., 0, :], label_image[..., -1, :], label_image[..., 0], label_image[..., -1])
    labels = np.unique(np.concatenate([border.ravel() for border in borders]))
    return np.asarray(labels[labels > 0])


def fill_holes(mask: Array, max_area: float = np.inf) -> Array:
    """Return the boolean `mask` with holes of at most `max_area` pixels filled, separately in each plane."""
    if mask.ndim == 3:
        return np.stack([fill_holes(plane, max_area) for plane in mask])
    label_count, hole_labels = cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)
    is_filled = count_label_voxels(hole_labels) <= max_area if max_area < mask.size else np.ones(label_count, bool)
    is_filled[find_border_labels(hole_labels)] = False
    is_filled[0] = True  # Label 0 is the foreground of `mask`.
    return np.asarray(is_filled.take(np.asarray(hole_labels, np.int32)))


def count_label_overlaps(left_image: Array, right_image: Array) -> LabelOverlaps:
    """Return the intersecting objects of two int32 label images of one shape, sorted by left, then right label."""
    is_shared = (left_image > 0) & (right_image > 0)
    pair_codes = left_image[is_shared].astype(np.int64) << 32 | right_image[is_shared]
    unique_codes, voxel_counts = np.unique(pair_codes, return_counts=True)
    return LabelOverlaps(unique_codes >> 32, unique_codes & 0xFFFFFFFF, voxel_counts)


def match_labels_by_overlap(cell_labels: Array, nucleus_labels: Array) -> Array:
    """Relabel each cell as one nucleus, matching pairs one to one in descending order of overlap.

    Unmatched cells are removed. Each nucleus is entirely part of the cell with its label, even if it is unmatched.

    >>> match_labels_by_overlap(np.array([[1, 1, 0, 2]]), np.array([[0, 7, 7, 0]])).tolist()
    [[7, 7, 7, 0]]
    """
    overlaps = count_label_overlaps(cell_labels, nucleus_labels)
    order = np.argsort(-overlaps.voxel_counts, kind="stable")
    nucleus_by_cell = np.zeros(cell_labels.max() + 1, np.int32)
    matched_nuclei = set()
    for cell, nucleus in zip(overlaps.left_labels[order].tolist(), overlaps.right_labels[order].tolist(), strict=True):
        if not nucleus_by_cell[cell] and nucleus not in matched_nuclei:
            nucleus_by_cell[cell] = nucleus
            matched_nuclei.add(nucleus)
    return np.where(nucleus_labels > 0, nucleus_labels, nucleus_by_cell.take(cell_labels))
