"""Tables that list images: CellProfiler's LoadData files, and Phindr3D's metadata files."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from wellscope.errors import InputError, format_list
from wellscope.plates.wells import parse_well
from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord, strip_leading_zeros
from wellscope.readers.images.formats import IMAGE_EXTENSIONS, get_extension
from wellscope.readers.images.listing import list_files
from wellscope.readers.locations import is_remote, join_path
from wellscope.readers.tables.sheets import read_sheets

IMAGE_LIST_EXTENSIONS = ("csv", "tsv", "txt")

_MAX_HEADER_SEARCH_ROWS = 50
_IMAGE_COLUMN = re.compile(r"(?i)(?:image_)?(?:filename|url)_(.+)|channel_(\d+)")
_COLUMN_PREFIX = re.compile(r"^(image_|metadata_)+")
_NON_METADATA_COLUMN = re.compile(
    r"(objects)?(filename|pathname|url|series|frame|channel)_.*"
    r"|imageid|metadatafile|plate|well|site|field|time|timepoint|stack"
)

type _Row = dict[str, str]
"""Cells by lowercase column name, without the prefixes `Image_` and `Metadata_`."""


def read_image_list(root: str, file_name: str) -> AcquisitionIndex:
    """Index the images that the table `file_name` in `root` lists. Its other columns become the wells' metadata.

    Raise `InputError` if it has no column of images, or if none of the images exists.
    """
    header, *rows = _read_rows(root, file_name)
    channel_by_column = {name: match[1] or match[2] for name in header if (match := _IMAGE_COLUMN.fullmatch(name))}
    keys = [_COLUMN_PREFIX.sub("", name.lower()) for name in header]
    parser = _RowParser(root, channel_by_column)
    for row_number, cells in enumerate(rows, start=1):
        parser.add_row(dict(zip(keys, cells, strict=False)), row_number)
    if not parser.acquisition.records:
        reasons = format_list(parser.acquisition.missing.values(), 2)
        raise InputError(f"None of the images in {file_name} exists: {reasons}. Put them in its directory.")
    return parser.acquisition


def _read_rows(root: str, file_name: str) -> list[list[str]]:
    """Return the nonempty rows, starting with the header."""
    first_sheet = next(iter(read_sheets(Path(root, file_name)).values()))
    rows = [row for row in first_sheet if any(row)]
    for index, row in enumerate(rows[:_MAX_HEADER_SEARCH_ROWS]):
        if any(map(_IMAGE_COLUMN.fullmatch, row)):
            return rows[index:]
    raise InputError(
        f"{file_name} lists no images: it has no column such as FileName_DNA or Channel_1. "
        "For a table of measurements, use wellscope analyze."
    )


class _RowParser:
    def __init__(self, root: str, channel_by_column: dict[str, str]) -> None:
        self.acquisition = AcquisitionIndex("a list of images")
        self._root = root
        self._channel_by_column = channel_by_column
        self._site_counts: Counter[tuple[str, str, str]] = Counter()
        self._site_by_image_id: dict[str, str] = {}

    def add_row(self, row: _Row, row_number: int) -> None:
        """Add a record for each image in `row`. `row_number` counts from 1, and is the default image ID."""
        coordinates = self._parse_coordinates(row, row.get("imageid") or str(row_number))
        self.acquisition.well_metadata[coordinates.plate, coordinates.well] = {
            key: cell for key, cell in row.items() if cell and not _NON_METADATA_COLUMN.fullmatch(key)
        }
        for column_name, channel in self._channel_by_column.items():
            listed_path = _get_listed_path(row, column_name, channel)
            if listed_path and get_extension(listed_path) not in IMAGE_EXTENSIONS:
                continue
            path = self._resolve_path(listed_path)
            record = coordinates._replace(path=path or listed_path, channel=channel.removeprefix("Orig"))
            if path is None:
                self.acquisition.missing[record] = f"{listed_path or channel} is listed, but not on disk"
                continue
            self.acquisition.records.append(record)
            if (frame := row.get(f"frame_{channel.lower()}", "")).isdigit():
                self.acquisition.page_indices[record] = int(frame)

    def _parse_coordinates(self, row: _Row, image_id: str) -> ImageFileRecord:
        """Return a record without a path or a channel. Sites that `row` does not give are numbered within the well."""
        plate = row.get("plate", "")
        well_text = row.get("well", "")
        well = parse_well(well_text) or well_text or f"image{image_id}"
        time = row.get("time") or row.get("timepoint", "")
        if image_id not in self._site_by_image_id:
            self._site_counts[plate, well, time] += 1
            self._site_by_image_id[image_id] = str(self._site_counts[plate, well, time])
        site = strip_leading_zeros(row.get("site") or row.get("field", ""))
        if "imageid" in row or not site:
            site = self._site_by_image_id[image_id]
        return ImageFileRecord("", plate, well, site, time, z=strip_leading_zeros(row.get("stack", "")))

    def _resolve_path(self, listed_path: str) -> str | None:
        """Return `listed_path` if it exists, else the only image under the root that matches it, else None."""
        if is_remote(listed_path) or Path(join_path(self._root, listed_path)).is_file():
            return listed_path
        # The list may have been written on another computer.
        candidates = self._paths_by_file_name.get(listed_path.rpartition("/")[2], [])
        if len(candidates) > 1:
            candidates = [path for path in candidates if listed_path.endswith(path)]
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def _paths_by_file_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in list_files(self._root).image_paths:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths


def _get_listed_path(row: _Row, column_name: str, channel: str) -> str:
    """Return the path in a cell, with forward slashes and after the directory in the channel's PathName column."""
    path = row.get(column_name.lower().removeprefix("image_"), "")
    if path.startswith("file:"):
        return unquote(re.sub(r"^file:(//)?(/(?=\w:))?", "", path))
    directory = row.get(f"pathname_{channel.lower()}")
    if path and directory and "filename" in column_name.lower():
        path = f"{directory.rstrip('/')}/{path}"
    return path.replace("\\", "/")
