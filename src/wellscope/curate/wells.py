"""Curation at the level of wells: users' exclusions, and the counts of objects and fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import COUNT_COLUMN, FeatureRole, FeatureSpec
from wellscope.errors import SettingsError, format_list
from wellscope.plates.wells import parse_well
from wellscope.profiles.objects import ObjectTable

_MAX_FLOAT64_VALUE_COUNT = 2_000_000
"""A matrix of wells by features with more values than this is stored as float32."""
_FIELD_COUNT_COLUMN = "Metadata_FieldCount"


@dataclass(frozen=True)
class WellExclusions:
    """The wells that the setting `exclude` names."""

    is_excluded: Array
    """One entry for each well of the design."""
    diagnostics: DiagnosticLog


def select_value_dtype(well_count: int, feature_count: int) -> type[np.floating]:
    """Return the dtype of a matrix of `well_count` by `feature_count` values: float32 if it is large, else float64."""
    return np.float32 if well_count * feature_count > _MAX_FLOAT64_VALUE_COUNT else np.float64


def find_excluded_wells(wells: pl.DataFrame, reasons: Mapping[str, str]) -> WellExclusions:
    """Return the rows of `wells` (columns `plate` and `well`) that the keys of `reasons` name.

    A key is a well, which matches on every plate, or a plate and a well separated by a space. Raises `SettingsError`
    if a key matches no row.

    >>> wells = pl.DataFrame({"plate": ["p1", "p2"], "well": ["B03", "B03"]})
    >>> find_excluded_wells(wells, {"p2 b3": "dry"}).is_excluded.tolist()
    [False, True]
    """
    is_excluded = np.zeros(len(wells), bool)
    diagnostics = DiagnosticLog()
    for key, reason in reasons.items():
        plate_name, _, well_name = key.rpartition(" ")
        matches_well = wells["well"] == (parse_well(key) or key)
        matches_plate_well = (wells["plate"] == plate_name) & (wells["well"] == (parse_well(well_name) or well_name))
        is_match = matches_well | matches_plate_well
        if not is_match.any():
            raise SettingsError(
                f"exclude: there is no well '{key}'. Write B03, or a plate and a well; the plates are"
                f" {format_list(wells['plate'].unique(maintain_order=True))}."
            )
        names = [f"{plate} {well}" for plate, well in wells.filter(is_match).select("plate", "well").rows()]
        diagnostics.exclude("well", names, f"left out by the user: {reason}")
        is_excluded |= is_match.to_numpy()
    return WellExclusions(is_excluded, diagnostics)


def read_imported_counts(table: pl.DataFrame, features: Sequence[FeatureSpec]) -> pl.DataFrame:
    """Return the columns `count`, `found` and `fields` for `table`, which has one row for each well.

    `found` is `Metadata_ObjectCount`, else the first of `features` that is a count, else null. `count` equals it only
    if all values are integers: a ratio, such as a viability, does not give the sample size of a well's means.
    """
    count_names = [COUNT_COLUMN, *(feature.name for feature in features if feature.role == FeatureRole.COUNT)]
    count_name = next((name for name in count_names if name in table), None)
    if count_name is None:
        counts = pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    else:
        counts = table[count_name].cast(pl.Float64, strict=False).fill_nan(None)
    if _FIELD_COUNT_COLUMN in table:
        field_counts = table[_FIELD_COUNT_COLUMN].cast(pl.Float64, strict=False).fill_null(1)
    else:
        field_counts = pl.repeat(1, len(table), eager=True)
    is_integral = (counts.drop_nulls() % 1 == 0).all()
    sample_sizes = counts.cast(pl.Int64) if is_integral else counts.clear(len(counts))
    return pl.DataFrame({"count": sample_sizes, "found": counts, "fields": field_counts.cast(pl.Int64)})


def count_objects(tables: Sequence[ObjectTable], field_well_indices: Array, well_count: int) -> pl.DataFrame:
    """Return each well's `count` of included objects, `found` (with those that a filter rejected) and `fields`.

    `field_well_indices` has the well index of each included field. The object counts are null in a well without one.
    """
    included_counts = np.zeros(well_count, np.int64)
    rejected_counts = np.zeros(well_count, np.int64)
    for table in tables:
        included_counts += _count_by_well(table.well_indices, well_count)
        if table.rejected_well_indices is not None:
            rejected_counts += _count_by_well(table.rejected_well_indices, well_count)
    counts = pl.DataFrame(
        {
            "count": included_counts,
            "found": included_counts + rejected_counts,
            "fields": _count_by_well(field_well_indices, well_count),
        }
    )
    return counts.with_columns(pl.when(pl.col("fields") > 0).then(pl.col("count", "found")))


def _count_by_well(well_indices: Array, well_count: int) -> Array:
    return np.bincount(well_indices[well_indices >= 0], minlength=well_count)
