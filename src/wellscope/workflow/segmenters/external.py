"""Segmenters whose labels come from outside wellscope."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import SettingsError
from wellscope.imaging.filters import to_stack
from wellscope.imaging.labels import validate_label_image
from wellscope.plates.fields import Field
from wellscope.readers.images.label_images import find_label_planes, read_label_image
from wellscope.segment.segmenter import SegmentationInput
from wellscope.workflow.segmenters.base import BaseSegmenter

_FUNCTION_LOCK = Lock()
"""A user's function, such as a model on a GPU, need not be thread-safe."""
_MAX_LABEL = 10**7
"""Lookup tables are indexed by label, so larger labels are renumbered."""


@dataclass(frozen=True)
class FileSegmenter(BaseSegmenter):
    """Label images in `directory`, named as the images are. `setting` is the key that error messages name."""

    directory: str
    setting: str

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return the field's label image."""
        return _limit_labels(read_label_image(self.directory, inputs.field, setting=self.setting))

    def fingerprint(self, field: Field) -> str:
        """Return the fingerprint of the label file of `field`."""
        return find_label_planes(self.directory, field, setting=self.setting)[0].fingerprint()

    def describe(self) -> str:
        """Say that another program made the labels."""
        return "by another program"


@dataclass(frozen=True)
class CallableSegmenter(BaseSegmenter):
    """A user's `function` of one (Y, X) or (Z, Y, X) array for each channel. None if it is known only from a file."""

    function: Callable[..., Array] | None
    setting: str

    def segment(self, inputs: SegmentationInput) -> Array:
        """Return what the function makes of copies of the images."""
        if self.function is None:
            raise SettingsError(
                f"{self.setting} was a Python function, which is not saved. Pass it to ws.run again, or choose"
                " another method."
            )
        arrays = [image[0].copy() if len(image) == 1 else image.copy() for image in inputs.images]
        with _FUNCTION_LOCK:
            label_image = self.function(*arrays)
        return _limit_labels(to_stack(validate_label_image(label_image, f"The result of {self.setting}")))

    def fingerprint(self, field: Field) -> None:
        """Return None for any `field`: nothing shows whether the function has changed."""

    def describe(self) -> str:
        """Name the function, if it has a name."""
        name = getattr(self.function, "__name__", "")
        return f"by the custom function {name}" if name.isidentifier() else "by a custom function"


def _limit_labels(label_image: Array) -> Array:
    if label_image.max() < _MAX_LABEL:
        return label_image
    labels, indices = np.unique(label_image, return_inverse=True)
    return np.asarray(indices + int(labels[0] > 0), np.int32)
