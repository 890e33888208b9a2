"""Loading another program's tables for curation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import COUNT_COLUMN, FeatureRole, FeatureSpec, select_feature_columns
from wellscope.errors import InputError, format_list
from wellscope.pipeline.sources import WELL_KEYS, MeasurementSource
from wellscope.plates.column_kinds import ColumnKind, classify_column
from wellscope.plates.fields import WELL_COLUMNS
from wellscope.readers.platemaps.columns import match_standard_columns, standardize_columns
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables.column_names import is_non_feature_column
from wellscope.readers.tables.feature_names import IMPORTED_FAMILY, describe_imported_feature
from wellscope.readers.tables.loading import ImportedTable, open_tables

_POSITION_ROLES = ("row", "column", "well", "plate", "file", "folder")


def load_imported_tables(
    path: Path, settings: PlatemapSettings, ignored_paths: tuple[Path, ...], scratch_directory: Path
) -> MeasurementSource:
    """Return the tables under `path`, except `ignored_paths`. `settings` names their design columns.

    Tables of objects are converted to Parquet in `scratch_directory`, which must outlive the result.
    """
    tables, skipped_files = open_tables(path, settings, ignored_paths)
    diagnostics = DiagnosticLog()
    for name, reason in skipped_files.items():
        diagnostics.exclude("file", [name], reason)
    feature_names = list(dict.fromkeys(name for table in tables for name in table.features))
    features = [describe_imported_feature(name) for name in feature_names]
    row_counts = [
        table.table.group_by(WELL_COLUMNS, maintain_order=True).len().collect(engine="streaming") for table in tables
    ]
    _validate_unique_wells(tables, row_counts)
    all_row_counts = pl.concat(row_counts)
    wells = _extract_design(tables, all_row_counts.select(WELL_COLUMNS).rename(WELL_KEYS), settings, str(path))
    if not any(table.is_object_level for table in tables) and all_row_counts["len"].max() == 1:
        by_well = pl.concat([table.table for table in tables], how="diagonal_relaxed").collect()
        return MeasurementSource(wells, features, by_well=by_well, diagnostics=diagnostics)

    parts_by_plate: dict[str, list[pl.LazyFrame]] = {}
    for index, (table, counts) in enumerate(zip(tables, row_counts, strict=True)):
        rows = table.table
        if table.path.suffix != ".parquet":
            # Objects are read a few columns at a time, which text does not allow.
            rows.sink_parquet(scratch_directory / f"{index}.parquet", compression="lz4")
            rows = pl.scan_parquet(scratch_directory / f"{index}.parquet", glob=False)
        parts_by_plate.setdefault(counts["Metadata_Plate"][0], []).append(rows)
    objects = {}
    for plate, parts in parts_by_plate.items():
        rows = pl.concat(parts, how="diagonal_relaxed")
        missing_names = set(feature_names) - set(rows.collect_schema())
        objects[plate] = rows.with_columns(pl.lit(None, pl.Float32).alias(name) for name in missing_names)
    return MeasurementSource(wells, list(map(_describe_object_feature, features)), objects, diagnostics=diagnostics)


def _describe_object_feature(feature: FeatureSpec) -> FeatureSpec:
    """A count or a total in a table of objects, such as of spots, describes the object and not its field."""
    if feature.role in (FeatureRole.COUNT, FeatureRole.TOTAL):
        return replace(feature, family=IMPORTED_FAMILY, role=FeatureRole.MORPHOLOGY)
    return feature


def _validate_unique_wells(tables: Sequence[ImportedTable], row_counts: Sequence[pl.DataFrame]) -> None:
    wells = pl.concat(row_counts).select(WELL_COLUMNS)
    if not wells.is_duplicated().any():
        return
    plate, well, _ = wells.filter(wells.is_duplicated()).row(0)
    paths = [
        table.path
        for table, counts in zip(tables, row_counts, strict=True)
        if len(counts.filter(Metadata_Plate=plate, Metadata_Well=well))
    ]
    raise InputError(f"Well {well} of plate {plate} is in {format_list(paths, 3)}. Give one evaluation of each plate.")


def _extract_design(
    tables: Sequence[ImportedTable], keys: pl.DataFrame, settings: PlatemapSettings, source: str
) -> pl.DataFrame:
    """Return the wells `keys`, with those columns of `tables` that describe a whole well, as a plate map would."""
    columns = pl.concat([_collect_well_columns(table.table) for table in tables], how="diagonal").drop(WELL_COLUMNS)
    columns = columns.select(column for column in columns if column.null_count() < len(column))
    if not columns.width:
        return keys
    column_names = [name.casefold() for name in columns.columns]
    applicable = {key: value for key, value in settings if value and value.casefold() in column_names}
    design = standardize_columns(columns.with_columns(keys["well"]), PlatemapSettings(**applicable), source)
    return design.drop("well").with_columns(*keys).select(*keys.columns, pl.exclude(keys.columns))


def _collect_well_columns(table: pl.LazyFrame) -> pl.DataFrame:
    """Return a row for each well, with the value of each design column if it is the same throughout the well."""
    schema = table.collect_schema()
    excluded_names = {*WELL_COLUMNS, COUNT_COLUMN, "Metadata_Site", *select_feature_columns(schema)}
    short_names = {name: name.removeprefix("Metadata_") for name in schema if name not in excluded_names}
    standard_names = match_standard_columns(list(short_names.values()), PlatemapSettings())
    position_names = [standard_names.get(role) for role in _POSITION_ROLES]
    aggregations = []
    for name, short_name in short_names.items():
        is_descriptive = schema[name] == pl.String and not is_non_feature_column(short_name)
        is_second_dose = classify_column(short_name) == ColumnKind.SECOND_DOSE
        is_design = (
            short_name in standard_names.values()
            or is_second_dose
            or (is_descriptive and not short_name.endswith("Count"))
        )
        if is_design and short_name not in position_names:
            values = pl.selectors.by_name(name).as_expr()
            aggregations.append(pl.when(values.n_unique() == 1).then(values.first().cast(pl.String)).alias(short_name))
    return table.group_by(WELL_COLUMNS, maintain_order=True).agg(aggregations).collect()
