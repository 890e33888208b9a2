"""Streaming a field's stacks a plane at a time, for the steps that never hold them whole."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import FieldError, format_list
from wellscope.imaging.rendering import PREVIEW_SIDE
from wellscope.plates.fields import Channel, Field
from wellscope.workflow.field_data import FieldData

_MAX_SATURATION_SAMPLE_SIDE = 256


def get_stack(field: Field, channels: Sequence[str]) -> list[Channel]:
    """Return the lazy `channels` of `field`. Raises `FieldError` if they differ in depth."""
    stack = [field.channel(name) for name in channels]
    if len({channel.depth for channel in stack}) > 1:
        depths = format_list(channel.depth for channel in stack)
        raise FieldError(f"Its channels have {depths} planes. Add the missing ones.")
    return stack


class ProjectionAccumulator:
    """The planes of `channel`. Reading one also updates their maximum, and the saturation recorded in `data`.

    The maximum has about the size of a preview, unless `is_full_size`.
    """

    def __init__(self, data: FieldData, channel: Channel, *, is_full_size: bool = False) -> None:
        self._data = data
        self._channel = channel
        self._step = 1 if is_full_size else ceil(max(channel.shape) / PREVIEW_SIDE)
        self.projection = np.empty(0)

    def __len__(self) -> int:
        return self._channel.depth

    def __getitem__(self, z: int) -> Array:
        plane = self._channel[z]
        reduced = plane[:: self._step, :: self._step].copy()
        # Whole rows are contiguous, so their maximum is vectorized.
        self._data.record_saturation(self._channel.name, reduced[:: ceil(len(reduced) / _MAX_SATURATION_SAMPLE_SIDE)])
        self.projection = np.maximum(self.projection, reduced, out=reduced) if self.projection.size else reduced
        return plane
