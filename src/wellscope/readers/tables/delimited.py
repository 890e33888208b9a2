"""Lazy reading of large delimited text tables and Excel sheets, which may have a preamble above the header."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from wellscope.errors import InputError, format_list
from wellscope.readers.tables.sheets import (
    EXCEL_SUFFIXES,
    SAMPLE_LINE_COUNT,
    Sheet,
    count_filled_cells,
    decode_text,
    detect_separator,
    read_sheets,
    split_rows,
)

_MAX_COLUMN_COUNT = 30_000
_MAX_IN_MEMORY_BYTES = 300_000_000
"""A larger uncompressed file is scanned from disk."""
_MAX_DECOMPRESSED_BYTES = 4_000_000_000
_SAMPLE_BYTES = 4_000_000
_HEADER_SEARCH_ROW_COUNT = 60
_VALIDATED_ROW_COUNT = 100_000
_OVERFLOW_COLUMN = "\0"
"""An extra column after those of the header. A value in it shows that a row is too long."""

HeaderPredicate = Callable[[list[str]], bool]


@dataclass(frozen=True)
class TextTable:
    """A table of text columns, and the `name, value` rows above its header."""

    table: pl.LazyFrame
    preamble: dict[str, str]
    """The names are in lowercase, without spaces or punctuation."""


def read_text_table(path: Path, is_header: HeaderPredicate = lambda _: False) -> TextTable:
    """Read the CSV, TSV, gzipped text or Excel file `path`. Raises `InputError` if it is empty or malformed.

    The header is the first row that is over half as full as the fullest; rows that satisfy `is_header` are preferred.
    Of a workbook, the longest sheet is read; sheets with such a row are preferred.
    """
    try:
        if path.suffix.lower() in EXCEL_SUFFIXES:
            return _read_excel_table(path, is_header)
        return _read_delimited_table(path, is_header)
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{path} cannot be read ({str(error).splitlines()[0]}). Save it again as CSV or Parquet."
        ) from error


def scan_table(path: Path) -> pl.LazyFrame:
    """Return the Parquet file `path` with its stored types, or any file of `read_text_table` as text."""
    if path.suffix == ".parquet":
        return pl.scan_parquet(path, glob=False)
    return read_text_table(path).table


def validate_column_count(column_count: int, path: Path) -> None:
    """Raise `InputError` if `column_count`, of the table in `path`, exceeds the limit of 30,000."""
    if column_count > _MAX_COLUMN_COUNT:
        raise InputError(f"{path} has {column_count:,} columns; the limit is {_MAX_COLUMN_COUNT:,}. Leave some out.")


def _read_excel_table(path: Path, is_header: HeaderPredicate) -> TextTable:
    def score_sheet(sheet: Sheet) -> tuple[bool, int]:
        return any(map(is_header, sheet[:_HEADER_SEARCH_ROW_COUNT])), len(sheet)

    sheet = max(read_sheets(path).values(), key=score_sheet, default=[])
    header_index = _find_header(sheet, is_header, path)
    schema = dict.fromkeys(_parse_header(sheet[header_index], path), pl.String)
    table = pl.DataFrame(sheet[header_index + 1 :], schema=schema, orient="row")
    return TextTable(table.lazy(), _parse_preamble(sheet[:header_index]))


def _read_delimited_table(path: Path, is_header: HeaderPredicate) -> TextTable:
    is_in_memory = path.suffix.lower() == ".gz" or path.stat().st_size <= _MAX_IN_MEMORY_BYTES
    text = _read_text(path, is_complete=is_in_memory)
    lines = text[:_SAMPLE_BYTES].split("\n")
    if len(text) > _SAMPLE_BYTES:
        lines.pop()  # The last line is truncated.
    lines = lines[:SAMPLE_LINE_COUNT]
    separator = detect_separator("\n".join(lines))
    # Each line is split separately, so that a row index is also a line index.
    sample_rows = [split_rows(line, separator)[0] if line else [] for line in lines]
    header_index = _find_header(sample_rows, is_header, path)
    column_names = _parse_header(sample_rows[header_index], path)
    if not any(map(any, sample_rows[header_index + 1 :])):
        raise InputError(f"{path} has a header but no rows.")

    table = pl.scan_csv(
        text.encode() if is_in_memory else path,
        separator=separator,
        skip_lines=header_index + 1,
        has_header=False,
        schema=dict.fromkeys([*column_names, _OVERFLOW_COLUMN], pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        glob=False,
    )
    if is_in_memory:
        table = table.collect().lazy()
    has_overflow = (pl.col(_OVERFLOW_COLUMN).str.strip_chars() != "").any()
    if table.head(_VALIDATED_ROW_COUNT).select(has_overflow).collect().item():
        raise InputError(
            f"{path} has rows with more cells than its header. Put quotes around any value that contains the separator."
        )
    return TextTable(table.drop(_OVERFLOW_COLUMN), _parse_preamble(sample_rows[:header_index]))


def _read_text(path: Path, *, is_complete: bool) -> str:
    """Return all of the file if `is_complete`, else its first lines. Bare carriage returns become line feeds."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    with open_file(path, "rb") as file:
        data = file.read(_MAX_DECOMPRESSED_BYTES) if is_complete else b"".join(file.readlines(_SAMPLE_BYTES))
    if len(data) == _MAX_DECOMPRESSED_BYTES:
        raise InputError(
            f"{path} decompresses to more than {_MAX_DECOMPRESSED_BYTES // 10**9} GB. "
            "Decompress it, or save it as Parquet."
        )
    text = decode_text(data, path)
    return text if "\n" in text[:_SAMPLE_BYTES] else text.replace("\r", "\n")


def _find_header(rows: Sheet, is_header: HeaderPredicate, path: Path) -> int:
    cell_counts = [count_filled_cells(row) for row in rows[:_HEADER_SEARCH_ROW_COUNT]]
    candidate_indices = [index for index, count in enumerate(cell_counts) if count > max(cell_counts) / 2]
    if not candidate_indices:
        raise InputError(f"{path} is empty.")
    return next((index for index in candidate_indices if is_header(rows[index])), candidate_indices[0])


def _parse_header(header: list[str], path: Path) -> list[str]:
    """Return the column names, with `column3` for a blank third cell. Duplicates are an `InputError`."""
    column_names = [name or f"column{index + 1}" for index, name in enumerate(header)]
    validate_column_count(len(column_names), path)
    duplicates = [repr(name) for name, count in Counter(column_names).items() if count > 1]
    if duplicates:
        raise InputError(f"{path} has several columns named {format_list(duplicates, 3)}. Rename them.")
    return column_names


def _parse_preamble(rows: Sheet) -> dict[str, str]:
    return {re.sub(r"\W", "", row[0]).casefold(): row[1] for row in rows if len(row) > 1}
