"""Lazy, picklable handles on the images of a screen."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from wellscope.core.arrays import UNIT_SPACING, Array, Spacing
from wellscope.core.diagnostics import Diagnostic, Exclusion
from wellscope.errors import FieldError, SettingsError, format_list, suggest_name
from wellscope.plates.wells import get_natural_sort_key, get_well_sort_key

KEY_COLUMNS = ("Metadata_Plate", "Metadata_Well", "Metadata_Site", "Metadata_Time")
WELL_COLUMNS = ("Metadata_Plate", "Metadata_Well", "Metadata_Time")


class FieldKey(NamedTuple):
    """The identity of a field, in the order of `KEY_COLUMNS`. Every part is text.

    >>> print(FieldKey("plate1", "B03", site="2"))
    plate1 B03 site 2
    """

    plate: str
    well: str
    site: str = "1"
    time: str = "1"

    def __str__(self) -> str:
        text = f"{self.plate} {self.well} site {self.site}"
        return text if self.time == "1" else f"{text} time {self.time}"

    def get_sort_key(self) -> tuple[object, ...]:
        """Return a key that sorts by plate, well, time point and site, so that a well's sites are adjacent."""
        plate, time, site = map(get_natural_sort_key, (self.plate, self.time, self.site))
        return plate, self.plate, get_well_sort_key(self.well), time, self.time, site


class Plane(Protocol):
    """One 2D image, which is read on demand."""

    @property
    def path(self) -> str:
        """The file that holds the plane."""

    def read(self) -> Array:
        """Return the pixels as (Y, X), or raise `FieldError`."""

    def fingerprint(self) -> str:
        """Return text that changes when the pixels may have changed, and does not depend on the mount point."""


@dataclass(frozen=True)
class InMemoryPlane:
    """A plane of `pixels` (Y, X) that are already in memory. `path` is any text that identifies them."""

    path: str
    pixels: Array

    def read(self) -> Array:
        """Return `pixels`, without copying."""
        return self.pixels

    def fingerprint(self) -> str:
        """Return `path`."""
        return self.path


@dataclass(frozen=True)
class Channel:
    """One channel of a field: a lazy sequence of planes in z order, each of `shape` (Y, X) and `dtype`.

    >>> channel = Channel("DNA", (InMemoryPlane("a", np.ones((2, 3), np.uint8)),), (2, 3), "uint8")
    >>> len(channel), channel[0].shape, channel.stack().shape
    (1, (2, 3), (1, 2, 3))
    """

    name: str
    planes: tuple[Plane, ...]
    shape: tuple[int, int]
    dtype: str

    @property
    def depth(self) -> int:
        """The number of planes."""
        return len(self.planes)

    def read_plane(self, z: int) -> Array:
        """Read the plane at index `z`. Raise `FieldError` for another shape or dtype, or for non-finite pixels."""
        plane = self.planes[z]
        pixels = plane.read()
        if pixels.shape != self.shape or pixels.dtype.name != self.dtype:
            raise FieldError(
                f"{plane.path} holds {pixels.shape} pixels of {pixels.dtype.name}, where the other images of "
                f"its channel hold {self.shape} of {self.dtype}. Export it again, or remove it."
            )
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise FieldError(f"{plane.path} holds NaN or infinite pixels. Replace them, or remove the file.")
        return pixels

    def stack(self) -> Array:
        """Read all the planes, as (Z, Y, X)."""
        return self[0][None] if self.depth == 1 else np.stack(list(self))

    def __getitem__(self, z: int) -> Array:
        return self.read_plane(z)

    def __len__(self) -> int:
        return self.depth

    def __iter__(self) -> Iterator[Array]:
        return (self[z] for z in range(self.depth))


@dataclass(frozen=True)
class Field:
    """One site of one well at one time point. Planes are read singly, so no step needs a whole stack in memory.

    >>> channel = Channel("DNA", (InMemoryPlane("a", np.ones((2, 3), np.uint8)),), (2, 3), "uint8")
    >>> field = Field(FieldKey("plate1", "B03"), (channel,), pixel_size=0.5, z_step=2.0)
    >>> field.read().shape, field.spacing
    ((1, 1, 2, 3), (2.0, 0.5, 0.5))
    """

    key: FieldKey
    channels: tuple[Channel, ...]
    """They may differ in depth."""
    pixel_size: float | None = None
    """In µm. None is unknown."""
    z_step: float | None = None
    """The distance between planes, in µm. None is unknown."""
    metadata: dict[str, str] = field(default_factory=dict)
    """From the columns of an image list, or the directory and file names of an image without a well."""
    problem: str | None = None
    """The reason that the field cannot be measured, if that is known without reading its pixels."""

    def channel(self, name: str) -> Channel:
        """Return the channel called exactly `name`, which must exist. `find_channel` resolves a user's spelling."""
        return next(channel for channel in self.channels if channel.name == name)

    @property
    def depth(self) -> int:
        """The largest number of planes in any channel; 0 without channels."""
        return max((channel.depth for channel in self.channels), default=0)

    @property
    def shape(self) -> tuple[int, int]:
        """(Y, X), in pixels."""
        return self.channels[0].shape

    @property
    def spacing(self) -> Spacing:
        """(Z, Y, X), in µm if the pixel size is known, else in pixels. An unknown z step counts as one pixel."""
        if self.pixel_size is None:
            return UNIT_SPACING
        return self.z_step or self.pixel_size, self.pixel_size, self.pixel_size

    def read(self) -> Array:
        """Read all pixels, as (C, Z, Y, X). Raise `FieldError` if `problem` is set or the channels differ in depth."""
        if self.problem:
            raise FieldError(f"{self.key}: {self.problem}")
        if any(channel.depth != self.depth for channel in self.channels):
            raise FieldError(f"The channels of {self.key} differ in depth. Read each with field.channel(name).stack().")
        return np.stack([channel.stack() for channel in self.channels])


@dataclass(frozen=True)
class Screen:
    """The sorted fields under the directory `root`, as `open_screen` returns them.

    >>> Screen("images", "Harmony", ("DNA",), (Field(FieldKey("plate1", "B03"), ()),)).wells
    ['B03']
    """

    root: str
    layout: str
    """The instrument or naming scheme from which the fields were identified."""
    channels: tuple[str, ...]
    fields: tuple[Field, ...]
    skipped: tuple[Exclusion, ...] = ()
    """The files that belong to no field, each with the reason."""
    notes: tuple[Diagnostic, ...] = ()
    """Inferred choices and warnings."""

    @cached_property
    def plates(self) -> list[str]:
        """The distinct plate names, in the order of `fields`."""
        return list(dict.fromkeys(field.key.plate for field in self.fields))

    @cached_property
    def wells(self) -> list[str]:
        """The distinct well names of all plates, by row and then column."""
        return sorted({field.key.well for field in self.fields}, key=get_well_sort_key)

    def __repr__(self) -> str:
        return f"<Screen: {len(self.plates)} plates, {len(self.fields)} fields, channels {format_list(self.channels)}>"


def find_channel(name: str, channels: Sequence[str], setting: str) -> str:
    """Return the item of `channels` that `name` refers to, or raise a `SettingsError` that names `setting`.

    Case and punctuation are ignored. A number (`2`, `w2`, `Channel2`) refers to `ch2`, or to the second channel if
    no channel has a name of that form.

    >>> [find_channel(name, ["DNA", "Alexa488"], "channels.nuclei") for name in ("alexa 488", "w1")]
    ['Alexa488', 'DNA']
    """
    normalized_name = re.sub(r"[\W_]", "", name).casefold()
    number_match = re.fullmatch(r"(?:channel|ch|c|w|d)?0*(\d{1,4})", normalized_name)
    candidates = [normalized_name, f"ch{number_match[1]}"] if number_match else [normalized_name]
    for candidate in candidates:
        for channel in channels:
            if channel.casefold() == candidate:
                return channel
    has_numbered_names = any(re.fullmatch(r"ch\d+", channel) for channel in channels)
    if number_match and not has_numbered_names and 1 <= int(number_match[1]) <= len(channels):
        return channels[int(number_match[1]) - 1]
    raise SettingsError(
        f"{setting}: there is no channel '{name}' among {format_list(channels)}. {suggest_name(name, channels)}"
    )
