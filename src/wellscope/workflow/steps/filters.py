"""Steps that remove objects, and record how many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.objects import ObjectSet
from wellscope.imaging.labels import filter_and_relabel, find_border_labels, remove_labels
from wellscope.measure.regions import Regions
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.object_settings import ObjectSettings
from wellscope.workflow.segmenters.base import average_images
from wellscope.workflow.step import BuiltinStep, StepResult
from wellscope.workflow.steps.segmentation import extrude_plane

BORDER_REASON = "cut by the side of the image"


@dataclass(frozen=True)
class Limits:
    """Bounds on an object's equivalent diameter, in pixels along X, and on its mean intensity, in camera counts."""

    min_diameter: float | None = None
    max_diameter: float | None = None
    min_intensity: float | None = None
    max_intensity: float | None = None

    @classmethod
    def from_settings(cls, settings: ObjectSettings) -> Limits:
        """Return the limits in `settings`."""
        return cls(settings.min_diameter, settings.max_diameter, settings.min_intensity, settings.max_intensity)

    @property
    def has_intensity_limit(self) -> bool:
        """Whether an image is needed."""
        return self.min_intensity is not None or self.max_intensity is not None

    def find_failures(self, diameters: Array, intensities: Array) -> dict[str, Array]:
        """Return which of the objects with these `diameters` and mean `intensities` break a limit, by reason.

        >>> Limits(min_diameter=3).find_failures(np.array([2, 3]), np.zeros(2))
        {'too small': array([ True, False])}
        """
        failures = {}
        if self.min_diameter is not None:
            failures["too small"] = diameters < self.min_diameter
        if self.max_diameter is not None:
            failures["too large"] = diameters > self.max_diameter
        if self.min_intensity is not None:
            failures["too dim"] = intensities < self.min_intensity
        if self.max_intensity is not None:
            failures["too bright"] = intensities > self.max_intensity
        return failures


NO_LIMITS = Limits()


@dataclass(frozen=True)
class FilterStep(BuiltinStep):
    """Removes the objects of `name` that fail a test, and the same labels from `linked_sets`.

    An object that fails several tests is counted under the first: diameter, intensity, then border.
    """

    name: str
    limits: Limits = NO_LIMITS
    channels: tuple[str, ...] = ()
    """Whose mean the intensity limits apply to."""
    excludes_border: bool = False
    linked_sets: tuple[str, ...] = ()
    relabels: bool = False
    """Whether the remaining objects are numbered from 1. Otherwise they keep their labels."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The tested set and the linked ones."""
        return (self.name, *self.linked_sets)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The same sets."""
        return self.inputs

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the sets without the rejected objects."""
        label_image = data.get_labels(self.name)
        failures = self._test_limits(data, label_image) if self.limits != NO_LIMITS else {}
        if self.excludes_border:
            failures[BORDER_REASON] = find_border_labels(label_image)
        rejected = np.empty(0, int)
        excluded_counts = {}
        for reason, labels in failures.items():
            excluded_counts[self.name, reason] = len(np.setdiff1d(labels, rejected))
            rejected = np.union1d(rejected, labels)
        object_sets = [self._remove_objects(data.object_sets[name], rejected) for name in self.inputs]
        return StepResult(object_sets, excluded_counts=excluded_counts)

    def describe(self) -> str:
        """List the limits."""
        limits = self.limits
        clauses = [
            f"{wording} {value:g} {unit}"
            for wording, value, unit in (
                ("narrower than", limits.min_diameter, "pixels"),
                ("wider than", limits.max_diameter, "pixels"),
                ("dimmer than", limits.min_intensity, "counts"),
                ("brighter than", limits.max_intensity, "counts"),
            )
            if value is not None
        ]
        return f"{self.name} {' or '.join(clauses)} were excluded." if clauses else ""

    def _remove_objects(self, object_set: ObjectSet, rejected: Array) -> ObjectSet:
        label_image = object_set.label_image
        if self.relabels:
            retained = filter_and_relabel(label_image, ~np.isin(np.arange(label_image.max() + 1), rejected))
        else:
            retained = remove_labels(label_image, rejected)
        unfiltered = label_image if object_set.unfiltered_label_image is None else object_set.unfiltered_label_image
        return replace(object_set, label_image=retained, unfiltered_label_image=unfiltered)

    def _test_limits(self, data: FieldData, label_image: Array) -> dict[str, Array]:
        """Return the labels that fail, by reason."""
        regions = Regions(label_image)
        diameters = _compute_equivalent_diameters(regions.voxel_counts, data.field.spacing, is_3d=len(label_image) > 1)
        means = np.zeros(len(regions))
        if self.limits.has_intensity_limit and len(regions):
            image = average_images([data.get_image(channel) for channel in self.channels])
            means = (
                regions.sum_values(regions.gather_values(extrude_plane(image, label_image.shape)))
                / regions.voxel_counts
            )
        failures = self.limits.find_failures(diameters, means)
        return {reason: regions.ids[has_failed] for reason, has_failed in failures.items()}


def _compute_equivalent_diameters(voxel_counts: Array, spacing: Sequence[float], *, is_3d: bool) -> Array:
    """Return the diameters of circles or balls of the same size, in pixels along X."""
    if is_3d:
        return np.asarray(np.cbrt(6 * voxel_counts * spacing[0] / spacing[2] / np.pi))
    return np.asarray(2 * np.sqrt(voxel_counts / np.pi))
