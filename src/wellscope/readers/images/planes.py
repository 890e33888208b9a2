"""The types that all image formats share: an image's header, a codec, and a lazy plane in a file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from wellscope.core.arrays import Array
from wellscope.errors import FieldError, WellscopeError, format_list
from wellscope.readers.images.colors import extract_component
from wellscope.readers.locations import fingerprint_file

MAX_PIXEL_COUNT = 400_000_000
"""The size limit of one plane. It is checked against the header, before memory is allocated."""

MICROMETERS_PER_METER = 1e6

type Address = tuple[int, ...]
"""The location of a plane in its file. Only the codec that made it can interpret it."""

type PlaneReader = Callable[[str, Address], Array]
"""Reads the plane at a path and an address, as (Y, X) or, in color, (Y, X, samples)."""


class PlaneIndex(NamedTuple):
    """The indices of a plane within an image, each from 0."""

    time: int = 0
    channel: int = 0
    z: int = 0


@dataclass(frozen=True)
class ImageHeader:
    """The description of one image in a file."""

    shape: tuple[int, int]
    """(Y, X), in pixels."""
    dtype: str
    addresses: dict[PlaneIndex, Address]
    """The last key has the highest index on every axis."""
    channel_names: tuple[str, ...] = ()
    pixel_size: float | None = None
    """In µm."""
    z_step: float | None = None
    """In µm."""
    is_color: bool = False
    has_unnamed_axes: bool = False
    """Whether the meaning of the pages was inferred because the file does not state it."""


@dataclass(frozen=True)
class Codec:
    """The two functions that read an image format."""

    read_headers: Callable[[str, str], list[ImageHeader]]
    """Describes each image in a file, given its path and what unnamed pages are (a value of `input.pages`)."""
    read_plane: PlaneReader


@dataclass(frozen=True, slots=True)
class FilePlane:
    """A lazy, picklable handle on one plane in a file."""

    path: str
    read_plane: PlaneReader
    address: Address
    component: str | None = None
    """What to take from a color image: see `colors.extract_component`."""

    def read(self) -> Array:
        """Return the pixels as (Y, X), with booleans as uint8. Raise `FieldError` if the file is unreadable."""
        with wrap_read_errors(self.path):
            pixels = self.read_plane(self.path, self.address)
        if pixels.dtype == bool:
            return pixels.astype("uint8")
        return pixels if pixels.ndim == 2 else extract_component(pixels, self.component, self.path)

    def fingerprint(self) -> str:
        """Return text that changes when the pixels may have changed, and does not depend on the directory."""
        file_name = self.path.rpartition("/")[2]
        with wrap_read_errors(self.path):
            return f"{file_name}|{fingerprint_file(self.path)}|{self.address}|{self.component}"


def build_header(
    path: str,
    address_prefix: Address,
    axis_sizes: Mapping[str, int],
    dtype: str,
    axis_coordinates: Mapping[str, Array],
    channel_names: tuple[str, ...],
) -> ImageHeader:
    """Return the header of an image in `path` whose axes are named by letters from TCZYXS.

    Each address is `address_prefix` followed by the T, C and Z indices. `axis_coordinates` are in meters.
    `channel_names` are dropped if any is empty. Another axis that is longer than 1 raises `FieldError`.
    """
    if extra_axes := [axis for axis, size in axis_sizes.items() if size > 1 and axis not in "TCZYXS"]:
        raise FieldError(
            f"{path} has the further axes {format_list(extra_axes)}. Export it as OME-TIFF with axes from TCZYX."
        )
    shape = (axis_sizes["Y"], axis_sizes["X"])
    validate_plane_size(path, shape)
    steps = {
        axis: abs(MICROMETERS_PER_METER * float(coordinates[1] - coordinates[0]))
        for axis, coordinates in axis_coordinates.items()
        if axis in "XZ" and len(coordinates) > 1
    }
    plane_indices = product(*(range(axis_sizes.get(axis, 1)) for axis in "TCZ"))
    return ImageHeader(
        shape,
        dtype,
        addresses={PlaneIndex(*indices): (*address_prefix, *indices) for indices in plane_indices},
        channel_names=channel_names if all(channel_names) else (),
        pixel_size=steps.get("X"),
        z_step=steps.get("Z"),
        is_color=axis_sizes.get("S", 1) > 1,
    )


def validate_plane_size(path: str, shape: tuple[int, ...]) -> None:
    """Raise `FieldError` if a plane of `shape` (Y, X) in `path` is empty or has over `MAX_PIXEL_COUNT` pixels."""
    if not 0 < shape[0] * shape[1] <= MAX_PIXEL_COUNT:
        raise FieldError(
            f"{path} is {shape[0]} x {shape[1]} pixels; the limit is {MAX_PIXEL_COUNT:,}. Split it into tiles."
        )


@contextmanager
def wrap_read_errors(path: str) -> Iterator[None]:
    """Convert any exception that a decoder raises on `path` to `FieldError`, which excludes only one field."""
    try:
        yield
    except WellscopeError, MemoryError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise FieldError(f"{path} cannot be read ({cause}). Copy or export it again.") from error
