"""The protocol of a segmentation method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from wellscope.core.arrays import Array, Spacing
from wellscope.plates.fields import Field


@dataclass(frozen=True)
class SegmentationInput:
    """What a segmenter reads in one field."""

    images: Sequence[Array]
    """One (Z, Y, X) float32 array for each of the object set's channels."""
    spacing: Spacing
    """The voxel size, in µm if it is known, else in pixels."""
    field: Field
    parent_labels: Array | None = None
    """The label image of the parent set."""
    get_parent_distances: Callable[[], Array] | None = None
    """Returns each voxel's distance from the nearest parent, in pixels along X. It is computed once for all steps."""


class Segmenter(Protocol):
    """Channels, spacing and parent labels in; a label image out."""

    @property
    def keeps_parent_labels(self) -> bool:
        """Whether each object that it returns has the label of its parent."""

    def fit(self, inputs: Sequence[SegmentationInput]) -> Self:
        """Return a copy with any open parameters estimated from `inputs`, a sample of the screen."""

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return an int32 (Z, Y, X) label image."""

    def fingerprint(self, field: Field) -> str | None:
        """Return text that identifies the weights or files used for `field`, or None if nothing can."""

    def describe(self) -> str:
        """Return a phrase that completes "The objects were segmented ..."."""
