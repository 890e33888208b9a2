"""The conversion of sheets to tables of wells, and their combination into one plate map."""

import re

import polars as pl

from wellscope.errors import InputError
from wellscope.plates.wells import get_well_sort_key
from wellscope.readers.platemaps.columns import has_key_column, match_standard_columns, normalize_column_name
from wellscope.readers.platemaps.grids import PlateGrid, find_labeled_grids, find_unlabeled_grids
from wellscope.readers.platemaps.lists import find_list_header, parse_list
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables.sheets import Sheet

_PLATE_NAME_PATTERN = re.compile(r"(?i)plate[\s_-]*\w*\d\w*")
_UNRESOLVED_PREFIX = "?"
"""Marks the column of a grid whose only name is its sheet's, which may name either a variable or a plate."""


def parse_sheet(sheet: Sheet, sheet_name: str, settings: PlatemapSettings, source: str) -> pl.DataFrame | None:
    """Return `sheet` as a text table of wells for `combine_tables`, or None if it has no grid and no key column.

    `sheet_name` names a grid that has no name of its own. `source` names the file in an `InputError`.
    """
    if grids := find_labeled_grids(sheet):
        return _convert_grids(grids, sheet_name, source)
    header_index = find_list_header(sheet, settings)
    if header_index is not None:
        table = parse_list(sheet, header_index, source)
        return table if has_key_column(table.columns, settings) else None
    if grids := find_unlabeled_grids(sheet):
        return _convert_grids(grids, sheet_name, source)
    return None


def _is_variable_name(name: str) -> bool:
    """Return whether `name` is a synonym of a standard column other than `plate` and `well`."""
    return bool(match_standard_columns([name], PlatemapSettings()).keys() - {"plate", "well"})


def _is_generic_title(name: str) -> bool:
    """Return whether the grid name `name` is blank, free text or a key, and so does not name a variable."""
    if _is_variable_name(name):
        return False
    return not name or " " in name or has_key_column([name], PlatemapSettings())


def _convert_grids(grids: list[PlateGrid], sheet_name: str, source: str) -> pl.DataFrame:
    """Return the grids of one sheet as rows if they are all named like plates, and otherwise as columns."""
    if all(_PLATE_NAME_PATTERN.fullmatch(grid.name) for grid in grids):
        variable_name = sheet_name if _is_variable_name(sheet_name) else "treatment"
        rows = [(grid.name, well, value) for grid in grids for well, value in grid.values.items()]
        return pl.DataFrame(rows, schema=dict.fromkeys(["plate", "well", variable_name], pl.String), orient="row")
    names = [grid.name for grid in grids]
    if len(names) == 1 and _is_generic_title(names[0]):
        names = [sheet_name if _is_variable_name(sheet_name) else _UNRESOLVED_PREFIX + sheet_name]
    if len(set(names)) < len(names) or not all(names):
        raise InputError(
            f"{source} has several grids without distinct names. Write the variable of each, such as compound or dose,"
            " in its top left cell."
        )
    wells = sorted({well for grid in grids for well in grid.values}, key=get_well_sort_key)
    variables = {name: [grid.values.get(well) for well in wells] for name, grid in zip(names, grids, strict=True)}
    columns = {"well": wells, **variables}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def combine_tables(tables_by_sheet: dict[str, pl.DataFrame], settings: PlatemapSettings) -> pl.DataFrame:
    """Return one table from the results of `parse_sheet`, which are keyed by sheet name.

    Sheets with disjoint variables describe one plate and are joined. Otherwise each sheet is a plate, which is named
    after the sheet unless it has a plate column (`settings.plate`, or a synonym).
    """
    tables = _resolve_grid_names(list(tables_by_sheet.values()))
    if len(tables) == 1:
        return tables[0]
    variable_names = [name for table in tables for name in table.columns if name not in ("well", "plate")]
    if len(set(variable_names)) == len(variable_names) and all("well" in table for table in tables):
        return pl.concat(tables, how="align")

    # Column names that differ only in spelling take that of the first sheet.
    spellings = {normalize_column_name(name): name for table in reversed(tables) for name in table.columns}
    matches = match_standard_columns(list(spellings.values()), PlatemapSettings(plate=settings.plate))
    plate_column = matches.get("plate", "plate")
    plate_tables = []
    for sheet_name, table in zip(tables_by_sheet, tables, strict=True):
        table = table.rename({name: spellings[normalize_column_name(name)] for name in table.columns})
        if plate_column not in table:
            table = table.with_columns(pl.lit(sheet_name).alias(plate_column))
        plate_tables.append(table)
    return pl.concat(plate_tables, how="diagonal")


def _resolve_grid_names(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Name each unresolved column after its sheet if any other variable is named, and otherwise `treatment`."""
    has_named_variable = any(not name.startswith(_UNRESOLVED_PREFIX) for table in tables for name in table.columns[1:])

    def resolve_name(name: str) -> str:
        if not name.startswith(_UNRESOLVED_PREFIX):
            return name
        return name.removeprefix(_UNRESOLVED_PREFIX) if has_named_variable else "treatment"

    return [table.rename(resolve_name) for table in tables]
