"""Reading of other programs' tables of wells or objects, from a file or a directory."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from wellscope.core.features import select_feature_columns
from wellscope.errors import InputError, format_list, require_extra
from wellscope.plates.wells import get_natural_sort_key
from wellscope.readers.platemaps.columns import has_key_column
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables import cellprofiler
from wellscope.readers.tables.column_names import is_metadata_column
from wellscope.readers.tables.delimited import read_text_table, validate_column_count
from wellscope.readers.tables.sheets import EXCEL_SUFFIXES
from wellscope.readers.tables.standardization import NotMeasurementsError, match_table_columns, standardize_table

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *EXCEL_SUFFIXES)
_DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_SUFFIXES = (*_TEXT_SUFFIXES, *_DATABASE_SUFFIXES, ".parquet", ".h5ad")
_OBJECT_ID_PATTERN = re.compile(r"(?i)metadata_object[\s_]?(number|no|id)?")
_MIN_FEATURE_OVERLAP = 0.5
"""The Jaccard index that the feature names of two files must reach for them to be one data set."""


@dataclass
class ImportedTable:
    """One file, or one CellProfiler export of several files."""

    path: Path
    table: pl.LazyFrame
    """The key columns, the other `Metadata_*` columns and the features."""
    has_plate_name: bool
    """Whether the content names the plate. Otherwise the name comes from `path`."""

    @property
    def features(self) -> list[str]:
        """The names of the feature columns."""
        return select_feature_columns(self.table.collect_schema().names())

    @property
    def is_object_level(self) -> bool:
        """Whether the table has a column of object ids, so that its rows are objects."""
        return any(_OBJECT_ID_PATTERN.fullmatch(name) for name in self.table.collect_schema())


def read_table(path: str | PathLike[str], settings: PlatemapSettings | None = None, **columns: str) -> pl.DataFrame:
    r"""Read another program's table of wells or objects. Invalid or ambiguous content raises `InputError`.

    Parameters:
        path: A CSV, TSV, Excel, Parquet, AnnData or CellProfiler SQLite file, or a directory of such files.
        settings: Explicit assignments of columns to the standard columns.
        **columns: Further assignments, which override `settings`, as in `well="Position"`.

    Returns:
        The text columns `Metadata_Plate`, `Metadata_Well` (formatted as `B03`) and `Metadata_Time`, every other
        non-feature column with the prefix `Metadata_`, and the features under their own names.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     _ = Path(directory, "plate1.csv").write_text("Well;Area\nb3;1,5")
    ...     read_table(directory).to_dicts()
    [{'Metadata_Plate': 'plate1', 'Metadata_Well': 'B03', 'Metadata_Time': '1', 'Area': 1.5}]
    """
    settings = PlatemapSettings.from_mapping(columns, prefix="platemap", base=settings)
    imported_tables, _ = open_tables(Path(path).expanduser(), settings)
    return pl.concat([imported.table for imported in imported_tables], how="diagonal_relaxed").collect()


def open_tables(
    path: Path, settings: PlatemapSettings, ignored: tuple[Path, ...] = ()
) -> tuple[list[ImportedTable], dict[str, str]]:
    """Return the tables in the file or directory `path`, and the reason for each skipped file by its relative path.

    `settings` assigns columns explicitly. `ignored` lists the resolved paths of files that are not measurements.
    Raises `InputError` if there is no table of measurements, or if the tables have different features.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path, and that its drive is connected.")
    if path.is_file():
        return [_open_table(_resolve_export(path), settings)], {}
    tables = []
    skip_reasons = {}
    for file_path in _list_table_files(path, ignored):
        try:
            tables.append(_open_table(file_path, settings))
        except NotMeasurementsError as error:
            skip_reasons[str(file_path.relative_to(path))] = str(error)
    if not tables:
        hint = next(iter(skip_reasons.values()), "For a directory of images, use wellscope run.")
        raise InputError(f"{path} holds no table of measurements. {hint}")

    # Instruments export both levels. The tables of wells are preferred, because they cover every well.
    if well_tables := [table for table in tables if not table.is_object_level]:
        reason = "a table of objects beside tables of wells; give it alone to use it"
        skip_reasons |= {str(table.path.relative_to(path)): reason for table in tables if table.is_object_level}
        tables = well_tables
    _validate_feature_overlap(tables)
    _rename_conflicting_plates(tables, path)
    return tables, skip_reasons


def _resolve_export(path: Path) -> Path:
    """Return the per-image table of the CellProfiler export that the file `path` is part of, or else `path`."""
    if path.suffix != ".csv":
        return path
    image_path = cellprofiler.find_image_table(sorted(path.parent.iterdir()))
    if image_path is None or not path.name.startswith(cellprofiler.get_export_prefix(image_path)):
        return path
    return image_path if "ImageNumber" in read_text_table(path).table.collect_schema() else path


def _list_table_files(root: Path, ignored: tuple[Path, ...]) -> list[Path]:
    """Return the table files below `root` in natural order, without hidden files, lock files and results.

    A directory with a CellProfiler export is represented by its per-image table alone.
    """
    results_directories = {manifest.parent for manifest in root.rglob("run.json")}
    paths_by_directory: dict[Path, list[Path]] = {}
    for path in root.rglob("*"):
        is_table = path.suffix.lower() in _SUFFIXES and path.is_file() and not path.name.startswith((".", "~$"))
        if is_table and path.resolve() not in ignored and results_directories.isdisjoint(path.parents):
            paths_by_directory.setdefault(path.parent, []).append(path)
    table_paths = []
    for directory in sorted(paths_by_directory, key=lambda path: get_natural_sort_key(str(path))):
        paths = sorted(paths_by_directory[directory], key=lambda path: get_natural_sort_key(path.name))
        image_path = cellprofiler.find_image_table(paths)
        table_paths += [image_path] if image_path else paths
    return table_paths


def _validate_feature_overlap(tables: list[ImportedTable]) -> None:
    reference_features = set(tables[0].features)
    for table in tables[1:]:
        features = set(table.features)
        if len(reference_features & features) < _MIN_FEATURE_OVERLAP * len(reference_features | features):
            raise InputError(
                f"{tables[0].path} and {table.path} have different features. "
                "Give one file, or a directory of files with the same features."
            )


def _rename_conflicting_plates(tables: list[ImportedTable], root: Path) -> None:
    """If plates that are named after their files share a name, name them after their directories below `root`."""
    unnamed_tables = [table for table in tables if not table.has_plate_name]
    if len({table.path.stem for table in unnamed_tables}) == len(unnamed_tables):
        return
    for imported in unnamed_tables:
        plate_name = imported.path.relative_to(root).parent.as_posix()
        imported.table = imported.table.with_columns(Metadata_Plate=pl.lit(plate_name))


def _open_table(path: Path, settings: PlatemapSettings) -> ImportedTable:
    suffix = path.suffix.lower()
    plate_name = None
    try:
        if suffix == ".parquet":
            table = pl.scan_parquet(path, glob=False)
        elif suffix in _DATABASE_SUFFIXES:
            table = cellprofiler.read_database(path)
        elif suffix == ".h5ad":
            table = _read_anndata(path)
        elif cellprofiler.find_image_table([path]):
            table = cellprofiler.read_csv_export(path)
        elif suffix in _TEXT_SUFFIXES:
            text_table = read_text_table(path, lambda row: has_key_column(row, settings))
            table = text_table.table
            plate_name = text_table.preamble.get("platename")
        else:
            raise InputError(f"{path} is not a table. The supported formats are {format_list(_SUFFIXES, 20)}.")
        column_names = table.collect_schema().names()
        validate_column_count(len(column_names), path)
        matches = match_table_columns(column_names, settings, path)
        table = standardize_table(table, matches, plate_name or path.name.partition(".")[0], path)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{path} cannot be read ({str(error).splitlines()[0]}). Export it again.") from error
    return ImportedTable(path, table, has_plate_name="plate" in matches or plate_name is not None)


def _read_anndata(path: Path) -> pl.LazyFrame:
    """Return the columns of `obs` as `Metadata_*` text, then a feature for each variable."""
    with require_extra("anndata"):
        import anndata
    data = anndata.read_h5ad(path)
    metadata = {}
    for name, values in data.obs.items():
        texts = [None if is_missing else str(value) for value, is_missing in zip(values, values.isna(), strict=True)]
        metadata[name if is_metadata_column(name) else f"Metadata_{name}"] = pl.Series(texts, dtype=pl.String)
    features = dict(zip(data.var_names, np.asarray(data.to_df()).T, strict=True))
    return pl.LazyFrame(metadata | features)
