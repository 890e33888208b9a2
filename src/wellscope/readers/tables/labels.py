"""Reading of tables of objects with class labels."""

from pathlib import Path

import polars as pl

from wellscope.errors import InputError, format_list
from wellscope.plates.wells import parse_well
from wellscope.readers.platemaps.columns import normalize_column_name
from wellscope.readers.tables.column_names import is_metadata_column, is_non_feature_column
from wellscope.readers.tables.delimited import scan_table
from wellscope.readers.tables.numbers import parse_numeric_columns

LABEL_COLUMN = "Metadata_Label"
_KEY_COLUMNS_BY_SYNONYM = {
    "plate": "Metadata_Plate",
    "well": "Metadata_Well",
    "site": "Metadata_Site",
    "field": "Metadata_Site",
    "time": "Metadata_Time",
    "object": "Metadata_Object",
    "objectnumber": "Metadata_Object",
    "objectno": "Metadata_Object",
}


def read_labels(path: Path, label: str | None = None) -> pl.DataFrame:
    """Return the labeled rows of the table `path`: `Metadata_Label`, any keys as `Metadata_*` text, any features.

    `label` names the column of class labels; by default it is `label` or `class`. Labels that differ only in letter
    case take their first spelling. Raises `InputError` if the file or that column does not exist.
    """
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a table of labelled objects, or a saved classifier.")
    lazy_table = scan_table(path)
    schema = lazy_table.collect_schema()
    renames = _match_key_columns(schema.names(), label, path)
    lazy_table = lazy_table.rename(renames).with_columns(pl.col(renames.values()).cast(pl.String).str.strip_chars())
    lazy_table = lazy_table.filter(pl.col(LABEL_COLUMN) != "")

    other_columns = [name for name in schema if name not in renames and not is_metadata_column(name)]
    lazy_table = lazy_table.rename({name: f"Metadata_{name}" for name in other_columns if is_non_feature_column(name)})
    text_columns = [name for name in other_columns if schema[name] == pl.String and not is_non_feature_column(name)]
    table = parse_numeric_columns(lazy_table, text_columns, str(path)).collect()

    if "Metadata_Well" in table:
        well_names = {text: parse_well(text) or text for text in table["Metadata_Well"].drop_nulls().unique()}
        table = table.with_columns(pl.col("Metadata_Well").replace(well_names))
    labels = table[LABEL_COLUMN].unique(maintain_order=True).to_list()
    first_spellings = {text.casefold(): text for text in reversed(labels)}
    return table.with_columns(pl.col(LABEL_COLUMN).replace({text: first_spellings[text.casefold()] for text in labels}))


def _match_key_columns(column_names: list[str], label: str | None, path: Path) -> dict[str, str]:
    """Return the `Metadata_*` name of each key column and of the label column."""
    by_normalized_name = {normalize_column_name(name): name for name in column_names}
    label_synonyms = [normalize_column_name(label)] if label else ["label", "class"]
    label_columns = [by_normalized_name[synonym] for synonym in label_synonyms if synonym in by_normalized_name]
    if not label_columns:
        raise InputError(f"{path} has no column named {label or 'label or class'}, only {format_list(column_names)}.")
    renames = {
        by_normalized_name[synonym]: key_column
        for synonym, key_column in _KEY_COLUMNS_BY_SYNONYM.items()
        if synonym in by_normalized_name
    }
    renames[label_columns[0]] = LABEL_COLUMN
    return renames
