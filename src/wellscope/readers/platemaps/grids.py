"""Detection of plate grids in a sheet: column numbers in a header row, and row letters to the left of the values."""

from collections.abc import Iterator
from dataclasses import dataclass

from wellscope.plates.wells import PLATE_FORMATS, format_well_name, parse_well_position
from wellscope.readers.tables.sheets import Sheet

_MAX_PLATE_COLUMN_COUNT = PLATE_FORMATS[-1][1]
_UNLABELED_FORMATS = PLATE_FORMATS[3:]
"""The plate formats, from 48 wells up, that are recognized by their shape alone."""


@dataclass(frozen=True)
class PlateGrid:
    """One variable of one plate."""

    name: str
    """The text of its top left cell, else a title in the row above, else empty."""
    values: dict[str, str]
    """The text of each well that is not blank."""


@dataclass(frozen=True)
class _ColumnHeader:
    """Adjacent cells with consecutive plate column numbers."""

    start: int
    """The index of the first cell in its sheet row. The row letters are at `start - 1`."""
    numbers: range

    @property
    def stop(self) -> int:
        """The index after the last cell."""
        return self.start + len(self.numbers)


def find_labeled_grids(sheet: Sheet) -> list[PlateGrid]:
    """Return the grids of `sheet` that have row letters and at least two column numbers, in reading order.

    >>> find_labeled_grids([["drug", "2", "3"], ["B", "taxol", ""]])
    [PlateGrid(name='drug', values={'B02': 'taxol'})]
    """
    grids = []
    occupied_cells: set[tuple[int, int]] = set()
    for header_index, row in enumerate(sheet):
        for header in _iter_column_headers(row):
            # Consecutive values inside a grid are not the header of another grid.
            if (header_index, header.start - 1) in occupied_cells or (header_index, header.start) in occupied_cells:
                continue
            plate_rows = _find_plate_rows(sheet, header_index + 1, header.start - 1)
            values = {}
            for row_index, plate_row in plate_rows.items():
                occupied_cells.update((row_index, index) for index in range(header.start - 1, header.stop))
                for number, text in zip(header.numbers, sheet[row_index][header.start :], strict=False):
                    if text:
                        values[format_well_name(plate_row, number - 1)] = text
            if plate_rows:
                grids.append(PlateGrid(_find_grid_name(sheet, header_index, header), values))
    return grids


def find_unlabeled_grids(sheet: Sheet) -> list[PlateGrid]:
    """Return `sheet` as one unnamed grid if its non-blank rows have exactly the shape of a plate, else no grid."""
    rows = [row for row in sheet if any(row)]
    cells = {
        (row_index, column_index): text
        for row_index, row in enumerate(rows)
        for column_index, text in enumerate(row)
        if text
    }
    column_count = max((column_index + 1 for _, column_index in cells), default=0)
    if (len(rows), column_count) not in _UNLABELED_FORMATS:
        return []
    return [PlateGrid("", {format_well_name(*position): text for position, text in cells.items()})]


def _parse_column_number(cell: str) -> int | None:
    text = cell.removesuffix(".0")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 4 else None


def _iter_column_headers(row: list[str]) -> Iterator[_ColumnHeader]:
    """Yield each run of two or more consecutive numbers in `row`, excluding its first cell."""
    numbers = [_parse_column_number(cell) for cell in row]
    start = 1
    while start < len(row):
        first_number = numbers[start]
        length = 1
        if first_number:
            while start + length < len(row) and numbers[start + length] == first_number + length:
                length += 1
            if length > 1 and first_number + length - 1 <= _MAX_PLATE_COLUMN_COUNT:
                yield _ColumnHeader(start, range(first_number, first_number + length))
        start += length


def _find_plate_rows(sheet: Sheet, start_index: int, label_index: int) -> dict[int, int]:
    """Return the plate row of each sheet row from `start_index`, while the letters at `label_index` ascend."""
    plate_rows = {}
    previous_plate_row = -1
    for row_index in range(start_index, len(sheet)):
        row = sheet[row_index]
        if not any(row):
            continue
        label = row[label_index] if label_index < len(row) else ""
        position = parse_well_position(f"{label}1") if label.isalpha() else None
        if position is None or position[0] <= previous_plate_row:
            break
        previous_plate_row = position[0]
        plate_rows[row_index] = position[0]
    return plate_rows


def _find_grid_name(sheet: Sheet, header_index: int, header: _ColumnHeader) -> str:
    corner = sheet[header_index][header.start - 1]
    if any(map(str.isalnum, corner)) and corner.lower() != "row":
        return corner
    if header_index == 0:
        return ""
    titles = [cell for cell in sheet[header_index - 1][header.start - 1 : header.stop] if cell]
    return titles[0] if len(titles) == 1 else ""
