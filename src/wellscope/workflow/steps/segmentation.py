"""The step that creates an object set with a segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.objects import ObjectSet
from wellscope.errors import FieldError, format_list
from wellscope.imaging.labels import match_labels_by_overlap
from wellscope.plates.fields import Field
from wellscope.segment.secondary import compute_distance_to_labels
from wellscope.segment.segmenter import SegmentationInput, Segmenter
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.step import BuiltinStep, StepResult


@dataclass(frozen=True)
class SegmentStep(BuiltinStep):
    """Creates the set `name` from `channels`. A segmenter without channels has the shape of its parent."""

    name: str
    segmenter: Segmenter
    channels: tuple[str, ...]
    parent: str | None = None
    encloses_parent: bool = False
    """Whether each object takes the label of the one parent that it contains, as a cell takes its nucleus's."""
    avoids_excluded_parents: bool = False
    """Whether the parents that a filter removed still claim the voxels in and around them, as the others do."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The parent, if there is one."""
        return (self.parent,) if self.parent else ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """The new set."""
        return (self.name,)

    def fit(self, fields: Sequence[FieldData]) -> Self:
        """Return a copy whose segmenter is fitted on `fields`."""
        return replace(self, segmenter=self.segmenter.fit([self._build_input(data) for data in fields]))

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the new set. Raises `FieldError` if the labels do not have the images' shape."""
        inputs = self._build_input(data)
        label_image = self._segment(data, inputs)
        expected_shape = inputs.images[0].shape if inputs.images else data.get_labels(self.inputs[0]).shape
        validate_label_shape(label_image, expected_shape, self.name)
        if self.encloses_parent and not self.segmenter.keeps_parent_labels:
            label_image = match_labels_by_overlap(label_image, data.get_labels(self.inputs[0]))
        return StepResult([ObjectSet(self.name, label_image, parent=self.parent)])

    def fingerprint(self, field: Field) -> str | None:
        """Return the segmenter's fingerprint for `field`."""
        return self.segmenter.fingerprint(field)

    def describe(self) -> str:
        """Say how the set was segmented."""
        method = self.segmenter.describe()
        return f"{self.name} were segmented {method}." if method else ""

    def _segment(self, data: FieldData, inputs: SegmentationInput) -> Array:
        if not self.avoids_excluded_parents or inputs.parent_labels is None:
            return self.segmenter.segment(inputs)
        is_excluded = extrude_plane(data.object_sets[self.inputs[0]].find_excluded_voxels(), inputs.parent_labels.shape)
        if not is_excluded.any():
            return self.segmenter.segment(inputs)
        excluded_label = int(inputs.parent_labels.max()) + 1
        parent_labels = np.where(is_excluded, excluded_label, inputs.parent_labels)
        get_distances = partial(compute_distance_to_labels, parent_labels, inputs.spacing)
        label_image = self.segmenter.segment(
            replace(inputs, parent_labels=parent_labels, get_parent_distances=get_distances)
        )
        return np.where(label_image == excluded_label, 0, label_image)

    def _build_input(self, data: FieldData) -> SegmentationInput:
        images = [data.get_image(channel) for channel in self.channels]
        if len({image.shape for image in images}) > 1:
            raise FieldError(
                f"The channels of {self.name} have {format_list(len(image) for image in images)} planes. Name channels"
                " of one depth."
            )
        if (parent := self.parent) is None:
            return SegmentationInput(images, data.field.spacing, data.field)
        shape = images[0].shape if images else data.get_labels(parent).shape
        return SegmentationInput(
            images,
            data.field.spacing,
            data.field,
            extrude_plane(data.get_labels(parent), shape),
            lambda: extrude_plane(data.get_distances(parent), shape),
        )


def validate_label_shape(label_image: Array, expected_shape: tuple[int, ...], name: str) -> None:
    """Raise `FieldError` unless the `label_image` of the set `name` has `expected_shape` (Z, Y, X)."""
    if label_image.shape != expected_shape:
        raise FieldError(
            f"The label image of {name} has shape {label_image.shape} (Z, Y, X); expected {expected_shape}. Make the"
            " labels at the image's size, or set segmentation.projection=max for 2D labels."
        )


def extrude_plane(array: Array, shape: tuple[int, ...]) -> Array:
    """Return the (Z, Y, X) `array` in `shape`: a single plane is repeated along Z, and a stack is projected.

    Organoids are outlined in one plane, and their children are segmented in the stack.
    """
    if array.shape == shape:
        return array
    return np.repeat(array.max(axis=0, keepdims=True), shape[0], axis=0)
