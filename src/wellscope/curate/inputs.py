"""The inputs of curation: the measurements of a screen, and the design of its wells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureRole, FeatureSpec
from wellscope.core.traits import AssayTraits

WELL_INDEX_COLUMN = "_well_index"


@dataclass(frozen=True)
class WellDesign:
    """The design of a screen. Each table and array has one row for each plate, well and time point."""

    table: pl.DataFrame
    """The table of a `Design`."""
    keys: pl.DataFrame
    """The plate, well and time point, under the column names that the measurements use."""
    block_ids: Array
    """Equal for wells that share their controls."""
    replicate_group_ids: Array
    """Equal for replicate wells; -1 for empty wells."""
    is_negative_control: Array

    @property
    def indexed_keys(self) -> pl.DataFrame:
        """`keys`, followed by the row index in `WELL_INDEX_COLUMN`."""
        return self.keys.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(WELL_INDEX_COLUMN))


@dataclass(frozen=True)
class ObjectMeasurements:
    """The object-level measurements of a screen."""

    tables: Mapping[str, pl.LazyFrame]
    """The tables of objects, by name. Each holds whole plates."""
    features: Sequence[FeatureSpec]
    fields: pl.DataFrame | None = None
    """One row for each field, with its status, quality measures and totals. None for imported tables."""
    traits: AssayTraits = field(default_factory=AssayTraits)
    background_levels: Mapping[str, float] = field(default_factory=dict)
    """The background of the nuclear channel in camera counts, by the name of the table."""

    @cached_property
    def object_features(self) -> list[FeatureSpec]:
        """The features that are columns of `tables`."""
        return [feature for feature in self.features if feature.role != FeatureRole.TOTAL]

    @cached_property
    def object_feature_names(self) -> list[str]:
        """The names of `object_features`."""
        return [feature.name for feature in self.object_features]

    @property
    def total_features(self) -> list[FeatureSpec]:
        """The features that are columns of `fields`."""
        return [feature for feature in self.features if feature.role == FeatureRole.TOTAL]

    def find_column(self, object_set: str, family: str, measure: str, *channels: str) -> str | None:
        """Return the name of the object feature with these attributes, or None if it was not measured."""
        requested = (object_set, family, measure, channels)
        for feature in self.object_features:
            if (feature.object_set, feature.family, feature.measure, feature.channels) == requested:
                return feature.name
        return None
