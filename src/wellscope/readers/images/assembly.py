"""Assembling a screen from an acquisition's index, and checking that its fields are complete."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

from wellscope.core.diagnostics import Diagnostic
from wellscope.errors import FieldError, InputError, SettingsError, format_list
from wellscope.plates.fields import Channel, Field, FieldKey, Screen
from wellscope.plates.wells import get_natural_sort_key
from wellscope.readers.images.acquisition import AcquisitionIndex, SitePosition, VoxelSize
from wellscope.readers.images.colors import find_distinct_components
from wellscope.readers.images.planes import wrap_read_errors
from wellscope.readers.images.stacks import Stack, StackCollector
from wellscope.readers.settings import InputSettings

MAX_CHANNEL_COUNT = 64

_COLOR_SAMPLE_SIZE = 4
"""The minimum number of color images that are read to find out whether `input.colour` is required."""
_MIN_SITE_DISTANCE = 0.99
"""As a fraction of a field's side. Sites that are closer on both axes overlap; the margin allows for rounding."""


def assemble_screen(root: str, acquisition: AcquisitionIndex, settings: InputSettings) -> Screen:
    """Return the screen of the files of `acquisition`, which are under `root`.

    An incomplete or unreadable field has the reason in `problem`. Raise `InputError` if no image is readable, and
    `SettingsError` if the files are ambiguous without one of `settings`.
    """
    collector = StackCollector(root, acquisition, settings)
    collector.collect_stacks()
    if not collector.stacks:
        first_message = next(iter(collector.error_messages.values()), "")
        raise InputError(f"No image under {root} can be read. {first_message}")
    if not settings.colour:
        _require_grayscale(collector.color_stacks)
    channel_names = _resolve_channel_names(collector, settings.channel_names)
    fields = _FieldBuilder(collector, acquisition, settings, channel_names).build_fields()
    if not acquisition.has_wells:
        _require_common_channels(root, fields, len(channel_names))
    notes = list(acquisition.notes)
    headers = (stack.header for stacks in collector.stacks.values() for stack in stacks.values())
    if not settings.pages and any(header.has_unnamed_axes for header in headers):
        text = "The TIFF pages have no axis names and are read as planes. Change it with input.pages."
        notes.append(Diagnostic(text))
    reference_field = next((field for field in fields if not field.problem), fields[0])
    if overlap_warning := _detect_overlap(reference_field, acquisition.site_positions):
        notes.append(overlap_warning)
    channels = tuple(channel_names.values())
    return Screen(root, acquisition.name, channels, fields, tuple(acquisition.skipped), tuple(notes))


class _FieldBuilder:
    def __init__(
        self,
        collector: StackCollector,
        acquisition: AcquisitionIndex,
        settings: InputSettings,
        channel_names: dict[str, str],
    ) -> None:
        self._collector = collector
        self._settings = settings
        self._channel_names = channel_names
        self._has_wells = acquisition.has_wells
        default_plate = collector.default_plate
        self._voxel_sizes = {plate or default_plate: size for plate, size in acquisition.voxel_sizes.items()}
        self._well_metadata = {
            (plate or default_plate, well): metadata for (plate, well), metadata in acquisition.well_metadata.items()
        }
        self._error_messages = collector.error_messages | {
            collector.build_field_key(record): reason for record, reason in acquisition.missing.items()
        }
        # By plate and channel key.
        self._max_z_counts: dict[tuple[str, str], int] = defaultdict(int)
        for key, stacks in collector.stacks.items():
            for channel_key, stack in stacks.items():
                group = (key.plate, channel_key)
                self._max_z_counts[group] = max(self._max_z_counts[group], len(stack.z_coordinates))

    def build_fields(self) -> tuple[Field, ...]:
        """Return a field for each key that has planes or an error, in sorted order."""
        keys = sorted({*self._collector.stacks, *self._error_messages}, key=FieldKey.get_sort_key)
        return tuple(self._build_field(key) for key in keys)

    def _build_field(self, key: FieldKey) -> Field:
        stacks = self._collector.stacks.get(key, {})
        named_stacks = {name: stacks[channel] for channel, name in self._channel_names.items() if channel in stacks}
        channels = tuple(
            Channel(name, stack.sort_planes(), stack.header.shape, stack.header.dtype)
            for name, stack in named_stacks.items()
        )
        problem = self._error_messages.get(key) or self._find_missing_planes(key.plate, stacks)
        if not problem and len({channel.shape for channel in channels}) > 1:
            problem = f"its channels differ in size: {format_list(channel.shape for channel in channels)}"
        indexed_size = self._voxel_sizes.get(key.plate) or VoxelSize()
        pixel_size = self._settings.pixel_size or indexed_size.pixel_size
        z_step = self._settings.z_step or indexed_size.z_step
        if named_stacks:
            header = next(iter(named_stacks.values())).header
            pixel_size = pixel_size or header.pixel_size
            z_step = z_step or header.z_step
        return Field(key, channels, pixel_size or None, z_step or None, self._get_metadata(key), problem)

    def _find_missing_planes(self, plate: str, stacks: dict[str, Stack]) -> str | None:
        """Return a description of the first channel that is absent from `stacks` or lacks planes, or None."""
        for channel_key, name in self._channel_names.items():
            if channel_key not in stacks:
                return f"the image of channel {name} is missing"
            z_numbers = [int(z) for z in stacks[channel_key].z_coordinates if z.isdigit()]
            if not _is_contiguous(z_numbers) and len(z_numbers) < self._max_z_counts[plate, channel_key]:
                return f"planes of channel {name} are missing: it has {format_list(sorted(z_numbers))}"
        return None

    def _get_metadata(self, key: FieldKey) -> dict[str, str]:
        if self._has_wells:
            return self._well_metadata.get((key.plate, key.well), {})
        # Plate maps are joined to images without wells on these keys.
        directories = key.well.split("/")[:-1]
        metadata = {f"folder{depth}": name for depth, name in enumerate(directories, start=1)}
        metadata["folder"] = "/".join(directories)
        metadata["file"] = "\n".join([key.well, *self._collector.file_paths[key]])
        return metadata


def _is_contiguous(numbers: list[int]) -> bool:
    """Return whether the distinct `numbers` are empty, or count from 0 or 1 without omitting any."""
    return not numbers or max(numbers) - min(*numbers, 1) < len(numbers)


def _resolve_channel_names(collector: StackCollector, requested_names: Sequence[str]) -> dict[str, str]:
    """Return a unique name for each channel key. Names have no underscores, which delimit the parts of features."""
    keys = sorted({key for stacks in collector.stacks.values() for key in stacks}, key=get_natural_sort_key)
    if len(keys) > MAX_CHANNEL_COUNT:
        raise InputError(f"{len(keys)} channels were found; the limit is {MAX_CHANNEL_COUNT}. Check input.pattern.")
    if requested_names and len(requested_names) != len(keys):
        raise SettingsError(
            f"input.channel_names has {len(requested_names)} names for {len(keys)} channels: {format_list(keys)}."
        )
    key_names = [f"ch{key}" if key[0].isdigit() else key for key in keys]
    metadata_names = [collector.channel_names.get(key, name) for key, name in zip(keys, key_names, strict=True)]
    sequential_names = [f"ch{index + 1}" for index in range(len(keys))]
    candidates = (requested_names,) if requested_names else (metadata_names, key_names, sequential_names)
    for candidate in candidates:
        names = [re.sub(r"[\W_]", "", name) for name in candidate]
        if all(names) and len({name.casefold() for name in names}) == len(keys):
            return dict(zip(keys, names, strict=True))
    raise SettingsError(f"input.channel_names must differ in their letters or digits: {format_list(requested_names)}.")


def _require_grayscale(color_stacks: list[Stack]) -> None:
    """Raise `SettingsError` if an image in a sample of `color_stacks` has several distinct RGB components."""
    for stack in color_stacks[:: max(1, len(color_stacks) // _COLOR_SAMPLE_SIZE)]:
        plane = next(iter(stack.planes.values()))
        with suppress(FieldError), wrap_read_errors(plane.path):
            if len(find_distinct_components(plane.read_plane(plane.path, plane.address))) > 1:
                raise SettingsError(
                    f"{plane.path} is an RGB image. Specify what to measure: --set input.colour=split for a channel "
                    "per component, grey for their mean, red, green or blue, or h-dab for histology."
                )


def _require_common_channels(root: str, fields: Sequence[Field], channel_count: int) -> None:
    """Raise `InputError` if more than half of `fields` have some, but fewer than `channel_count`, channels."""
    incomplete_count = sum(0 < len(field.channels) < channel_count for field in fields)
    if incomplete_count > len(fields) / 2:
        counts = format_list((f"{field.key.well} has {len(field.channels)}" for field in fields), 4)
        raise InputError(
            f"The images under {root} differ in their channels: {counts}. Give one file or a directory of images "
            "with the same channels, or specify which files belong together with input.pattern."
        )


def _detect_overlap(field: Field, site_positions: dict[str, SitePosition]) -> Diagnostic | None:
    """Return a warning if images of the size of `field` overlap at two distinct `site_positions`."""
    if not field.pixel_size or not field.channels:
        return None
    height, width = (_MIN_SITE_DISTANCE * field.pixel_size * length for length in field.shape)
    for (site, position), (other_site, other) in combinations(site_positions.items(), 2):
        if position != other and abs(position.x - other.x) < width and abs(position.y - other.y) < height:
            text = f"Fields overlap, as sites {site} and {other_site} do, so cells may be counted twice."
            return Diagnostic(text, warning=True)
    return None
