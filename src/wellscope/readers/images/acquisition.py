"""The index of an acquisition: which plate, well, site, time point, channel and plane each file belongs to."""

from dataclasses import dataclass, field
from typing import NamedTuple

from wellscope.core.diagnostics import Diagnostic, Exclusion

GENERIC_DIRECTORY_NAMES = frozenset({"images", "image", "data", "raw", "tif", "tiff", "tifs", "tiffs"})
"""Lowercase directory names that never name a plate."""


class ImageFileRecord(NamedTuple):
    """A file's path, relative to the root, and its coordinates. An empty string is an unspecified coordinate."""

    path: str
    plate: str = ""
    well: str = ""
    site: str = ""
    time: str = ""
    channel: str = ""
    z: str = ""


COORDINATES = ImageFileRecord._fields[1:]
"""The names of a record's coordinates: every attribute but `path`."""


class VoxelSize(NamedTuple):
    """The pixel size and the distance between planes, in µm. None is unknown."""

    pixel_size: float | None = None
    z_step: float | None = None


class SitePosition(NamedTuple):
    """The stage position of a site, in µm."""

    x: float
    y: float


@dataclass
class AcquisitionIndex:
    """The files under one root, as an instrument's index or their names describe them."""

    name: str
    """How the coordinates were found. It becomes `Screen.layout`."""
    records: list[ImageFileRecord] = field(default_factory=list)
    has_wells: bool = True
    """If false, the `well` of a record is the name of an image."""
    skipped: list[Exclusion] = field(default_factory=list)
    channel_names: dict[str, str] = field(default_factory=dict)
    """By the `channel` of a record."""
    missing: dict[ImageFileRecord, str] = field(default_factory=dict)
    """The reason for each plane that was planned but is absent."""
    page_indices: dict[ImageFileRecord, int] = field(default_factory=dict)
    """The index of the plane, from 0, for each record that refers to only one plane of its file."""
    voxel_sizes: dict[str, VoxelSize] = field(default_factory=dict)
    """By plate."""
    site_positions: dict[str, SitePosition] = field(default_factory=dict)
    """By site, for one well."""
    well_metadata: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    """By plate and well."""
    notes: list[Diagnostic] = field(default_factory=list)
    codec_name: str | None = None
    """A key of `formats.CODECS` that overrides the choice by file extension."""


def strip_leading_zeros(text: str) -> str:
    """Return a string of digits without its leading zeros, and any other `text` unchanged.

    >>> [strip_leading_zeros(text) for text in ("007", "000", "0a")]
    ['7', '0', '0a']
    """
    if not text.isdigit():
        return text
    return text.lstrip("0") or "0"


def subsample_paths(paths: list[str], sample_size: int = 200) -> list[str]:
    """Return evenly spaced items of `paths`: all of a short list, else from `sample_size` to twice as many."""
    return paths[:: max(1, len(paths) // sample_size)]
