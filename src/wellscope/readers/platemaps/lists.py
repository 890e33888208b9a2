"""Sheets with a header row: lists of wells, and lookup tables that annotate them."""

import polars as pl

from wellscope.errors import InputError, format_list
from wellscope.readers.platemaps.columns import has_key_column, normalize_column_name
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables.sheets import Sheet, count_filled_cells

_HEADER_SEARCH_ROW_COUNT = 50


def find_list_header(sheet: Sheet, settings: PlatemapSettings) -> int | None:
    """Return the index of the fullest of the first rows of `sheet` that have a key column, or None if none has.

    >>> find_list_header([["Title"], ["Well", "Drug"], ["A1", "taxol"]], PlatemapSettings())
    1
    """
    indices = [index for index, row in enumerate(sheet[:_HEADER_SEARCH_ROW_COUNT]) if has_key_column(row, settings)]
    return max(indices, key=lambda index: count_filled_cells(sheet[index]), default=None)


def parse_list(sheet: Sheet, header_index: int, source: str) -> pl.DataFrame:
    """Return the text table below row `header_index` of `sheet`, with null for blank cells.

    Blank rows and columns, repeated headers and `# ` comments are omitted. Raises `InputError`, which names the file
    `source`, if a row is longer than the header or two different columns have one name.
    """
    header = sheet[header_index]
    rows = [row for row in sheet[header_index + 1 :] if any(row) and row != header and not row[0].startswith("# ")]
    for row in rows:
        if any(row[len(header) :]):
            raise InputError(
                f"{source}: the row '{format_list(row)}' has more cells than the header. Put quotes around any value "
                "that contains the separator, such as a decimal comma."
            )
    columns: dict[str, list[str | None]] = {}
    for index, column_name in enumerate(header):
        values = [(row[index] or None) if index < len(row) else None for row in rows]
        if not any(values):
            continue
        if column_name in columns and values != columns[column_name]:
            raise InputError(f"{source} has two columns named '{column_name}'. Rename one.")
        columns[column_name or f"column{index + 1}"] = values
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def join_lookup_table(table: pl.DataFrame, sheet: Sheet, source: str, *, is_required: bool) -> pl.DataFrame:
    """Return `table` with the columns of `sheet`, joined case-insensitively on the first column that they share.

    A sheet that shares no column is ignored, unless `is_required`. `source` names the sheet in an `InputError`.
    """
    by_normalized_name = {normalize_column_name(name): name for name in table.columns}
    header_index = _find_lookup_header(sheet, set(by_normalized_name))
    if header_index is None:
        if is_required:
            raise InputError(
                f"{source} has no wells, and shares no column with the plate map ({format_list(table.columns)})."
            )
        return table
    lookup_table = parse_list(sheet, header_index, source).unique(maintain_order=True)
    shared_columns = [name for name in lookup_table.columns if normalize_column_name(name) in by_normalized_name]
    key_column = shared_columns[0]
    right_key = pl.col(key_column).str.to_lowercase()
    duplicate_keys = lookup_table.filter(right_key.is_duplicated())[key_column].unique(maintain_order=True)
    if len(duplicate_keys):
        raise InputError(f"{source} has differing rows for {format_list(duplicate_keys, 4)}. Keep one row for each.")
    left_key = pl.col(by_normalized_name[normalize_column_name(key_column)]).str.to_lowercase()
    left = table.with_columns(_key=left_key)
    right = lookup_table.with_columns(_key=right_key).drop(shared_columns)
    return left.join(right, on="_key", how="left", nulls_equal=True, maintain_order="left").drop("_key")


def _find_lookup_header(sheet: Sheet, normalized_names: set[str]) -> int | None:
    """Return the index of the first row that has several cells, one of which is in `normalized_names`."""
    for index, row in enumerate(sheet[:_HEADER_SEARCH_ROW_COUNT]):
        cells = [cell for cell in row if cell]
        if len(cells) > 1 and not normalized_names.isdisjoint(map(normalize_column_name, cells)):
            return index
    return None
