"""Reading of plate maps, from one or several files, into one table."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from wellscope.errors import InputError, format_list
from wellscope.readers.platemaps.assembly import combine_tables, parse_sheet
from wellscope.readers.platemaps.columns import standardize_columns
from wellscope.readers.platemaps.lists import join_lookup_table
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables.sheets import Sheet, read_sheets

_SingleSource = str | PathLike[str] | pl.DataFrame
PlatemapSource = _SingleSource | Sequence[_SingleSource]


def read_platemap(source: PlatemapSource, settings: PlatemapSettings | None = None, **columns: str) -> pl.DataFrame:
    """Read a plate map, in list or grid form, into a table with standard column names.

    Several files or sheets are several plates, or several variables of one plate. A table without wells is joined on
    the first column that it shares with the others. Invalid or ambiguous content raises `InputError`.

    Parameters:
        source: The path of a CSV, TSV, Excel or Parquet file, a Polars frame, or a sequence of these.
        settings: Explicit assignments of columns to the standard columns.
        **columns: Further assignments, which override `settings`, as in `treatment="Cpd"`.

    Returns:
        A row for each well, file or directory. Wells are formatted as `B03`, `dose` is a number in one `unit` for each
        treatment, and every other column is text.

    >>> read_platemap(pl.DataFrame({"Well": "b3", "Cpd": "taxol", "Conc": "0,5 nM"}), treatment="Cpd").to_dicts()
    [{'well': 'B03', 'treatment': 'taxol', 'dose': 0.5, 'unit': 'nM'}]
    """
    settings = PlatemapSettings.from_mapping(columns, prefix="platemap", base=settings)
    sources = _list_sources(source)
    source_name = format_list("The plate map" if isinstance(item, pl.DataFrame) else item for item in sources)
    sheets = _load_all_sheets(sources)
    tables_by_sheet = {}
    for sheet_name, sheet in sheets.items():
        if (sheet_table := parse_sheet(sheet, sheet_name, settings, source_name)) is not None:
            tables_by_sheet[sheet_name] = sheet_table
    if not tables_by_sheet:
        first_row = next((row for sheet in sheets.values() for row in sheet if any(row)), ["nothing"])
        raise InputError(
            f"{source_name} has neither a column named well (or row and column, file, or folder) nor a grid with row "
            f"letters and column numbers. It starts with: {format_list(first_row)}. Name the column of wells, or set "
            "platemap.well."
        )

    table = combine_tables(tables_by_sheet, settings)
    # A workbook may have extra sheets of notes, but a file with one sheet was passed in order to be used.
    is_required = len(sheets) == len(sources)
    for sheet_name, sheet in sheets.items():
        if sheet_name not in tables_by_sheet:
            table = join_lookup_table(table, sheet, f"{source_name} ({sheet_name})", is_required=is_required)
    table = standardize_columns(table, settings, source_name)
    _validate_keys(table, source_name)
    return table


def list_platemap_files(source: PlatemapSource | None) -> list[str]:
    """Return the absolute paths of the files in `source`. None and Polars frames contribute no path."""
    if source is None:
        return []
    paths = [Path(item) for item in _list_sources(source) if not isinstance(item, pl.DataFrame)]
    return [str(path.expanduser().resolve()) for path in paths]


def _list_sources(source: PlatemapSource) -> list[_SingleSource]:
    return [source] if isinstance(source, str | PathLike | pl.DataFrame) else list(source)


def _load_all_sheets(sources: list[_SingleSource]) -> dict[str, Sheet]:
    """Return the sheets of all `sources` by name. A repeated name gets the sheet's index as a suffix."""
    sheets: dict[str, Sheet] = {}
    for source in sources:
        for name, sheet in _load_sheets(source).items():
            unique_name = f"{name} {len(sheets)}" if name in sheets else name
            sheets[unique_name] = sheet
    return sheets


def _load_sheets(source: _SingleSource) -> dict[str, Sheet]:
    if isinstance(source, pl.DataFrame):
        return {"": _convert_to_sheet(source)}
    path = Path(source).expanduser()
    if path.suffix != ".parquet" or not path.is_file():
        return read_sheets(path)
    try:
        table = pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} cannot be read as Parquet. Save it again, or as CSV.") from error
    return {"": _convert_to_sheet(table)}


def _convert_to_sheet(table: pl.DataFrame) -> Sheet:
    rows = [[cell.strip() for cell in row] for row in table.cast(pl.String).fill_null("").rows()]
    return [table.columns, *rows]


def _validate_keys(table: pl.DataFrame, source_name: str) -> None:
    key_column = next(name for name in ("file", "well", "folder") if name in table)
    if table[key_column].has_nulls():
        cells = [cell for cell in table.filter(pl.col(key_column).is_null()).row(0) if cell is not None]
        raise InputError(
            f"{source_name}: the row '{format_list(cells)}' has no {key_column}. Fill it in, or remove the row."
        )
