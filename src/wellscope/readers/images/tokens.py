"""Splitting image paths into tokens: wells, keyed numbers (`s1`, `ch02`, `ZStep_3`), stains and other text."""

import re
from functools import lru_cache
from typing import NamedTuple

from wellscope.plates.stains import is_stain
from wellscope.plates.wells import parse_well
from wellscope.readers.images.acquisition import GENERIC_DIRECTORY_NAMES, strip_leading_zeros
from wellscope.readers.images.patterns import GUID_PATTERN

_PREFIXES_BY_COORDINATE = {
    "site": ("site", "s", "field", "fld", "fov", "f", "position", "pos", "xy", "view"),
    "channel": ("channel", "chan", "ch", "c", "wavelength", "wave", "wv", "w", "d"),
    "z": ("zstep", "zslice", "zplane", "plane", "slice", "z", "p"),
    "time": ("timepoint", "time", "frame", "tp", "t"),
    "plate": ("plate",),
}
_COORDINATE_BY_PREFIX = {
    prefix: coordinate for coordinate, prefixes in _PREFIXES_BY_COORDINATE.items() for prefix in prefixes
}
_LONG_PREFIXES = sorted((prefix for prefix in _COORDINATE_BY_PREFIX if len(prefix) > 1), key=len, reverse=True)
_TOKEN = re.compile(
    r"r\d+c\d+"  # r02c03
    r"|(?:well)?(?<![a-z\d])(?-i:[A-Z])(?: - |[-_])\d{1,2}(?![a-z\d])"  # B - 03
    rf"|(?:{'|'.join(_LONG_PREFIXES)}|z)[-_ ]\d+(?![a-z\d])"  # ZStep_3
    r"|[^\W\d_]+\d*"  # DAPI, s1
    r"|\d+",
    re.IGNORECASE,
)
_HASH = re.compile(r"(?<![0-9A-Za-z])((?=\d*[a-f])[0-9a-f]{10,})(?![0-9A-Za-z])")
_GUID_OR_EXTENSION = re.compile(rf"{GUID_PATTERN}|(?:\.ome)?\.\w+$")
_ROW_AND_COLUMN_DIRECTORIES = re.compile(r"(?<![^/])([A-Z]{1,2})/(\d\d?)(?![^/])")


class Token(NamedTuple):
    """A part of a path, with each of its possible meanings: `c01` is both a well and a channel."""

    text: str
    prefix: str = ""
    """The lowercase text before `number`."""
    number: str = ""
    """The trailing digits, without leading zeros."""
    well: str | None = None
    coordinate: str | None = None
    """The coordinate that `prefix` abbreviates, if there is a `number`."""
    is_stain: bool = False
    is_directory_name: bool = False
    """Whether this is the whole name of a directory, with no other meaning."""


def strip_guid_and_extension(path: str) -> str:
    """Return `path` without any GUID and without its extension, which may include `.ome`."""
    return _GUID_OR_EXTENSION.sub("", path)


def tokenize_path(path: str) -> list[Token]:
    """Return the tokens of the file name in `path`, followed by those of its directories.

    >>> [(token.text, token.coordinate) for token in tokenize_path("run 7/images/B03_s2_DAPI.tif")]
    [('B03', None), ('s2', 'site'), ('DAPI', None), ('run 7', None)]
    """
    directory, _, file_name = strip_guid_and_extension(path).rpartition("/")
    return _tokenize_name(file_name) + _tokenize_directory(directory)


@lru_cache(maxsize=65_536)
def _parse_token(text: str) -> Token:
    stem = text.rstrip("0123456789")
    prefix = stem.rstrip("-_ ").lower()
    number = strip_leading_zeros(text[len(stem) :])
    well = parse_well(re.sub("(?i)^well", "", text))
    coordinate = _COORDINATE_BY_PREFIX.get(prefix) if number else None
    return Token(text, prefix, number, well, coordinate, is_stain(text))


def _tokenize_name(name: str) -> list[Token]:
    tokens = []
    # Other text and hexadecimal hashes alternate. A hash is one token, even if part of it resembles a well.
    for index, part in enumerate(_HASH.split(name)):
        if index % 2:
            tokens.append(Token(part))
        else:
            tokens.extend(map(_parse_token, _TOKEN.findall(part)))
    return tokens


@lru_cache(maxsize=4096)
def _tokenize_directory(directory: str) -> list[Token]:
    """Return at most one token for each level. `B03`, `TimePoint_1` and `DAPI` keep their meanings."""
    tokens = []
    for name in _ROW_AND_COLUMN_DIRECTORIES.sub(r"\1\2", directory).split("/"):
        match _tokenize_name(re.sub(r"(?i)^well[-_ ]", "", name)):
            case [token] if token.well or token.coordinate or token.is_stain:
                tokens.append(token)
            case _ if name and name.lower() not in GENERIC_DIRECTORY_NAMES:
                tokens.append(Token(name, is_directory_name=True))
    return tokens
