"""File names that follow a pattern: `input.pattern`, or an instrument's naming scheme."""

import re

from wellscope.core.diagnostics import Exclusion
from wellscope.errors import SettingsError, suggest_name
from wellscope.plates.wells import parse_well
from wellscope.readers.images.acquisition import (
    GENERIC_DIRECTORY_NAMES,
    AcquisitionIndex,
    ImageFileRecord,
    strip_leading_zeros,
    subsample_paths,
)

GUID_PATTERN = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
# Users may write the group name `folder` in `input.pattern`.
DIRECTORY_PATTERN = r"(?:(?P<folder>.*)/)?"

_INSTRUMENT_PATTERNS = {
    "Harmony": r"(?P<well>r\d+c\d+)f(?P<site>\d+)p(?P<z>\d+)-ch(?P<channel>\d+)(?:sk(?P<time>\d+))?[^/]*",
    "Yokogawa": (
        r"(?P<plate>[^/]*)_(?P<well>[A-Z]{1,2}\d\d(?:\.[a-d]\d)?)_T(?P<time>\d+)F(?P<site>\d+)L\d+A\d+"
        r"Z(?P<z>\d+)C(?P<channel>\d+)\.\w+"
    ),
    "Cellomics": r"(?P<plate>[^/]*)_(?P<well>[A-Z]{1,2}\d\d)f(?P<site>\d{2,3})d(?P<channel>\d)\.\w+",
    "IN Cell": (
        r"(?:(?P<plate>[^/]*)_)?(?P<well>[A-Z]{1,2}(?: - )?\d+)\((?:fld (?P<site>\d+))? ?"
        r"(?:wv (?P<channel>.+?))?(?: z ?(?P<z>\d+))?(?: time (?P<time>\d+)[^)]*)?\)\.\w+"
    ),
}
_PLACEHOLDERS = ("plate", "well", "row", "column", "site", "time", "channel", "z")
_GROUP_NAMES = (*_PLACEHOLDERS, "folder", "field", "plane", "col")
_PLACEHOLDER_PATTERNS = {"row": r"[A-Z]{1,2}|\d+", "column": r"\d+", "col": r"\d+", "z": r"\d+", "plane": r"\d+"}


def match_instrument_patterns(paths: list[str]) -> AcquisitionIndex | None:
    """Index `paths` by the first instrument's naming scheme that at least half of them follow, or return None."""
    for instrument, pattern in _INSTRUMENT_PATTERNS.items():
        if acquisition := apply_majority_pattern(f"{instrument} file names", DIRECTORY_PATTERN + pattern, paths):
            return acquisition
    return None


def apply_majority_pattern(name: str, pattern: str, paths: list[str]) -> AcquisitionIndex | None:
    """Return the result of `apply_pattern` if at least half of a sample of `paths` match `pattern`, else None."""
    regex = re.compile(pattern)
    sample = subsample_paths(paths)
    match_count = sum(regex.fullmatch(path) is not None for path in sample)
    return apply_pattern(name, regex, paths) if match_count and match_count >= len(sample) / 2 else None


def apply_user_pattern(pattern: str, paths: list[str]) -> AcquisitionIndex:
    """Index `paths` by `input.pattern`: a template with placeholders, or a regular expression with named groups.

    Raise `SettingsError` if `pattern` is invalid or matches none of `paths`, which must not be empty.

    >>> apply_user_pattern("{well}_{site}", ["b3_02.tif"]).records
    [ImageFileRecord(path='b3_02.tif', plate='', well='B03', site='2', time='', channel='', z='')]
    """
    source = rf"(?:.*/)??(?:.*?)??(?:{pattern})[^/]*" if "(?P<" in pattern else _translate_template(pattern)
    try:
        regex = re.compile(source, re.IGNORECASE)
    except re.error as error:
        raise SettingsError(f"input.pattern '{pattern}' is not valid: {error}.") from error
    for name in regex.groupindex:
        if name not in _GROUP_NAMES:
            raise SettingsError(f"input.pattern: '{name}' is not a placeholder. {suggest_name(name, _PLACEHOLDERS)}")
    acquisition = apply_pattern("input.pattern", regex, paths)
    if not acquisition.records:
        raise SettingsError(f"input.pattern '{pattern}' matches no file. The first path is '{paths[0]}'.")
    return acquisition


def apply_pattern(name: str, regex: re.Pattern[str], paths: list[str]) -> AcquisitionIndex:
    """Return an index called `name` from the named groups of `regex`. Any of `paths` that do not match are skipped."""
    acquisition = AcquisitionIndex(name, has_wells="well" in regex.groupindex or "row" in regex.groupindex)
    directories: list[str] = []
    for path in paths:
        match = regex.fullmatch(path)
        if not match:
            acquisition.skipped.append(Exclusion("file", path, f"its name does not fit {name}"))
            continue
        groups = match.groupdict("")
        record = ImageFileRecord(
            path,
            plate=groups.get("plate", ""),
            well=_get_well(groups) if acquisition.has_wells else _get_image_name(path, match),
            site=strip_leading_zeros(groups.get("site") or groups.get("field", "")),
            time=strip_leading_zeros(groups.get("time", "")),
            channel=strip_leading_zeros(groups.get("channel", "")),
            z=strip_leading_zeros(groups.get("z") or groups.get("plane", "")),
        )
        acquisition.records.append(record)
        directories.append(groups.get("folder", ""))
    if acquisition.has_wells:
        acquisition.records = _assign_plates_by_directory(acquisition.records, directories)
    return acquisition


def _translate_template(template: str) -> str:
    source = DIRECTORY_PATTERN
    # Literal text and the names of placeholders alternate.
    for index, part in enumerate(re.split(r"\{(\w+)\}", template.replace("\\", "/"))):
        if index % 2:
            source += f"(?P<{part}>{_PLACEHOLDER_PATTERNS.get(part, '[^/]+?')})"
        else:
            source += re.escape(part).replace(r"\*", "[^/]*?")
    extension = r"(?:\.ome)?\.\w+"
    return f"{source}(?:{extension})?" if "." in template else source + extension


def _get_well(groups: dict[str, str]) -> str:
    text = groups.get("well")
    if not text:
        row = groups.get("row", "")
        column = groups.get("column") or groups.get("col", "")
        text = f"r{row}c{column}" if row.isdigit() else row + column
    return parse_well(text) or text


def _get_image_name(path: str, match: re.Match[str]) -> str:
    """Return `path` without its extension and the matched coordinates: the name common to the files of one image."""
    groups = match.groupdict()
    spans = [match.span(name) for name in ("channel", "z", "plane", "time", "site", "field") if groups.get(name)]
    for start, stop in sorted(spans, reverse=True):
        path = path[:start] + path[stop:]
    return path.rpartition(".")[0].strip("_- /") or "image"


def _assign_plates_by_directory(records: list[ImageFileRecord], directories: list[str]) -> list[ImageFileRecord]:
    """Name the plates after the directories, unless the file names give plates and unique coordinates."""
    if all(record.plate for record in records) and len({record[1:] for record in records}) == len(records):
        return records
    wells = {record.well for record in records}
    plates = {}
    for directory in set(directories):
        names = [name for name in directory.split("/") if name.lower() not in GENERIC_DIRECTORY_NAMES]
        plates[directory] = "/".join(name for name in names if parse_well(name) not in wells)
    return [
        record._replace(plate=plates[directory] or record.plate)
        for record, directory in zip(records, directories, strict=True)
    ]
