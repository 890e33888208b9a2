"""The input and output of a feature family: one object set, the channel images and the table of measurements."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureRole, FeatureSpec, Measurements
from wellscope.measure.regions import Regions

_EXPONENT_SUFFIXES = {1: "", 2: "²", 3: "³"}


@dataclass
class ChannelImage:
    """One channel of a field, with a cache of the images derived from it."""

    name: str
    pixels: Array
    """(Z, Y, X) float32."""
    intensity_range: tuple[float, float]
    """The intensities that texture maps to the gray levels 0 and 255."""
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    def get_cached[Result](self, function: Callable[..., Result], *other_channels: ChannelImage) -> Result:
        """Return `function(self, *other_channels)`, which is computed once for all object sets."""
        key = (function, *(channel.name for channel in other_channels))
        if key not in self._cache:
            self._cache[key] = function(self, *other_channels)
        return cast(Result, self._cache[key])


@dataclass(frozen=True)
class MeasurementContext:
    """What a feature family reads to measure the object set named `object_set`, and the `table` that it extends."""

    object_set: str
    regions: Regions
    channels: Sequence[ChannelImage]
    voxel_values: dict[str, Array]
    """For each channel name, the intensities of the objects' voxels in the order of `Regions.gather`."""
    table: Measurements
    table_rows: Array | None
    """The row of `table` for each object, or None if this set has an object in every row."""
    length_unit: str
    neighbor_distance: int | None
    """The distance in pixels within which objects are neighbors. None disables the neighbor features."""
    is_full: bool = False
    """Whether the family also adds its slow and rarely useful features."""

    def align_rows(self, values: Array) -> Array:
        """Return the per-object `values` with one entry for each row of `table`: NaN where this set has no object."""
        if self.table_rows is None:
            return values
        aligned = np.full(len(self.table.ids), np.nan)
        aligned[self.table_rows] = values
        return aligned

    def add_feature(
        self,
        family: str,
        measure: str,
        values: Array,
        unit: str,
        description: str,
        *,
        channels: Sequence[str] = (),
        scale: str = "",
        role: FeatureRole = FeatureRole.MORPHOLOGY,
    ) -> None:
        """Append the per-object `values` to `table`. The other parameters are those of `FeatureSpec.from_parts`.

        `description` is a phrase; the stored sentence starts with the name of the object set.
        """
        feature = FeatureSpec.from_parts(
            self.object_set,
            family,
            measure,
            unit=unit,
            description=f"{self.object_set}: {description}.",
            channels=channels,
            scale=scale,
            role=role,
        )
        self.table.add(feature, self.align_rows(values))

    def add_size_feature(
        self,
        family: str,
        measure: str,
        values_px: Array,
        description: str,
        *,
        exponent: int = 1,
        channels: Sequence[str] = (),
        role: FeatureRole = FeatureRole.MORPHOLOGY,
    ) -> None:
        """Append a length, area or volume (`exponent` 1, 2 or 3), converted from pixels along X to `length_unit`."""
        unit = self.length_unit + _EXPONENT_SUFFIXES[exponent]
        values = values_px * self.regions.spacing[2] ** exponent
        self.add_feature(family, measure, values, unit, description, channels=channels, role=role)
