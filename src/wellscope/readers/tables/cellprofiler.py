"""Reading of CellProfiler's CSV and SQLite exports into one row for each cell, joined by parent."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl

from wellscope.errors import InputError, format_list
from wellscope.readers.tables.delimited import read_text_table

_COMPARTMENTS = ("Cytoplasm", "Cells", "Nuclei")
_IMAGE_TABLE_SUFFIX = "Image.csv"
_PER_IMAGE_PREFIXES = ("Metadata_", "FileName_", "PathName_")
_MODULE_STATUS_PREFIXES = ("ExecutionTime", "ModuleError", "Image_ExecutionTime", "Image_ModuleError")


def find_image_table(paths: list[Path]) -> Path | None:
    """Return the first of `paths` that is named like the per-image table of a CSV export, or None.

    >>> find_image_table([Path("MyExpt_Cells.csv"), Path("MyExpt_Image.csv.gz")]).name
    'MyExpt_Image.csv.gz'
    """
    return next((path for path in paths if path.name.removesuffix(".gz").endswith(_IMAGE_TABLE_SUFFIX)), None)


def get_export_prefix(image_path: Path) -> str:
    """Return the file name prefix that the tables of an export share with its per-image table `image_path`.

    >>> get_export_prefix(Path("MyExpt_Image.csv"))
    'MyExpt_'
    """
    return image_path.name.removesuffix(".gz").removesuffix(_IMAGE_TABLE_SUFFIX)


def read_csv_export(image_path: Path) -> pl.LazyFrame:
    """Return the export whose per-image table is `image_path`, as text. Features get their object set as a prefix.

    An export without object tables gives a row for each image.
    """
    prefix = get_export_prefix(image_path)
    object_tables = {}
    for path in sorted(image_path.parent.iterdir()):
        file_name = path.name.removesuffix(".gz")
        is_in_export = file_name.startswith(prefix) and file_name.endswith(".csv")
        if not is_in_export or path == image_path or file_name.endswith("Experiment.csv"):
            continue
        table = read_text_table(path).table
        column_names = table.collect_schema().names()
        if not {"ImageNumber", "ObjectNumber"} <= set(column_names):
            continue
        object_set = file_name.removeprefix(prefix).removesuffix(".csv")
        object_columns = [name for name in column_names if not name.startswith(_PER_IMAGE_PREFIXES)]
        renames = {name: f"{object_set}_{name}" for name in object_columns if name != "ImageNumber"}
        object_tables[object_set] = table.select(object_columns).rename(renames)
    return _join_export(read_text_table(image_path).table, object_tables, str(image_path.parent))


def read_database(path: Path) -> pl.LazyFrame:
    """Return the SQLite export `path`, which is opened read-only. Raises `InputError` if it has no per-image table."""
    tables = {}
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            table_names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type='table'")]
            for table_name in table_names:
                escaped_name = table_name.replace('"', '""')
                query = f'SELECT * FROM "{escaped_name}"'
                column_names = [column[0] for column in connection.execute(f"{query} LIMIT 0").description]
                if "ImageNumber" in column_names:
                    object_set = table_name.rpartition("Per_")[2]
                    tables[object_set] = pl.read_database(query, connection, infer_schema_length=None)
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read as SQLite ({error}). Export it again.") from error
    if "Image" not in tables:
        raise InputError(
            f"{path} has no Per_Image table, only {format_list(table_names)}. Give a database from ExportToDatabase."
        )
    image_table = tables.pop("Image").lazy()
    object_tables = {}
    for object_set, table in tables.items():
        id_column = f"{object_set}_ObjectNumber"
        id_synonyms = ("ObjectNumber", f"{object_set}_Number_Object_Number", id_column)
        if stored_name := next((name for name in id_synonyms if name in table), None):
            object_tables[object_set] = table.rename({stored_name: id_column}).lazy()
    return _join_export(image_table, object_tables, str(path))


def _join_export(image_table: pl.LazyFrame, object_tables: dict[str, pl.LazyFrame], source: str) -> pl.LazyFrame:
    """Return the cells with the metadata of their images. Without well metadata, each image is a well."""
    column_names = image_table.collect_schema().names()
    metadata_columns = [
        name for name in column_names if "Metadata_" in name and not name.startswith(_MODULE_STATUS_PREFIXES)
    ]
    if not any(name.casefold().endswith(("_well", "_row")) for name in metadata_columns):
        file_columns = [name for name in column_names if name.removeprefix("Image_").startswith("FileName_")]
        well_column = file_columns[0] if file_columns else "ImageNumber"
        image_table = image_table.with_columns(Metadata_Well=pl.col(well_column).cast(pl.String))
        metadata_columns.append("Metadata_Well")
    if not object_tables:
        return image_table
    image_keys = ["ImageNumber", "TableNumber"] if "TableNumber" in column_names else ["ImageNumber"]
    cells = _join_parents(object_tables, image_keys, source)
    # An image without objects keeps a row of nulls, so that its well is counted as empty.
    images = image_table.select(*image_keys, *metadata_columns)
    return images.join(cells, on=image_keys, how="left", maintain_order="left_right")


def _join_parents(object_tables: dict[str, pl.LazyFrame], image_keys: list[str], source: str) -> pl.LazyFrame:
    """Return the compartment with the most parents, joined to them. Other object sets, such as spots, are omitted."""
    parents_by_set = {}
    for object_set, table in object_tables.items():
        schema = table.collect_schema()
        parents_by_set[object_set] = [parent for parent in object_tables if f"{object_set}_Parent_{parent}" in schema]
    primary_set = max(object_tables, key=lambda name: (name in _COMPARTMENTS, len(parents_by_set[name]), -len(name)))
    parents = parents_by_set[primary_set]
    for compartment in _COMPARTMENTS:
        if compartment in object_tables and compartment not in (primary_set, *parents):
            raise InputError(
                f"{source}: {compartment} has no parent column that links it to {primary_set}. "
                "Export the Parent measurements too."
            )
    cells = object_tables[primary_set]
    for parent in parents:
        foreign_key = f"{primary_set}_Parent_{parent}"
        id_column = f"{parent}_ObjectNumber"
        # The ids are compared as numbers, because an export may write one as `3` and the other as `3.0`.
        parent_ids = pl.col(id_column).cast(pl.Float64).alias(foreign_key)
        parent_table = object_tables[parent].with_columns(parent_ids).drop(id_column)
        cells = cells.with_columns(pl.col(foreign_key).cast(pl.Float64))
        cells = cells.join(parent_table, on=[*image_keys, foreign_key], how="left", maintain_order="left")
    return cells.rename({f"{primary_set}_ObjectNumber": "ObjectNumber"})
