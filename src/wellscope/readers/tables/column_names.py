"""Classification of the columns of another program's table, by name, as keys, metadata or features."""

import re

from wellscope.readers.platemaps.columns import match_synonyms

_KEY_SYNONYMS = {"time": "timepoint time timeindex", "site": "site field fieldindex fov"}
_METADATA_PREFIX_PATTERN = re.compile(r"(?i)^(image_)?metadata_")
_NON_FEATURE_PATTERN = re.compile(r"""(?ix)
    (^|_)(location|parent|children|number_object|filename|pathname|url|md5digest|executiontime|moduleerror
        |group|scaling|frame|series|threshold)_
    | (^|_)(center|centre|centroid|boundingbox(minimum|maximum))_?[xyz](_|$)
    | ^[xyz]_?(centroid|center|centre|position|pos)
    | (image|object|table)[\s_.]?(number|no|id)\b | objectnumber | closestobject
    | ^(position|centroid|center|centre)[\s_]*[xyz]\b | \b(position|centroid)\s[xyz]\b | ^bounding\s?box$
    | ^([xyzt]|id|cell|label|index|plane|link|column\d+|unnamed.*|hours?|minutes?|days?|date|timestamp)$
    | ^(cell|screen|plate|measurement|evaluation|well|site|field|image|object|batch)[\s_]?(id|index)$ | [\s_]id$
    | ^(measurement|acquisition|start|end)?[\s_]?(date|time)(\s*[\[(].*)?$ | ^height\s*\[ | binning
    | ^(target\s)?(temperature|temp|co2|co₂|o2|humidity)(\s*[\[(].*)?$ | number\sof\sanaly[sz]ed\sfields
    """)
_COUNT_PATTERN = re.compile(
    r"(?i)number of objects"
    r"|^(image_)?(metadata_)?(count_(cells|nuclei)|(cell|object|nuclei)[ _]?count)$"
    r"|^count$|_count$|viability"
)
_CHILD_COUNT_PATTERN = re.compile(r"(?i)children|spot")


def is_non_feature_column(column_name: str) -> bool:
    """Return whether `column_name` names a position, an identifier, a date, a clock time or an instrument reading.

    >>> is_non_feature_column("Nuclei_Location_Center_X"), is_non_feature_column("Nuclei_AreaShape_Area")
    (True, False)
    """
    return _NON_FEATURE_PATTERN.search(column_name.strip()) is not None


def is_count_column(column_name: str) -> bool:
    """Return whether `column_name` names a cell count or a viability. Counts of spots and children do not qualify.

    >>> is_count_column("Nuclei - Number of Objects"), is_count_column("Spots - Number of Objects")
    (True, False)
    """
    return _COUNT_PATTERN.search(column_name) is not None and not _CHILD_COUNT_PATTERN.search(column_name)


def is_metadata_column(column_name: str) -> bool:
    """Return whether `column_name` starts with `Metadata_` or `Image_Metadata_`, in any letter case."""
    return _METADATA_PREFIX_PATTERN.match(column_name) is not None


def format_metadata_name(column_name: str) -> str:
    """Return `column_name` with the prefix `Metadata_`, which replaces any variant of it.

    >>> format_metadata_name("Image_metadata_Date"), format_metadata_name("Date")
    ('Metadata_Date', 'Metadata_Date')
    """
    return "Metadata_" + _METADATA_PREFIX_PATTERN.sub("", column_name)


def match_time_and_site_columns(column_names: list[str]) -> dict[str, str]:
    """Return the one of `column_names` for each of `time` and `site` that has one. `Time [s]` is no time index.

    >>> match_time_and_site_columns(["Time [s]", "Timepoint", "Field"])
    {'time': 'Timepoint', 'site': 'Field'}
    """
    return match_synonyms(column_names, _KEY_SYNONYMS)
