"""Segmenters that grow one object from each parent, under the parent's label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.watershed import run_watershed
from wellscope.segment.secondary import compute_ring_width, propagate_labels
from wellscope.segment.segmenter import SegmentationInput
from wellscope.workflow.segmenters.base import BaseSegmenter, average_images, estimate_parent_diameter


@dataclass(frozen=True)
class PropagationSegmenter(BaseSegmenter):
    """Cells grown from nuclei of `diameter` pixels through cytoplasm stains. Without images, a cell is a ring."""

    keeps_parent_labels: ClassVar[bool] = True

    diameter: float
    has_membrane: bool = False
    """Whether the last image is a membrane stain."""

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the cells, each with its nucleus."""
        assert inputs.parent_labels is not None and inputs.get_parent_distances is not None
        stains = list(inputs.images)
        membrane = stains.pop() if self.has_membrane else None
        distances = inputs.get_parent_distances()
        return propagate_labels(inputs.parent_labels, distances, stains, membrane, self.diameter, inputs.spacing)

    def describe(self) -> str:
        """Name the method."""
        return "by a seeded watershed from the nuclei"


@dataclass(frozen=True)
class ThresholdPropagationSegmenter(BaseSegmenter):
    """Cells grown from nuclei through the voxels above `threshold` camera counts. Neighbors meet halfway."""

    keeps_parent_labels: ClassVar[bool] = True

    threshold: float

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the cells, each with its nucleus."""
        assert inputs.parent_labels is not None and inputs.get_parent_distances is not None
        is_foreground = (average_images(inputs.images) > self.threshold) | (inputs.parent_labels > 0)
        return run_watershed(inputs.get_parent_distances(), inputs.parent_labels, is_foreground)

    def describe(self) -> str:
        """Give the threshold."""
        return f"by growing the nuclei above a threshold of {self.threshold:g} counts"


@dataclass(frozen=True)
class RingSegmenter(BaseSegmenter):
    """The voxels within `width` pixels of each parent. Neighboring rings meet halfway."""

    keeps_parent_labels: ClassVar[bool] = True
    fitted_parameters = ("width",)

    width: float | None = None
    includes_parent: bool = False

    def fit(self, inputs: Sequence[SegmentationInput]) -> Self:
        """Estimate `width` from the size of the parents in `inputs`."""
        return replace(self, width=self.width or round(compute_ring_width(estimate_parent_diameter(inputs)), 1))

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the rings."""
        assert inputs.parent_labels is not None and inputs.get_parent_distances is not None and self.width
        distances = inputs.get_parent_distances()
        expanded = run_watershed(distances, inputs.parent_labels, distances <= self.width)
        return expanded if self.includes_parent else np.where(inputs.parent_labels > 0, 0, expanded)

    def describe(self) -> str:
        """Give the width."""
        return f"as a ring {self.width:g} pixels wide"


@dataclass(frozen=True)
class InfluenceZoneSegmenter(BaseSegmenter):
    """Every voxel, under the label of the nearest parent."""

    keeps_parent_labels: ClassVar[bool] = True

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the zones."""
        assert inputs.parent_labels is not None and inputs.get_parent_distances is not None
        everywhere = np.ones(inputs.parent_labels.shape, bool)
        return run_watershed(inputs.get_parent_distances(), inputs.parent_labels, everywhere)

    def describe(self) -> str:
        """Return an empty string: zones are intermediate."""
        return ""
