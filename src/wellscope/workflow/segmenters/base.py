"""What the built-in segmenters share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from wellscope.core.arrays import Array
from wellscope.plates.fields import Field
from wellscope.segment.segmenter import SegmentationInput

DEFAULT_DIAMETER_PX = 20.0
"""Assumed where the sample holds no object."""


@dataclass(frozen=True)
class BaseSegmenter(ABC):
    """The calibration saves the parameters that `fit` estimates."""

    keeps_parent_labels: ClassVar[bool] = False
    fitted_parameters: ClassVar[tuple[str, ...]] = ()
    """The attributes that `fit` estimates if they are None."""

    def get_fitted_parameters(self) -> dict[str, float | None]:
        """Return the values of `fitted_parameters`."""
        return {name: getattr(self, name) for name in self.fitted_parameters}

    def fit(self, inputs: Sequence[SegmentationInput]) -> Self:
        """Return this segmenter unchanged, whatever `inputs` hold."""
        return self

    @abstractmethod
    def segment(self, inputs: SegmentationInput) -> Array:
        """Return an int32 (Z, Y, X) label image."""

    def fingerprint(self, field: Field) -> str | None:
        """Return an empty string: no weights or files are used for `field`."""
        return ""

    @abstractmethod
    def describe(self) -> str:
        """Return a phrase that completes "The objects were segmented ..."."""


def average_images(images: Sequence[Array]) -> Array:
    """Return the voxelwise mean of `images`. A single image is returned as it is."""
    return images[0] if len(images) == 1 else np.asarray(np.mean(images, axis=0, dtype=np.float32))


def estimate_parent_diameter(inputs: Sequence[SegmentationInput]) -> float:
    """Return the median equivalent diameter of the parents in `inputs`, in pixels, as seen along Z."""
    areas = [
        np.unique(sample.parent_labels.max(axis=0), return_counts=True)
        for sample in inputs
        if sample.parent_labels is not None
    ]
    object_areas = np.concatenate([[], *(counts[labels > 0] for labels, counts in areas)])
    return 2 * float(np.sqrt(np.median(object_areas) / np.pi)) if len(object_areas) else DEFAULT_DIAMETER_PX
