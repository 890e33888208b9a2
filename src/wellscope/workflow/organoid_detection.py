"""Finding organoids in the focus-stacked image of a field, and cropping them from its stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import sample_pixels, to_float32
from wellscope.imaging.focus import project_best_focus
from wellscope.imaging.labels import filter_and_relabel, find_border_labels
from wellscope.measure.regions import Regions
from wellscope.plates.fields import Field
from wellscope.segment.contours import find_plane_range, organoid_contours
from wellscope.segment.segmenter import SegmentationInput, Segmenter
from wellscope.voxels.stacks import Stack
from wellscope.workflow.sample import IntensityRange
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.stacks import get_stack
from wellscope.workflow.steps.filters import BORDER_REASON, Limits
from wellscope.workflow.steps.segmentation import validate_label_shape

_BACKGROUND_PERCENTILE = 10
_TYPICAL_BRIGHTNESS_FRACTION_OF_RANGE = 0.4


@dataclass(frozen=True)
class OrganoidCrop:
    """One organoid's bounding box, from its first to its last plane."""

    voxels: Array
    """Shape (C, Z, Y, X)."""
    mask: Array
    """Shape (Y, X): the organoid's outline within the box."""
    window: tuple[slice, slice]
    """The box in the field."""

    def mask_background(self) -> list[Array]:
        """Return each channel with the background in place of the neighbors that reach into the box."""
        subsample = self.voxels[..., ::2, ::2]
        background = np.percentile(subsample, _BACKGROUND_PERCENTILE, axis=(1, 2, 3), keepdims=True)
        return list(np.where(self.mask, self.voxels, background.astype(self.voxels.dtype)))


@dataclass(frozen=True)
class Detection:
    """The organoids of one field."""

    label_image: Array
    """Shape (Y, X)."""
    plane_ranges: Sequence[tuple[int, int]]
    """The first and last plane of each organoid, in order of label."""
    excluded_counts: dict[str, int]

    def crop(self, stack: Stack) -> list[OrganoidCrop]:
        """Return each organoid's part of `stack`, in order of label. Each plane is read once."""
        regions = Regions(self.label_image[None])
        windows = [(slice(low[1], high[1]), slice(low[2], high[2])) for low, high in regions.bounding_boxes.tolist()]
        layers: list[list[Array]] = [[] for _ in windows]
        for z in range(len(stack[0])):
            planes = [channel[z] for channel in stack]
            for organoid_layers, window, (first_z, last_z) in zip(layers, windows, self.plane_ranges, strict=True):
                if first_z <= z <= last_z:
                    organoid_layers.append(np.stack([plane[window] for plane in planes]))
        return [
            OrganoidCrop(np.stack(organoid_layers, axis=1), self.label_image[window] == label, window)
            for label, window, organoid_layers in zip(regions.ids, windows, layers, strict=True)
        ]


def average_scaled_planes(planes: Mapping[str, Array], intensity_ranges: Mapping[str, IntensityRange]) -> Array:
    """Return the mean of `planes` over the channels of `intensity_ranges`, each scaled so that its range is 0 to 1."""
    scaled = [
        (to_float32(planes[channel]) - np.float32(low)) / np.float32(high - low)
        for channel, (low, high) in intensity_ranges.items()
    ]
    return np.asarray(sum(scaled) / np.float32(len(scaled)))


@dataclass(frozen=True)
class OrganoidDetector:
    """Finds organoids of about `diameter` pixels in the mean of the channels of `outline_ranges`."""

    channels: Sequence[str]
    """The profiled channels, which must have the same depth."""
    outline_ranges: Mapping[str, IntensityRange]
    diameter: float
    settings: ImageSettings
    segmenter: Segmenter | None = None
    """Replaces the built-in outlines. It gets the focus-stacked plane, and its objects are not judged by size."""

    def detect(self, field: Field) -> Detection:
        """Return the organoids of `field` that pass `organoids.smallest`, `organoids.dimmest` and the border rule."""
        depth = get_stack(field, [*self.channels, *self.outline_ranges])[0].depth
        image, best_planes = project_best_focus(self._read_plane(field, z) for z in range(depth))
        if self.segmenter:
            label_image = self._apply_segmenter(self.segmenter, field, image)
        else:
            label_image = organoid_contours(image, self.diameter)
        regions = Regions(label_image[None])
        is_retained = np.ones(len(regions), bool)
        excluded_counts = {}
        for reason, has_failed in self._test_objects(regions, image).items():
            excluded_counts[reason] = int((has_failed & is_retained).sum())
            is_retained &= ~has_failed
        planes_by_object = np.split(regions.gather_values(best_planes), np.cumsum(regions.voxel_counts)[:-1])
        plane_ranges = [find_plane_range(planes_by_object[index], depth) for index in np.flatnonzero(is_retained)]
        is_selected = np.isin(np.arange(label_image.max() + 1), regions.ids[is_retained])
        return Detection(filter_and_relabel(label_image, is_selected), plane_ranges, excluded_counts)

    def _read_plane(self, field: Field, z: int) -> Array:
        planes = {channel: field.channel(channel)[z] for channel in self.outline_ranges}
        return average_scaled_planes(planes, self.outline_ranges)

    def _to_camera_counts(self, scaled: Array) -> Array:
        low, high = np.mean(list(self.outline_ranges.values()), axis=0)
        return np.asarray(low + scaled * (high - low), np.float32)

    def _apply_segmenter(self, segmenter: Segmenter, field: Field, image: Array) -> Array:
        inputs = SegmentationInput([self._to_camera_counts(image)[None]], field.spacing, field)
        label_image = segmenter.segment(inputs)
        validate_label_shape(label_image, (len(label_image), *image.shape), "Organoids")
        return np.asarray(label_image.max(axis=0))

    def _test_objects(self, regions: Regions, image: Array) -> dict[str, Array]:
        """Return which objects fail, by reason."""
        options = self.settings.organoids
        means = regions.sum_values(regions.gather_values(image)) / regions.voxel_counts
        brightness = means - np.percentile(sample_pixels(image), _BACKGROUND_PERCENTILE)
        is_on_border = np.isin(regions.ids, find_border_labels(regions.label_image))
        failures = {
            "too small": regions.voxel_counts < np.pi * (options.smallest * self.diameter / 2) ** 2,
            BORDER_REASON: is_on_border & (self.settings.segmentation.border != "keep"),
            "too dim": brightness < options.dimmest * _TYPICAL_BRIGHTNESS_FRACTION_OF_RANGE,
        }
        if self.segmenter:
            failures = {BORDER_REASON: failures[BORDER_REASON]}
        limits = Limits.from_settings(self.settings.get_object_settings("Organoids"))
        diameters = 2 * np.sqrt(regions.voxel_counts / np.pi)
        for reason, has_failed in limits.find_failures(diameters, self._to_camera_counts(means)).items():
            failures[reason] = failures.get(reason, False) | has_failed
        return failures
