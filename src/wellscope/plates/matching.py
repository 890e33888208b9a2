"""The join of a plate map's rows to the measured wells."""

import polars as pl

from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import InputError, format_list

MAPPED_COLUMN = "_mapped"
"""A temporary boolean column: whether the plate map has a row for the well."""


def join_platemap(wells: pl.DataFrame, platemap: pl.DataFrame, log: DiagnosticLog) -> pl.DataFrame:
    """Return `wells`, in their order, with the columns of `platemap` and `MAPPED_COLUMN`.

    The key is `file`, `well` (and `plate`, if the names match) or `folder`. Unmatched rows of either table are recorded
    in `log`. Raises `InputError` if no row matches, or if rows of `platemap` with one key differ.
    """
    keys = _select_keys(wells, platemap)
    primary_key = keys[0]
    normalized_keys = {f"_{key}": _normalize_key(key) for key in keys}
    join_columns = list(normalized_keys)
    left = wells.with_columns(**normalized_keys)
    right = platemap.unique(maintain_order=True).with_columns(**normalized_keys)
    if primary_key != "well":
        path_column = join_columns[0]
        platemap_paths = set(right[path_column])
        matched_paths = [_match_path(paths, platemap_paths) for paths in left[path_column]]
        left = left.with_columns(pl.Series(path_column, matched_paths, pl.String))
    duplicates = right.filter(right.select(join_columns).is_duplicated())
    if len(duplicates):
        raise InputError(
            f"The plate map has differing rows for {format_list(duplicates[primary_key].unique(maintain_order=True))}. "
            "Keep one row for each, or add a 'plate' column that distinguishes them."
        )
    unmatched_rows = right.join(left, on=join_columns, how="anti")

    # On a name conflict, a key of the measurements keeps its name; any other column of the plate map takes precedence.
    right = right.drop(*keys, "plate", strict=False)
    right = right.rename({name: f"{name}_platemap" for name in ("well", "time", "file", "folder") if name in right})
    conflicts = [name for name in right.columns if name in left and name not in join_columns]
    left = left.rename({name: f"{name}_measured" for name in conflicts})

    right = right.with_columns(pl.lit(True).alias(MAPPED_COLUMN))
    table = left.join(right, on=join_columns, how="left", maintain_order="left")
    table = table.drop(join_columns).with_columns(pl.col(MAPPED_COLUMN).fill_null(False))
    if not table[MAPPED_COLUMN].any():
        raise InputError(
            f"No row of the plate map matches. It names {format_list(platemap[primary_key], 6)}, and the data has "
            f"{format_list(wells[primary_key].unique(maintain_order=True), 6)}. Check that it is the map of this plate."
        )
    _log_unmapped_wells(table.filter(~pl.col(MAPPED_COLUMN)), log)
    _log_unmatched_rows(unmatched_rows, keys, log)
    return table


def _normalize_key(column_name: str) -> pl.Expr:
    """Return the column without differences of case, path separator, image suffix and leading zeros."""
    text = pl.col(column_name).str.strip_chars().str.to_lowercase().str.replace_all("\\", "/", literal=True)
    if column_name == "file":
        text = text.str.replace_all(r"(?m)(\.ome)?\.(tiff?|png|jpe?g|nd2|czi|lif)$", "")
    # A spreadsheet converts plate 001 to 1.
    return text.str.strip_chars("/").str.replace(r"^0+(\d+)$", "$1")


def _select_keys(wells: pl.DataFrame, platemap: pl.DataFrame) -> list[str]:
    """Return the columns to join on: the primary key, then `plate` if it is part of the key."""
    primary_key = next((name for name in ("file", "well", "folder") if name in platemap and name in wells), None)
    if primary_key is None:
        raise InputError(
            "The plate map is keyed by its 'file' or 'folder' column, but these images have wells. Add a 'well' column."
        )
    if primary_key != "well" or "plate" not in platemap:
        return [primary_key]
    platemap_plates = platemap.select(_normalize_key("plate")).to_series().drop_nulls()
    measured_plates = wells.select(_normalize_key("plate")).to_series()
    if measured_plates.is_in(platemap_plates.implode()).any():
        return ["well", "plate"]
    if platemap_plates.n_unique() > 1 or (measured_plates.n_unique() > 1 and len(platemap_plates)):
        raise InputError(
            f"The plate map names plates {format_list(platemap['plate'].unique(maintain_order=True))}, but those "
            f"found are {format_list(wells['plate'].unique(maintain_order=True))}. Use these names, or drop the plate "
            "column to apply one map to every plate."
        )
    return ["well"]


def _match_path(paths: str | None, platemap_paths: set[str]) -> str | None:
    """Return the first run of consecutive components of `paths` that is in `platemap_paths`, or else `paths`.

    `paths` has a line for each file of a field, so a plate map may name any one file, or any directory level.
    The deepest match is preferred, then the longest.
    """
    for path in (paths or "").split("\n"):
        components = path.split("/")
        for stop in range(len(components), 0, -1):
            for start in range(stop):
                subpath = "/".join(components[start:stop])
                if subpath in platemap_paths:
                    return subpath
    return paths


def _log_unmapped_wells(wells: pl.DataFrame, log: DiagnosticLog) -> None:
    names = [f"{plate} {well}" for plate, well in wells.select("plate", "well").unique(maintain_order=True).rows()]
    if names:
        log.add_note(f"{len(names)} measured wells are not in the plate map: {format_list(names, 6)}.", warning=True)
        log.exclude("well", names, "not in the plate map: measured, but not tested")


def _log_unmatched_rows(rows: pl.DataFrame, keys: list[str], log: DiagnosticLog) -> None:
    if "role" in rows:
        rows = rows.filter(pl.col("role").str.to_lowercase().ne_missing("empty"))
    names = [" ".join(map(str, row)) for row in rows.select(keys[::-1]).rows()]
    if names:
        log.add_note(f"{len(names)} rows of the plate map have no data: {format_list(names, 6)}.")
        log.exclude("well", names, "in the plate map, but not in the data")
