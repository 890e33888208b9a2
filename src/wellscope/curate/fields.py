"""Curation of the table of fields: which fields are included, and each well's mean of their totals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureSpec
from wellscope.curate.field_quality import detect_field_failures
from wellscope.curate.inputs import WELL_INDEX_COLUMN, ObjectMeasurements, WellDesign
from wellscope.errors import format_list
from wellscope.plates.fields import KEY_COLUMNS, WELL_COLUMNS, FieldKey

_STATUS_COLUMN = "Metadata_Status"
_REASON_COLUMN = "Metadata_Reason"
_OK_STATUS = "ok"
_EXCLUDED_STATUS = "excluded"
_INTERNAL_COLUMNS = (WELL_INDEX_COLUMN, "Metadata_Described", "Metadata_Dropped", "Metadata_Files", "Metadata_Stamp")
"""Columns that the `fields` table of the results omits."""


@dataclass(frozen=True)
class CuratedFields:
    """The fields of a screen after the quality checks."""

    table: pl.DataFrame | None
    """The `fields` table of the results. None if the measurements have no table of fields."""
    included_keys: pl.DataFrame
    """The key columns and `WELL_INDEX_COLUMN` of each included field; of each well if there is no table of fields."""
    mean_totals: dict[FeatureSpec, Array]
    """For each field total, each well's mean over its included fields: NaN if it has none."""
    diagnostics: DiagnosticLog


def curate_fields(measurements: ObjectMeasurements, design: WellDesign, *, check_quality: bool = True) -> CuratedFields:
    """Return the fields of `measurements` that are included, and a record of the others.

    If `check_quality` is true, the failures that `detect_field_failures` finds are excluded too.
    """
    if measurements.fields is None:
        return CuratedFields(None, design.indexed_keys, {}, DiagnosticLog())
    fields = measurements.fields.join(design.indexed_keys, on=WELL_COLUMNS, maintain_order="left")
    diagnostics = DiagnosticLog()
    if check_quality:
        measured_indices = np.flatnonzero(fields[_STATUS_COLUMN] == _OK_STATUS)
        measured_fields = fields[measured_indices]
        well_indices = measured_fields[WELL_INDEX_COLUMN].to_numpy()
        failures = detect_field_failures(measured_fields, well_indices, design.replicate_group_ids, measurements.traits)
        fields = _mark_excluded_fields(fields, measured_indices, failures.reasons)
        diagnostics += failures.diagnostics
    diagnostics += _record_excluded_fields(fields.filter(pl.col(_STATUS_COLUMN) == _EXCLUDED_STATUS))
    included_fields = fields.filter(pl.col(_STATUS_COLUMN) == _OK_STATUS)
    return CuratedFields(
        table=fields.drop(_INTERNAL_COLUMNS, strict=False),
        included_keys=included_fields.select(*KEY_COLUMNS, WELL_INDEX_COLUMN),
        mean_totals={
            feature: _average_by_well(included_fields, feature.name, len(design.table))
            for feature in measurements.total_features
        },
        diagnostics=diagnostics,
    )


def _mark_excluded_fields(fields: pl.DataFrame, row_indices: Array, reasons: list[str | None]) -> pl.DataFrame:
    reason_column = pl.repeat(None, len(fields), dtype=pl.String, eager=True)
    reason_column = reason_column.scatter(row_indices, pl.Series(reasons, dtype=pl.String))
    return fields.with_columns(
        pl.when(reason_column.is_null()).then(_STATUS_COLUMN).otherwise(pl.lit(_EXCLUDED_STATUS)).alias(_STATUS_COLUMN),
        pl.coalesce(reason_column, _REASON_COLUMN).alias(_REASON_COLUMN),
    )


def _record_excluded_fields(excluded_fields: pl.DataFrame) -> DiagnosticLog:
    diagnostics = DiagnosticLog()
    for *key, reason in excluded_fields.select(*KEY_COLUMNS, _REASON_COLUMN).rows():
        diagnostics.exclude("field", [str(FieldKey(*key))], reason)
    if len(excluded_fields):
        reason_counts = excluded_fields[_REASON_COLUMN].value_counts().sort(_REASON_COLUMN).rows()
        summary = format_list(f"{count} {reason}" for reason, count in reason_counts)
        diagnostics.add_note(f"{len(excluded_fields)} fields are left out: {summary}.", warning=True)
    return diagnostics


def _average_by_well(fields: pl.DataFrame, column_name: str, well_count: int) -> Array:
    well_indices = fields[WELL_INDEX_COLUMN].to_numpy()
    field_counts = np.bincount(well_indices, minlength=well_count)
    sums = np.bincount(well_indices, weights=fields[column_name], minlength=well_count)
    return np.asarray(sums / np.where(field_counts, field_counts, np.nan))
