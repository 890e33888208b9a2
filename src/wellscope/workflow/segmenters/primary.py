"""Segmenters that find objects in the images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur
from wellscope.imaging.labels import label_components
from wellscope.plates.fields import Field
from wellscope.segment import methods
from wellscope.segment.gabor import colonies
from wellscope.segment.segmenter import SegmentationInput
from wellscope.segment.spot_detection import estimate_spot_diameter, spots
from wellscope.segment.substructures import (
    LocalContrast,
    estimate_contrast_threshold,
    estimate_max_width,
    label_within_parents,
    measure_local_contrast,
)
from wellscope.workflow.sample import crop_center
from wellscope.workflow.segmenters.base import (
    DEFAULT_DIAMETER_PX,
    BaseSegmenter,
    average_images,
    estimate_parent_diameter,
)

NUCLEUS_MODEL_PATH = Path(methods.__file__).with_name("nuclei.onnx")
SPOT_SAMPLE_SIDE_PX = 640
MAX_SPOT_FRACTION_OF_PARENT = 0.25
"""The largest spot diameter that is tried, over the diameter of the nucleus or other parent."""
_MIN_COMPACT_DIAMETER_PX = 3.0
_BLEED_THROUGH_SIGMAS_PX = (0, 0.7, 0.7)
_MAX_WIDTH_FRACTION_OF_PARENT = 0.6
_MAX_WIDTH_IN_DIAMETERS = 2.5


def fingerprint_nucleus_model() -> str:
    """Return the SHA-256 of the nucleus network's weights."""
    status = NUCLEUS_MODEL_PATH.stat()
    return _hash_file(NUCLEUS_MODEL_PATH, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _hash_file(path: Path, size: int, modification_time: int) -> str:
    """`size` and `modification_time` only invalidate the cache."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class CompactObjectSegmenter(BaseSegmenter):
    """Compact bright objects, such as nuclei, by the `method` network or threshold. Stacks are always thresholded."""

    fitted_parameters = ("diameter",)

    method: str
    is_3d: bool
    diameter: float | None = None
    """Of a typical object, in pixels."""

    def fit(self, inputs: Sequence[SegmentationInput]) -> Self:
        """Estimate `diameter` as the median over `inputs`."""
        if self.diameter is not None:
            return self
        planes = (crop_center(average_images(sample.images).max(axis=0)) for sample in inputs)
        estimates = [methods.nucleus_diameter(plane, method=self.method) for plane in planes]
        diameters = [diameter for diameter in estimates if diameter is not None] or [DEFAULT_DIAMETER_PX]
        return replace(self, diameter=round(float(np.median(diameters)), 1))

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the objects in the mean of the images."""
        diameter = max(_MIN_COMPACT_DIAMETER_PX, self.diameter or DEFAULT_DIAMETER_PX)
        image = average_images(inputs.images)
        return methods.nuclei(image, diameter=diameter, method=self.method, spacing=inputs.spacing)

    def fingerprint(self, field: Field) -> str:
        """Return the hash of the network's weights if it is used, for any `field`."""
        return fingerprint_nucleus_model() if self.method == "network" else ""

    def describe(self) -> str:
        """Name the method that ran."""
        method = "a U-Net" if self.method == "network" and not self.is_3d else "a threshold and a watershed"
        return f"by {method}, at a typical diameter of {self.diameter:.0f} pixels"


@dataclass(frozen=True)
class SubstructureSegmenter(BaseSegmenter):
    """Bright structures of any shape inside the parents."""

    fitted_parameters = ("max_width", "min_contrast")

    diameter: float | None = None
    """Of a typical structure, in pixels. It stays None if it was not given."""
    max_width: float | None = None
    """In pixels. Anything wider counts as the parent's diffuse stain."""
    min_contrast: float | None = None

    def fit(self, inputs: Sequence[SegmentationInput]) -> Self:
        """Estimate `max_width` from `diameter` or the structures' edges, and `min_contrast` from all of `inputs`."""
        if self.diameter:
            max_width = _MAX_WIDTH_IN_DIAMETERS * self.diameter
        else:
            limit = round(_MAX_WIDTH_FRACTION_OF_PARENT * estimate_parent_diameter(inputs), 1)
            planes = [crop_center(average_images(sample.images).max(axis=0)) for sample in inputs]
            parent_planes = [crop_center(np.asarray(sample.parent_labels).max(axis=0)) for sample in inputs]
            max_width = estimate_max_width(planes, parent_planes, limit)
        sized = replace(self, max_width=max_width)
        threshold = estimate_contrast_threshold([sized._measure_contrast(sample) for sample in inputs])
        return replace(sized, min_contrast=round(threshold, 3))

    def _measure_contrast(self, inputs: SegmentationInput) -> LocalContrast:
        assert inputs.parent_labels is not None and self.max_width is not None
        image = average_images(inputs.images)
        return measure_local_contrast(image, inputs.parent_labels, self.max_width, inputs.spacing)

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the structures. Each lies within one parent."""
        assert inputs.parent_labels is not None and self.min_contrast is not None
        local = self._measure_contrast(inputs)
        return label_within_parents(local.is_candidate & (local.contrast > self.min_contrast), inputs.parent_labels)

    def describe(self) -> str:
        """Give the threshold."""
        contrast = f"{self.min_contrast:.0%} of the parent's mean intensity"
        return f"where structures up to {self.max_width:.0f} pixels wide stood out by {contrast}"


@dataclass(frozen=True)
class FixedThresholdSegmenter(BaseSegmenter):
    """The connected regions above `threshold` camera counts; inside the parents, if there are any."""

    threshold: float

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the regions of the mean of the images."""
        mask = average_images(inputs.images) > self.threshold
        if inputs.parent_labels is None:
            return label_components(mask)
        return label_within_parents(mask, inputs.parent_labels)

    def describe(self) -> str:
        """Give the threshold."""
        return f"by a threshold of {self.threshold:g} counts"


@dataclass(frozen=True)
class SpotSegmenter(BaseSegmenter):
    """Small bright spots, `threshold` standard deviations above noise and texture."""

    fitted_parameters = ("diameter",)

    threshold: float
    diameter: float | None = None
    """In pixels."""
    bleed_through: float = 0.0
    """If not 0, the last image is the nuclear stain, and this fraction of it is subtracted from the others."""

    def fit(self, inputs: Sequence[SegmentationInput]) -> Self:
        """Estimate `diameter` as the size at which the clearest spots of `inputs` stand out most."""
        if self.diameter is not None:
            return self
        planes = [crop_center(average_images(sample.images).max(axis=0), SPOT_SAMPLE_SIDE_PX) for sample in inputs]
        has_parents = any(sample.parent_labels is not None for sample in inputs)
        max_diameter = MAX_SPOT_FRACTION_OF_PARENT * estimate_parent_diameter(inputs) if has_parents else np.inf
        return replace(self, diameter=estimate_spot_diameter(planes, max_diameter))

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the spots, each out to half its height."""
        if self.bleed_through:
            *signals, nuclear_image = inputs.images
            crosstalk = np.float32(self.bleed_through) * blur(nuclear_image, _BLEED_THROUGH_SIGMAS_PX)
            image = average_images(signals) - crosstalk
        else:
            image = average_images(inputs.images)
        return spots(image, diameter=self.diameter, threshold=self.threshold, spacing=inputs.spacing)

    def describe(self) -> str:
        """Name the method."""
        return f"by their curvature against the local noise, at a diameter of {self.diameter:g} pixels"


@dataclass(frozen=True)
class GaborSegmenter(BaseSegmenter):
    """Textured colonies in one plane of transmitted light."""

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the colonies in the mean of the images."""
        return colonies(average_images(inputs.images)[0])[None]

    def describe(self) -> str:
        """Name the method."""
        return "by Gabor texture (Han et al. 2010)"
