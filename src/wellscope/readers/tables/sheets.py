"""Reading of delimited text and Excel files as rows of text cells."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import charset_normalizer
import fastexcel

from wellscope.errors import InputError

Sheet = list[list[str]]
"""Rows of cells without surrounding whitespace. The rows may differ in length."""
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_FILE_BYTES = 200_000_000
SAMPLE_LINE_COUNT = 200
"""The number of leading lines from which the separator and the header are detected."""
_SEPARATORS = "\t;,|"


def decode_text(data: bytes, path: Path) -> str:
    """Return `data` decoded as UTF-8, UTF-16 or Windows-1252. Otherwise raise an `InputError` that names `path`.

    >>> decode_text("10 µM".encode("utf-16"), Path("map.csv"))
    '10 µM'
    """
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")
    return str(match)


def count_filled_cells(row: list[str]) -> int:
    """Return the number of cells in `row` that are not blank."""
    return len(row) - row.count("")


def split_rows(text: str, separator: str) -> Sheet:
    """Return the cells of the CSV `text`, whose delimiter is `separator`.

    >>> split_rows('a; "b;c"', ";")
    [['a', 'b;c']]
    """
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def detect_separator(text: str) -> str:
    r"""Return the tab, semicolon, comma or bar that splits the most leading lines of `text` into equally many cells.

    The majority makes it robust to title rows and decimal commas. A tie goes to the wider rows, then to that order.

    >>> detect_separator("well;dose\nA1;0,5")
    ';'
    """
    sample = "\n".join(text.splitlines()[:SAMPLE_LINE_COUNT])

    def score_separator(separator: str) -> tuple[int, int]:
        row_counts = Counter(len(row) for row in split_rows(sample, separator) if len(row) > 1)
        return max(((row_count, width) for width, row_count in row_counts.items()), default=(0, 0))

    return max(_SEPARATORS, key=score_separator)


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Return the visible, non-empty sheets of the workbook `path` by name, or a text file's one sheet by its stem.

    Raises `InputError` if the file is missing, unreadable or larger than `MAX_FILE_BYTES`.
    """
    if not path.is_file():
        raise InputError(f"{path} does not exist or is not a file. Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB for a plate map.")
    try:
        if path.suffix.lower() in EXCEL_SUFFIXES:
            return _read_workbook(path)
        # Excel may declare the separator in a first line such as `sep=;`.
        text = re.sub(r"\Asep=.\r?\n", "", decode_text(path.read_bytes(), path))
        return {path.stem: split_rows(text, detect_separator(text))}
    except (fastexcel.FastExcelError, csv.Error, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it again as CSV or .xlsx.") from error


def _read_workbook(path: Path) -> dict[str, Sheet]:
    workbook = fastexcel.read_excel(path)
    sheets = {}
    for name in workbook.sheet_names:
        worksheet = workbook.load_sheet(name, header_row=None, dtypes="string")
        if worksheet.width and worksheet.visible == "visible":
            sheets[name] = [[(cell or "").strip() for cell in row] for row in worksheet.to_polars().rows()]
    return sheets
