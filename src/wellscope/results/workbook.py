"""Export of the summary, the main tables and plate-shaped sheets as one Excel workbook."""

from math import isfinite
from pathlib import Path
from typing import Any

import polars as pl

from wellscope.plates.wells import format_row_name, infer_plate_format, parse_well_position
from wellscope.results.reader import Results
from wellscope.results.summary import summarize_results

_TABLE_NAMES = (
    "hits",
    "compounds",
    "reagents",
    "curves",
    "quality",
    "mechanisms",
    "clusters",
    "subtypes",
    "genes",
    "readouts",
    "features",
    "excluded",
)
_PLATE_SHEET_NAMES = {
    "readout": "plate readout",
    "found": "plate count",
    "treatment": "plate treatment",
    "dose": "plate dose",
}
"""By column of the `readouts` table."""
_MAX_ROW_COUNT = 1_000_000
"""Excel's limit is 1,048,576."""
_MAX_COLUMN_WIDTH_PX = 400
_LITERAL_TEXT_OPTIONS = {"strings_to_formulas": False, "strings_to_urls": False, "strings_to_numbers": False}


def write_workbook(results: Results, path: Path) -> None:
    """Write `results` to the XLSX file `path`. Empty tables get no sheet, and text never becomes a formula."""
    from xlsxwriter import Workbook

    with Workbook(path, _LITERAL_TEXT_OPTIONS) as workbook:
        header_format = workbook.add_format({"bold": True})
        _write_table(workbook.add_worksheet("summary"), _build_summary_table(results), header_format)
        for name in filter(results.has, _TABLE_NAMES):
            _write_table(workbook.add_worksheet(name), results.table(name).head(_MAX_ROW_COUNT), header_format)
        wells = results.table("readouts")
        plate_shape = infer_plate_format(wells["well"])
        for column_name, sheet_name in _PLATE_SHEET_NAMES.items():
            if plate_shape and wells[column_name].count():
                _write_plate_grids(workbook.add_worksheet(sheet_name), wells, column_name, plate_shape, header_format)


def _build_summary_table(results: Results) -> pl.DataFrame:
    rows = [(item.title, item.value, item.detail) for item in summarize_results(results)]
    rows += [("Warning" if note.warning else "", "", note.text) for note in results.notes]
    return pl.DataFrame(rows, ["", "result", "detail"], orient="row")


def _write_cell(sheet: Any, row: int, column: int, value: str | float | None, cell_format: Any = None) -> None:
    """Write `value`. None, NaN and infinity leave the cell blank."""
    if isinstance(value, str):
        sheet.write_string(row, column, value, cell_format)
    elif value is not None and isfinite(value):
        sheet.write(row, column, value, cell_format)


def _write_table(sheet: Any, table: pl.DataFrame, header_format: Any) -> None:
    for column, values in enumerate(table):
        _write_cell(sheet, 0, column, values.name, header_format)
        for row, value in enumerate(values, start=1):
            _write_cell(sheet, row, column, value)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.width - 1)
    sheet.autofit(_MAX_COLUMN_WIDTH_PX)


def _write_plate_grids(
    sheet: Any, wells: pl.DataFrame, column_name: str, plate_shape: tuple[int, int], header_format: Any
) -> None:
    """Write `wells[column_name]` as a grid for each plate, with a blank row between the grids."""
    row_count, column_count = plate_shape
    for plate_index, plate_wells in enumerate(wells.partition_by("plate", maintain_order=True)):
        header_row = plate_index * (row_count + 2)
        for column, label in enumerate((plate_wells["plate"][0], *range(1, column_count + 1))):
            _write_cell(sheet, header_row, column, label, header_format)
        sheet.write_column(header_row + 1, 0, map(format_row_name, range(row_count)), header_format)
        for well, value in zip(plate_wells["well"], plate_wells[column_name], strict=True):
            if position := parse_well_position(well):
                row, column = position
                _write_cell(sheet, header_row + 1 + row, 1 + column, value)
        color_scale = {"type": "2_color_scale", "min_color": "#FFFFFF", "max_color": "#56B4E9"}
        sheet.conditional_format(header_row + 1, 1, header_row + row_count, column_count, color_scale)
