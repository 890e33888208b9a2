"""Feature specifications, and tables of measurements that carry them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.errors import SettingsError, format_list, suggest_name

OBJECT_COLUMN = "Metadata_Object"
PARENT_COLUMN = "Metadata_Parent"
COUNT_COLUMN = "Metadata_ObjectCount"
IMAGE_SET = "Image"
"""The `object_set` of a feature that describes a whole field."""
TAIL_SUFFIXES = ("_UpperTail", "_LowerTail")
"""What the two well-level features of a distribution's tails append to the name of the measured feature."""
_CHANNEL_SEPARATOR = "\t"
"""Separates the channels of one feature in the `features` table. Channel names may contain commas and spaces."""


class FeatureRole(StrEnum):
    """How the analyses treat a feature."""

    MORPHOLOGY = "morphology"
    """Describes an object itself: shape, intensity, texture or its children."""
    NEIGHBORHOOD = "neighborhood"
    """Describes an object's surroundings, so it varies with the object density."""
    COUNT = "count"
    """An object count or a viability in an imported table of wells."""
    TOTAL = "total"
    """A sum over a field. It is stored in the table of fields, not with the objects."""
    CLASS_SHARE = "class_share"
    """The fraction of a well's objects that belong to a class."""
    CLASS_MEAN = "class_mean"
    """The mean of a feature over the objects of one class."""


@dataclass(frozen=True, slots=True)
class FeatureSpec:
    """What a column of measurements is. Code reads these attributes and never parses `name`.

    >>> FeatureSpec("Cells_AreaShape_Area", "AreaShape", "µm²", "Cells: area.", "Cells", "Area").role.value
    'morphology'
    """

    name: str
    family: str
    """Such as `AreaShape` or `Intensity`."""
    unit: str
    description: str
    object_set: str = ""
    """The set that was measured. Empty where an imported table does not say."""
    measure: str = ""
    """`name` without the object set, the family and the channels, such as `MeanIntensity` or `Contrast_3_00_256`."""
    channels: tuple[str, ...] = ()
    role: FeatureRole = FeatureRole.MORPHOLOGY

    @classmethod
    def from_parts(
        cls,
        object_set: str,
        family: str,
        measure: str,
        *,
        unit: str,
        description: str,
        channels: Sequence[str] = (),
        scale: str = "",
        role: FeatureRole = FeatureRole.MORPHOLOGY,
    ) -> Self:
        """Build the feature named `ObjectSet_Family_Measure_Channels_Scale`, in CellProfiler's order.

        `scale` holds the parameters that follow the channels in the name. It becomes the end of `measure`.

        >>> feature = FeatureSpec.from_parts(
        ...     "Cells", "Texture", "Contrast", channels=["DNA"], scale="3", unit="", description="Local contrast."
        ... )
        >>> feature.name, feature.measure
        ('Cells_Texture_Contrast_DNA_3', 'Contrast_3')
        """
        name = "_".join(part for part in (object_set, family, measure, *channels, scale) if part)
        full_measure = f"{measure}_{scale}" if scale else measure
        return cls(name, family, unit, description, object_set, full_measure, tuple(channels), role)


@dataclass
class Measurements:
    """Columns of numbers with one row for each label in `ids`, and the specification of each column.

    >>> table = Measurements(np.array([4, 9]))
    >>> table.add(FeatureSpec("Area", "AreaShape", "px²", "Area."), np.array([12.0, 30.0]))
    >>> table.to_dataframe().rows()
    [(4, 12.0), (9, 30.0)]
    """

    ids: Array
    features: list[FeatureSpec] = field(default_factory=list)
    columns: dict[str, Array] = field(default_factory=dict)
    metadata: dict[str, Array] = field(default_factory=dict)
    """Columns that are not features, by their full `Metadata_*` name."""

    def add(self, feature: FeatureSpec, values: Array) -> None:
        """Append the column `values`, which has one entry for each of `ids`."""
        self.features.append(feature)
        self.columns[feature.name] = values

    def remove(self, name: str) -> None:
        """Delete the feature called `name`."""
        self.features = [feature for feature in self.features if feature.name != name]
        del self.columns[name]

    def join(self, other: Measurements) -> Measurements:
        """Return a new table with these columns, then those of `other`. A label that `other` lacks gets NaN.

        >>> cells, nuclei = Measurements(np.array([1, 2])), Measurements(np.array([2]))
        >>> nuclei.add(FeatureSpec("Area", "AreaShape", "px²", "Area."), np.array([9.0]))
        >>> cells.join(nuclei).columns["Area"].tolist()
        [nan, 9.0]
        """
        columns, metadata = other.columns, other.metadata
        if not np.array_equal(self.ids, other.ids):
            _, rows, other_rows = np.intersect1d(self.ids, other.ids, assume_unique=True, return_indices=True)

            def align_rows(values: Array) -> Array:
                aligned = np.full(len(self.ids), np.nan)
                aligned[rows] = values[other_rows]
                return aligned

            columns = {name: align_rows(values) for name, values in columns.items()}
            metadata = {name: align_rows(values) for name, values in metadata.items()}
        return Measurements(self.ids, self.features + other.features, self.columns | columns, self.metadata | metadata)

    def to_dataframe(self, dtype: type[np.floating] = np.float64) -> pl.DataFrame:
        """Return `Metadata_Object`, the other metadata, then the features as `dtype`. Undefined values are NaN."""
        values = np.array(list(self.columns.values()), dtype=dtype).reshape(len(self.columns), len(self.ids))
        values[np.isinf(values)] = np.nan
        features = dict(zip(self.columns, values, strict=True))
        columns = {OBJECT_COLUMN: self.ids.astype(np.int64), **self.metadata, **features}
        return pl.DataFrame([pl.Series(name, column) for name, column in columns.items()])


def build_feature_table(features: Iterable[FeatureSpec]) -> pl.DataFrame:
    """Return the `features` table: one row of text for each feature. `parse_feature_table` is the inverse.

    >>> build_feature_table([FeatureSpec("Area", "AreaShape", "px²", "Area.")]).row(0)
    ('Area', 'AreaShape', 'px²', 'Area.', '', '', '', 'morphology')
    """
    rows = [
        (
            feature.name,
            feature.family,
            feature.unit,
            feature.description,
            feature.object_set,
            feature.measure,
            _CHANNEL_SEPARATOR.join(feature.channels),
            feature.role.value,
        )
        for feature in features
    ]
    column_names = ("name", "family", "unit", "meaning", "object_set", "measure", "channels", "role")
    return pl.DataFrame(rows, schema=dict.fromkeys(column_names, pl.String), orient="row")


def parse_feature_table(table: pl.DataFrame) -> list[FeatureSpec]:
    """Return the specifications in a table from `build_feature_table`.

    >>> feature = FeatureSpec("Mean", "Intensity", "counts", "Mean.", channels=("DNA", "GFP"))
    >>> parse_feature_table(build_feature_table([feature])) == [feature]
    True
    """
    return [
        FeatureSpec(
            name,
            family,
            unit,
            description,
            object_set,
            measure,
            tuple(channels.split(_CHANNEL_SEPARATOR)) if channels else (),
            FeatureRole(role),
        )
        for name, family, unit, description, object_set, measure, channels, role in table.rows()
    ]


def select_feature_columns(column_names: Iterable[str]) -> list[str]:
    """Return the columns that are features by pycytominer's convention: all but `Metadata_*`.

    >>> select_feature_columns(["Metadata_Well", "Cells_AreaShape_Area"])
    ['Cells_AreaShape_Area']
    """
    return [name for name in column_names if not name.startswith("Metadata_")]


def find_feature(query: str, feature_names: Sequence[str], setting: str) -> str:
    """Return the feature that a user's `query` names: in any letter case, or by a substring of exactly one name.

    Raises `SettingsError`, with the key `setting` in its message, if no feature or several match.

    >>> find_feature("area", ["Cells_AreaShape_Area", "Cells_Ratio_X"], "readout")
    'Cells_AreaShape_Area'
    """
    if query in feature_names:
        return query
    normalized_query = " ".join(query.casefold().split())
    by_normalized_name = {" ".join(name.casefold().split()): name for name in feature_names}
    if normalized_query in by_normalized_name:
        return by_normalized_name[normalized_query]
    matches = [name for normalized, name in by_normalized_name.items() if normalized_query in normalized]
    matches = [name for name in matches if not name.endswith(TAIL_SUFFIXES)] or matches
    if len(matches) == 1:
        return matches[0]
    hint = f"It could mean {format_list(matches, 4)}." if matches else suggest_name(query, feature_names)
    raise SettingsError(f"{setting}: there is no feature '{query}'. {hint}")
