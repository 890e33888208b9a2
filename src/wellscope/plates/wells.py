"""Well names, their sort order, and plate formats."""

import re
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_uppercase

PLATE_FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
"""(rows, columns) of plates from 6 to 1536 wells."""

_MAX_ROW_COUNT, _MAX_COLUMN_COUNT = PLATE_FORMATS[-1]
_LETTERED_WELL = re.compile(r"([A-Z]|A[A-F]) ?[-_/:]? ?0*(\d{1,2})")
_NUMBERED_WELL = re.compile(r"R0*(\d{1,2})[-_ ]?C0*(\d{1,2})")
_BLOCK_WELL = re.compile(r"([A-H])(\d\d?)\.([A-D])([1-4])")
"""Yokogawa's name for a well of a 1536-well plate: a well of a 96-well plate, then a position in its block."""
_BLOCK_SIZE = 4
"""The number of wells along each side of such a block."""


def format_row_name(row: int) -> str:
    """Return the letters of `row`, which counts from 0: A to Z, then AA to AF.

    >>> format_row_name(1), format_row_name(26)
    ('B', 'AA')
    """
    prefix_length, letter_index = divmod(row, len(ascii_uppercase))
    return "A" * prefix_length + ascii_uppercase[letter_index]


def parse_row_index(letters: str) -> int:
    """Return the index, from 0, of the row with `letters` in either case. This inverts `format_row_name`.

    >>> parse_row_index("b"), parse_row_index("AF")
    (1, 31)
    """
    return len(ascii_uppercase) * (len(letters) - 1) + ord(letters[-1].upper()) - ord("A")


def format_well_name(row: int, column: int) -> str:
    """Return the canonical name of the well at `row` and `column`, which count from 0.

    >>> format_well_name(1, 2)
    'B03'
    """
    return f"{format_row_name(row)}{column + 1:02d}"


@lru_cache(maxsize=16_384)
def parse_well_position(text: str) -> tuple[int, int] | None:
    """Return the row and column, from 0, that `text` names, or None if it is not a well of a standard plate.

    >>> [parse_well_position(text) for text in ("B3", "b-03", "r02c03", "A01.b3", "B49")]
    [(1, 2), (1, 2), (1, 2), (1, 2), None]
    """
    text = text.strip().upper()
    if match := _LETTERED_WELL.fullmatch(text):
        row = parse_row_index(match[1])
        column = int(match[2]) - 1
    elif match := _NUMBERED_WELL.fullmatch(text):
        row = int(match[1]) - 1
        column = int(match[2]) - 1
    elif match := _BLOCK_WELL.fullmatch(text):
        row = _BLOCK_SIZE * parse_row_index(match[1]) + parse_row_index(match[3])
        column = _BLOCK_SIZE * (int(match[2]) - 1) + int(match[4]) - 1
    else:
        return None
    return (row, column) if 0 <= row < _MAX_ROW_COUNT and 0 <= column < _MAX_COLUMN_COUNT else None


@lru_cache(maxsize=16_384)
def parse_well(text: str) -> str | None:
    """Return the canonical name of the well that `text` names, or None if it is not a well.

    >>> parse_well("r2c3"), parse_well("DMSO")
    ('B03', None)
    """
    position = parse_well_position(text)
    return format_well_name(*position) if position else None


def infer_plate_format(wells: Iterable[str]) -> tuple[int, int] | None:
    """Return (rows, columns) of the smallest standard plate with all `wells`. None if empty, or if any is not a well.

    >>> infer_plate_format(["B02", "G11"])
    (8, 12)
    """
    max_row = max_column = -1
    for well in wells:
        position = parse_well_position(well)
        if position is None:
            return None
        max_row = max(max_row, position[0])
        max_column = max(max_column, position[1])
    if max_row < 0:
        return None
    return next((rows, columns) for rows, columns in PLATE_FORMATS if max_row < rows and max_column < columns)


@lru_cache(maxsize=65_536)
def get_natural_sort_key(text: str) -> tuple[str | int, ...]:
    """Return a sort key that compares the runs of digits in `text` as numbers.

    >>> sorted(["s10", "s2"], key=get_natural_sort_key)
    ['s2', 's10']
    """
    # Other text and runs of digits alternate.
    parts = re.split(r"(\d{1,18})", text)
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))


def get_well_sort_key(well: str) -> tuple[tuple[int, int], tuple[str | int, ...], str]:
    """Return a sort key for `well`, by row and then column. Names that are not wells come first, in natural order.

    >>> sorted(["AA01", "Z01", "image2"], key=get_well_sort_key)
    ['image2', 'Z01', 'AA01']
    """
    return parse_well_position(well) or (-1, -1), get_natural_sort_key(well), well
