"""Grouping planes into z-stacks, by field and channel. Planes are matched by their coordinates, never their order."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from wellscope.errors import FieldError, SettingsError
from wellscope.plates.fields import FieldKey
from wellscope.plates.wells import get_natural_sort_key
from wellscope.readers.images.acquisition import GENERIC_DIRECTORY_NAMES, AcquisitionIndex, ImageFileRecord
from wellscope.readers.images.colors import RGB_COMPONENTS, STAIN_VECTORS
from wellscope.readers.images.headers import HeaderReader
from wellscope.readers.images.planes import FilePlane, ImageHeader
from wellscope.readers.locations import join_path
from wellscope.readers.settings import InputSettings

_SPLIT_COMPONENTS: dict[str | None, tuple[str, ...]] = {"split": RGB_COMPONENTS, "h-dab": tuple(STAIN_VECTORS)}
"""The channels of a color image, for each value of `input.colour` that gives several."""


@dataclass(slots=True)
class Stack:
    """The planes of one channel of one field."""

    header: ImageHeader
    """That of the first file."""
    planes: dict[tuple[str, int], FilePlane]
    """By the `z` of the file's record, and the z index within the file."""

    @property
    def z_coordinates(self) -> set[str]:
        """The distinct `z` values of the files' records."""
        return {z for z, _ in self.planes}

    def sort_planes(self) -> tuple[FilePlane, ...]:
        """Return the planes in ascending order of z."""
        if len(self.planes) == 1:
            return tuple(self.planes.values())
        keys = sorted(self.planes, key=lambda key: (get_natural_sort_key(key[0]), key[1]))
        return tuple(self.planes[key] for key in keys)


class StackCollector:
    """Collects the stacks of the files of `acquisition`, which are under `root`."""

    def __init__(self, root: str, acquisition: AcquisitionIndex, settings: InputSettings) -> None:
        self._root = root
        self._acquisition = acquisition
        self._color_mode = settings.colour
        self._reader = HeaderReader(root, acquisition, settings.pages or "planes")
        self.default_plate = _get_default_plate(root)
        self.stacks: dict[FieldKey, dict[str, Stack]] = defaultdict(dict)
        """By field and channel key."""
        self.color_stacks: list[Stack] = []
        self.channel_names = dict(acquisition.channel_names)
        """By channel key, from the index or else from the headers."""
        self.file_paths: dict[FieldKey, list[str]] = defaultdict(list)
        """The relative paths of each field's files, if the acquisition has no wells."""
        self.error_messages: dict[FieldKey, str] = {}
        """For each field that has an unreadable file."""

    def collect_stacks(self) -> None:
        """Read the headers and fill the attributes. Raise `SettingsError` if two planes have the same coordinates."""
        for record, headers in self._reader.iterate_headers():
            if isinstance(headers, FieldError):
                self.error_messages[self.build_field_key(record)] = str(headers)
                continue
            for image_number, header in enumerate(headers, start=1):
                self._add_image(record, header, image_number if len(headers) > 1 else 0)

    def build_field_key(self, record: ImageFileRecord, image_number: int = 0, time_number: int = 0) -> FieldKey:
        """Return the key of `record`. The numbers count within its file from 1, and are 0 if it has only one."""
        plate = record.plate or self.default_plate or "plate"
        site = _join_coordinate(record.site, image_number)
        return FieldKey(plate, record.well, site, _join_coordinate(record.time, time_number))

    def _add_image(self, record: ImageFileRecord, header: ImageHeader, image_number: int) -> None:
        path = join_path(self._root, record.path)
        read_plane = self._reader.get_codec(record.path).read_plane
        last_index = next(reversed(header.addresses))
        is_split = header.is_color and self._color_mode in _SPLIT_COMPONENTS
        components: tuple[str | None, ...] = (self._color_mode if header.is_color else None,)
        if is_split:
            components = _SPLIT_COMPONENTS[self._color_mode]
            if self._color_mode == "h-dab":
                header = replace(header, dtype="float32")
        for index, address in header.addresses.items():
            key = self.build_field_key(record, image_number, index.time + 1 if last_index.time else 0)
            channel_number = str(index.channel + 1) if last_index.channel else ""
            channel_key = "x".join(filter(None, (record.channel, channel_number))) or "1"
            if len(header.channel_names) == last_index.channel + 1:
                self.channel_names.setdefault(channel_key, header.channel_names[index.channel])
            for component in components:
                stack_key = f"{record.channel}{channel_number}{component}" if is_split else channel_key
                planes = self._get_stack(key, stack_key, header).planes
                if duplicate := planes.get((record.z, index.z)):
                    raise SettingsError(
                        f"{duplicate.path} and {path} are both read as the same image of {key}. "
                        "Remove one, or specify how the names differ with input.pattern."
                    )
                planes[record.z, index.z] = FilePlane(path, read_plane, address, component)
            if not self._acquisition.has_wells and record.path not in self.file_paths[key][-1:]:
                self.file_paths[key].append(record.path)

    def _get_stack(self, key: FieldKey, channel_key: str, header: ImageHeader) -> Stack:
        """Return the stack of a field's channel, which is created with `header` if it is new."""
        stacks = self.stacks[key]
        if channel_key not in stacks:
            stacks[channel_key] = Stack(header, {})
            if header.is_color:
                self.color_stacks.append(stacks[channel_key])
        return stacks[channel_key]


def _get_default_plate(root: str) -> str:
    """Return the name of `root`, or of its parent if the name is generic."""
    *_, parent, name = ["", *re.split(r"[/\\]", root)]
    return parent if parent and name.lower() in GENERIC_DIRECTORY_NAMES else name


def _join_coordinate(file_coordinate: str, number_in_file: int) -> str:
    if file_coordinate and number_in_file:
        return f"{file_coordinate}.{number_in_file}"
    return file_coordinate or str(number_in_file or 1)
