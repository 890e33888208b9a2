"""Measurement of label images and channel images into a table of features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral
from types import MappingProxyType

import numpy as np
import polars as pl

from wellscope.core.arrays import Array, Spacing, to_spacing
from wellscope.core.features import Measurements
from wellscope.errors import InputError, format_list, suggest_name
from wellscope.imaging.filters import to_float32, to_stack
from wellscope.imaging.labels import validate_image, validate_label_image
from wellscope.measure.context import ChannelImage, MeasurementContext
from wellscope.measure.families import FAMILIES, resolve_families
from wellscope.measure.regions import Regions

STANDARD_NEIGHBOR_DISTANCES: Mapping[str, int | None] = MappingProxyType({"Nuclei": 5, "Cytoplasm": None})
"""Neighbor distances in pixels. Nuclei seldom touch, and the neighbors of a cytoplasm are those of its cell."""
_ADJACENT_DISTANCE_PX = 1
_CONVENTIONAL_FULL_SCALES = (1.0, 255.0, 65535.0)
"""The full-scale intensities of normalized, 8-bit and 16-bit images."""


def objects(
    labels: Mapping[str, Array],
    images: Mapping[str, Array] | None = None,
    *,
    features: str | Sequence[str] = "standard",
    spacing: float | Sequence[float] | None = None,
    neighbor_distances: Mapping[str, int | None] | None = STANDARD_NEIGHBOR_DISTANCES,
) -> pl.DataFrame:
    """Measure labeled objects in 2D or 3D.

    Parameters:
        labels: A label image for each object set, by name. Equal labels in different sets are parts of one object.
        images: An image for each channel, by name, with the shape of the label images. Intensities are not rescaled.
            Texture's gray levels cover the range of an 8- or 16-bit type, as in CellProfiler. For other types they
            cover 0 to the smallest of 1, 255 and 65535 that is at least the image's maximum, or else to that maximum.
        features: `basic`, `standard`, `full`, or a list of families.
        spacing: The voxel size as (Z, Y, X), (Y, X) or one length. Lengths are in its unit, or in pixels if it is None.
        neighbor_distances: For each object set, the distance in whole pixels within which objects are neighbors.
            1 means adjacent, and applies to a set that is not listed. A distance of None omits the set's neighbor
            features. The default is 5 for `Nuclei` and None for `Cytoplasm`; a mapping replaces it entirely.

    Returns:
        A row for each label, with `Metadata_Object` and columns named `ObjectSet_Family_Measure_Channel`. The
        features of a set that lacks the label are NaN.

    >>> cell = np.pad(np.ones((4, 5), int), 2)
    >>> objects({"Cells": cell}, {"DNA": cell * 7})["Cells_Intensity_IntegratedIntensity_DNA"].item()
    140.0
    >>> table = objects({"Spots": np.array([[1, 0, 0, 2]])}, neighbor_distances={"Spots": 3})
    >>> table["Spots_Neighbors_NumberOfNeighbors_3"].to_list()
    [1.0, 1.0]
    """
    if not isinstance(labels, Mapping) or not labels or not isinstance(images, Mapping | None):
        raise InputError(
            'labels and images must map names to arrays. Name them, as in objects({"Cells": labels}, {"DNA": image}).'
        )
    label_images = {name: to_stack(validate_label_image(array, name)) for name, array in labels.items()}
    stacks = {name: to_stack(validate_image(array, name)) for name, array in (images or {}).items()}
    shapes = [(name, array.shape) for name, array in (*label_images.items(), *stacks.items())]
    if len({shape for _, shape in shapes}) > 1:
        raise InputError(f"Labels and images must have one shape, but they have {format_list(shapes)}.")
    if neighbor_distances is not None and neighbor_distances != STANDARD_NEIGHBOR_DISTANCES:
        _validate_neighbor_distances(neighbor_distances, list(label_images))
    channels = [
        ChannelImage(name, to_float32(stack), (0.0, _infer_full_scale(stack))) for name, stack in stacks.items()
    ]
    voxel_size = None if spacing is None else to_spacing(spacing)
    table = measure_objects(label_images, channels, features, voxel_size, neighbor_distances=neighbor_distances)
    return table.to_dataframe()


def measure_objects(
    label_images: Mapping[str, Array],
    channels: Sequence[ChannelImage],
    features: str | Sequence[str],
    spacing: Spacing | None,
    *,
    neighbor_distances: Mapping[str, int | None] | None = None,
) -> Measurements:
    """Return the measurements of `objects`, with their specifications, for validated (Z, Y, X) int32 `label_images`.

    `spacing` is in µm; if it is None, lengths are in pixels. `neighbor_distances` is as in `objects`, and None selects
    `STANDARD_NEIGHBOR_DISTANCES`. Apart from that mapping, the name of an object set does not affect its measurements.

    >>> feature = measure_objects({"Cells": np.ones((1, 2, 3), np.int32)}, [], ["shape"], None).features[0]
    >>> feature.object_set, feature.family, feature.measure, feature.unit
    ('Cells', 'AreaShape', 'Area', 'px²')
    """
    if neighbor_distances is None:
        neighbor_distances = STANDARD_NEIGHBOR_DISTANCES
    families = resolve_families(features)
    regions_by_set = {name: Regions(label_image, to_spacing(spacing)) for name, label_image in label_images.items()}
    table = Measurements(reduce(np.union1d, [regions.ids for regions in regions_by_set.values()]))
    for object_set in label_images:
        regions = regions_by_set.pop(object_set)  # Removing it frees its cached arrays after this iteration.
        context = MeasurementContext(
            object_set=object_set,
            regions=regions,
            channels=channels,
            voxel_values={channel.name: regions.gather_values(channel.pixels) for channel in channels},
            table=table,
            table_rows=None if len(regions) == len(table.ids) else np.searchsorted(table.ids, regions.ids),
            length_unit="µm" if spacing else "px",
            neighbor_distance=neighbor_distances.get(object_set, _ADJACENT_DISTANCE_PX),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            _add_centers(context)
            for family, is_full in families.items():
                FAMILIES[family](replace(context, is_full=is_full))
    return table


def _add_centers(context: MeasurementContext) -> None:
    """Add each object's centroid, in voxels, to the table's metadata."""
    for axis, axis_name in enumerate("ZYX"):
        if axis_name == "Z" and context.regions.is_2d:
            continue
        coordinates = context.align_rows(context.regions.centroids[:, axis])
        context.table.metadata[f"Metadata_{context.object_set}_Center{axis_name}"] = coordinates


def _validate_neighbor_distances(neighbor_distances: Mapping[str, int | None], object_sets: list[str]) -> None:
    if not isinstance(neighbor_distances, Mapping):
        raise InputError(
            f'neighbor_distances must map object sets to pixels, as in {{"Nuclei": 5}}, not {neighbor_distances!r}.'
        )
    for name, distance in neighbor_distances.items():
        if name not in object_sets and name not in STANDARD_NEIGHBOR_DISTANCES:
            raise InputError(f"neighbor_distances: labels has no set '{name}'. {suggest_name(name, object_sets)}")
        if distance is not None and not (isinstance(distance, Integral) and distance >= _ADJACENT_DISTANCE_PX):
            raise InputError(
                f"neighbor_distances['{name}'] is {distance!r}. Use a whole number of pixels from 1, or None."
            )


def _infer_full_scale(image: Array) -> float:
    """Return the intensity of texture's highest gray level."""
    if image.dtype.kind in "iu" and image.itemsize <= 2:
        return float(np.iinfo(image.dtype).max)
    max_value = float(image.max())
    return next((full_scale for full_scale in _CONVENTIONAL_FULL_SCALES if max_value <= full_scale), max_value)
