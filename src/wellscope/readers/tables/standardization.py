"""The conversion of another program's table to key columns, other `Metadata_*` columns and numeric features."""

from pathlib import Path

import polars as pl

from wellscope.core.features import COUNT_COLUMN
from wellscope.errors import InputError, format_list
from wellscope.readers.platemaps.columns import (
    join_row_and_column,
    map_well_names,
    match_standard_columns,
    normalize_column_name,
)
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables.column_names import (
    format_metadata_name,
    is_count_column,
    is_metadata_column,
    is_non_feature_column,
    match_time_and_site_columns,
)
from wellscope.readers.tables.numbers import parse_numeric_columns, select_column

_KEYS = ("plate", "well", "time", "site")


class NotMeasurementsError(InputError):
    """A readable table has no wells or no features. In a directory it is skipped, with the message as the reason."""


def match_table_columns(column_names: list[str], settings: PlatemapSettings, path: Path) -> dict[str, str]:
    """Return the one of `column_names` for each standard column, `time` and `site` that has one.

    Except for `well`, an assignment in `settings` whose column is absent is ignored: it may refer to the plate map.
    Raises `NotMeasurementsError`, which names `path`, if the wells cannot be identified.
    """
    casefolded_names = {name.casefold() for name in column_names}
    absent_assignments = {
        standard_name: None
        for standard_name, requested in settings
        if requested and standard_name != "well" and requested.casefold() not in casefolded_names
    }
    matches = match_standard_columns(column_names, settings.model_copy(update=absent_assignments))
    matches |= match_time_and_site_columns(column_names)
    if "well" not in matches and not {"row", "column"} <= matches.keys():
        raise NotMeasurementsError(
            f"{path} has no column of wells among {format_list(column_names, 8)}. Name it Well, or say which it is with"
            " platemap.well."
        )
    return matches


def standardize_table(table: pl.LazyFrame, matches: dict[str, str], default_plate: str, path: Path) -> pl.LazyFrame:
    """Return `table` as its keys, then its other metadata, then its features under their own names.

    `matches` comes from `match_table_columns`. `default_plate` is the plate name if no column has one. Raises
    `NotMeasurementsError`, which names `path`, if no column is a numeric feature.
    """
    schema = table.collect_schema()
    texts = {key: select_column(name).cast(pl.String).str.strip_chars() for key, name in matches.items()}
    well = texts["well"] if "well" in texts else join_row_and_column(texts["row"], texts["column"])
    if schema[matches.get("well") or matches["row"]] == pl.String and path.suffix != ".parquet":
        # Text exports may contain blank rows and repeated headers.
        table = table.filter(well.is_not_null() & (well != "") & (well != matches.get("well", "")))

    candidate_columns = _list_feature_candidates(schema.names(), matches)
    table = parse_numeric_columns(table, [name for name in candidate_columns if schema[name] == pl.String], str(path))
    schema = table.collect_schema()
    feature_columns = [name for name in candidate_columns if name in schema and schema[name].is_numeric()]
    if not feature_columns:
        raise NotMeasurementsError(
            f"{path} has no column of measurements. If it is a plate map, give it with --platemap."
        )

    if well_names := map_well_names(table.select(well.unique()).collect().to_series(), str(path)):
        well = well.replace_strict(well_names, default=None, return_dtype=pl.String)
    metadata = {
        "Metadata_Plate": texts.get("plate", pl.lit(default_plate)).fill_null("plate"),
        "Metadata_Well": well,
        "Metadata_Time": texts.get("time", pl.lit("1")).fill_null("1"),
    }
    if "site" in texts:
        metadata["Metadata_Site"] = texts["site"]
    assigned_columns = {*feature_columns, *(matches[key] for key in _KEYS if key in matches)}
    for name, dtype in schema.items():
        if name not in assigned_columns:
            output_name = _get_metadata_name(name, has_count=COUNT_COLUMN in metadata)
            metadata.setdefault(output_name, _clean_metadata(name, dtype))
    return table.select(
        *(values.alias(name) for name, values in metadata.items()), pl.selectors.by_name(feature_columns)
    )


def _list_feature_candidates(column_names: list[str], matches: dict[str, str]) -> list[str]:
    """Return the columns that are features if their values are numeric."""
    candidates = [
        name
        for name in column_names
        if name not in matches.values() and not is_metadata_column(name) and not is_non_feature_column(name)
    ]
    if "Cell Type" in column_names or any("Number of Objects" in name for name in column_names):
        # In Harmony and Columbus, `Cell Count` is the seeding density that the user entered.
        return [name for name in candidates if name.casefold() != "cell count"]
    return candidates


def _get_metadata_name(column_name: str, *, has_count: bool) -> str:
    """Return the output name of a metadata column. Only the first count becomes the object count."""
    if not has_count and is_metadata_column(column_name) and is_count_column(column_name):
        return COUNT_COLUMN
    if normalize_column_name(column_name) == "numberofanalyzedfields":
        return "Metadata_FieldCount"
    return format_metadata_name(column_name)


def _clean_metadata(column_name: str, dtype: pl.DataType) -> pl.Expr:
    """Return the column with any text stripped, and null for blank text."""
    values = select_column(column_name)
    if dtype in (pl.String, pl.Categorical):
        return values.cast(pl.String).str.strip_chars().replace("", None)
    return values
