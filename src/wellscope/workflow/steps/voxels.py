"""The step that profiles a stack by its voxel categories, without segmentation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureSpec, Measurements
from wellscope.core.objects import ObjectSet
from wellscope.imaging.rendering import PREVIEW_SIDE
from wellscope.voxels.brightness import correct_gain, measure_brightness
from wellscope.voxels.model import VoxelModel
from wellscope.voxels.stacks import Stack
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.stacks import ProjectionAccumulator, get_stack
from wellscope.workflow.step import BuiltinStep, StepResult

STACK = "Stack"
SUPERVOXELS = "Supervoxels"
MEGAVOXELS = "Megavoxels"


class CategoryMaps(NamedTuple):
    """The category of each block, as (Z, Y, X) arrays in which 0 is background."""

    supervoxels: Array
    megavoxels: Array

    @classmethod
    def from_stack(cls, model: VoxelModel, stack: Stack) -> CategoryMaps:
        """Return the maps that `model` makes of `stack`."""
        supervoxels = model.classify_supervoxels(stack)
        return cls(supervoxels, model.classify_megavoxels(supervoxels))


@dataclass(frozen=True)
class VoxelProfileStep(BuiltinStep):
    """Gives each of `tiles_per_side`² tiles that has foreground a row with its profile."""

    model: VoxelModel
    channels: tuple[str, ...]
    tiles_per_side: int
    reference_brightness: tuple[float, ...]
    """By channel: the brightness that each stack is scaled to. Empty if stacks are not scaled."""
    background_levels: tuple[float, ...]
    outputs = (STACK, SUPERVOXELS, MEGAVOXELS)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the profiles and both maps. The stack is read a plane at a time."""
        model = get_plate_model(self.model, data)
        channels = get_stack(data.field, self.channels)
        accumulators = [ProjectionAccumulator(data, channel) for channel in channels]
        stack: Stack = accumulators
        brightness = np.empty(0)
        if self.reference_brightness:
            brightness = measure_brightness(channels)
            stack = correct_gain(accumulators, brightness, self.reference_brightness, self.background_levels)
        maps = CategoryMaps.from_stack(model, stack)
        tiles = self._split_into_tiles(maps, model)
        filled_indices = [index for index, tile in enumerate(tiles) if tile.megavoxels.any()]
        table = Measurements(np.array(filled_indices, int) + 1)
        add_profiles(table, STACK, model, [tiles[index] for index in filled_indices])
        for channel, value in zip(self.channels, brightness, strict=False):
            description = f"{STACK}: mean {channel} in the foreground, above the background."
            feature = FeatureSpec.from_parts(
                STACK, "Intensity", "Foreground", channels=[channel], unit="counts", description=description
            )
            table.add(feature, np.full(len(filled_indices), np.nan_to_num(value)))
        return StepResult(
            [ObjectSet(SUPERVOXELS, maps.supervoxels), ObjectSet(MEGAVOXELS, maps.megavoxels)],
            {STACK: table},
            excluded_counts={(STACK, "without foreground, so without a profile"): len(tiles) - len(filled_indices)},
            display_planes={name: planes.projection for name, planes in zip(self.channels, accumulators, strict=True)},
            category_map=project_categories(maps.megavoxels, model, data.field.shape),
        )

    def describe(self) -> str:
        """Name the method."""
        return "Stacks were profiled without segmentation, by their categories of voxel (Mergenthaler et al. 2021)."

    def _split_into_tiles(self, maps: CategoryMaps, model: VoxelModel) -> list[CategoryMaps]:
        row_edges, column_edges = (
            np.linspace(0, length, self.tiles_per_side + 1).astype(int) for length in maps.megavoxels.shape[1:]
        )
        _, height, width = model.megavoxel
        tiles = []
        for row, column in product(range(self.tiles_per_side), repeat=2):
            top, bottom = row_edges[row : row + 2]
            left, right = column_edges[column : column + 2]
            supervoxels = maps.supervoxels[:, top * height : bottom * height, left * width : right * width]
            tiles.append(CategoryMaps(supervoxels, maps.megavoxels[:, top:bottom, left:right]))
        return tiles


def get_plate_model(model: VoxelModel, data: FieldData) -> VoxelModel:
    """Return `model` with the intensity bounds of the well of `data`, if it has its own."""
    bounds = data.plate.voxel_bounds.get(data.key.well)
    return model.model_copy(update={"bounds": bounds}) if bounds else model


def add_profiles(table: Measurements, object_set: str, model: VoxelModel, maps: Sequence[CategoryMaps]) -> None:
    """Append the profile of each of `maps`, and its number of foreground megavoxels, to the table of `object_set`."""
    features = model.describe_features(object_set)
    profiles = np.array([model.compute_profile(*object_maps) for object_maps in maps]).reshape(len(maps), len(features))
    for feature, column in zip(features, profiles.T, strict=True):
        table.add(feature, column)
    description = f"{object_set}: number of foreground megavoxels."
    count_feature = FeatureSpec.from_parts(
        object_set, "Voxels", "MegavoxelCount", unit="count", description=description
    )
    table.add(count_feature, np.array([np.count_nonzero(object_maps.megavoxels) for object_maps in maps]))


def project_categories(megavoxels: Array, model: VoxelModel, shape: Sequence[int]) -> Array:
    """Return a plane of categories for an image of `shape`: the fullest layer, and others where it has background."""
    layers = megavoxels[np.argsort(-np.count_nonzero(megavoxels, axis=(1, 2)), kind="stable")]
    projection = np.take_along_axis(layers, (layers > 0).argmax(axis=0)[None], axis=0)[0]
    step = ceil(max(shape) / PREVIEW_SIDE) if min(shape) > PREVIEW_SIDE else 1
    rows, columns = (
        np.arange(0, shape[axis - 1], step) // (model.supervoxel[axis] * model.megavoxel[axis]) for axis in (1, 2)
    )
    return np.asarray(projection.take(rows, axis=0).take(columns, axis=1))
