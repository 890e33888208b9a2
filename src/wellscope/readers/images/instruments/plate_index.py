"""The index file of one plate, and matching its entries to the files on disk."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from xml.etree.ElementTree import ParseError

from wellscope.core.diagnostics import Diagnostic, Exclusion
from wellscope.errors import InputError, format_list
from wellscope.plates.wells import parse_well
from wellscope.readers.images.acquisition import (
    GENERIC_DIRECTORY_NAMES,
    AcquisitionIndex,
    ImageFileRecord,
    SitePosition,
    VoxelSize,
)
from wellscope.readers.images.listing import FileListing
from wellscope.readers.locations import join_path


@dataclass
class PlateIndex:
    """The contents of one index file. Attributes have the same meanings as in `AcquisitionIndex`."""

    plate: str = ""
    records: list[ImageFileRecord] = field(default_factory=list)
    """With paths as the index gives them. An empty path is an image that was never acquired."""
    failures: dict[ImageFileRecord, str] = field(default_factory=dict)
    """The reason for each acquisition error that the instrument recorded."""
    page_indices: dict[ImageFileRecord, int] = field(default_factory=dict)
    channel_names: dict[str, str] = field(default_factory=dict)
    pixel_size: float | None = None
    """In µm."""
    z_step: float | None = None
    """In µm."""
    site_positions: dict[str, SitePosition] = field(default_factory=dict)


def parse_numbered_well(row: str, column: str) -> str:
    """Return the name of the well at `row` and `column`, which count from 1. Raise `ValueError` if there is none.

    >>> parse_numbered_well("2", "3")
    'B03'
    """
    well = parse_well(f"r{row}c{column}")
    if well is None:
        raise ValueError(f"row {row}, column {column} is not a well")
    return well


def compute_z_step(z_positions: Iterable[float]) -> float | None:
    """Return the median distance between adjacent distinct `z_positions`, or None if there are fewer than two.

    >>> compute_z_step([5.0, 0.0, 2.5, 2.5])
    2.5
    """
    distances = [upper - lower for lower, upper in pairwise(sorted(set(z_positions)))]
    return round(median(distances), 6) if distances else None


def read_plate_indexes(
    instrument: str, listing: FileListing, index_paths: list[str], parse_index: Callable[[str], PlateIndex]
) -> AcquisitionIndex | None:
    """Combine the index files of `instrument` at the relative `index_paths`, or return None if there are none.

    `parse_index` takes the full path of one. Raise `InputError` if an index is malformed, or if none of the indexed
    images is in `listing`.
    """
    if not index_paths:
        return None
    plate_indexes = {}
    for path in index_paths:
        full_path = join_path(listing.root, path)
        try:
            plate_indexes[path] = parse_index(full_path)
        except (ParseError, LookupError, ValueError, TypeError, OSError) as error:
            raise InputError(
                f"{full_path} is not a readable {instrument} index ({error!r}). Export it again, or move it out of "
                "the directory to use the file names."
            ) from error
    acquisition = AcquisitionIndex(instrument)
    name_counts = Counter(plate_index.plate for plate_index in plate_indexes.values())
    for path, plate_index in plate_indexes.items():
        directory = posixpath.dirname(path)
        plate = plate_index.plate
        if not plate or name_counts[plate] > 1:
            plate = "/".join(name for name in directory.split("/") if name.lower() not in GENERIC_DIRECTORY_NAMES)
        _add_records(acquisition, plate_index, plate, directory, listing.image_paths)
        _add_metadata(acquisition, plate_index, plate)
    if not acquisition.records:
        listed_paths = (record.path for index in plate_indexes.values() for record in index.records if record.path)
        raise InputError(
            f"{format_list(index_paths, 3)} under {listing.root} is a {instrument} index, but none of the images that "
            f"it lists exists (the first is {next(listed_paths, 'none')}). Copy the images into its directory."
        )
    indexed_paths = {record.path for record in acquisition.records}
    acquisition.skipped += [
        Exclusion("file", path, "not in the index") for path in listing.image_paths if path not in indexed_paths
    ]
    _drop_absent_channels(acquisition)
    return acquisition


def _add_records(
    acquisition: AcquisitionIndex, plate_index: PlateIndex, plate: str, directory: str, image_paths: list[str]
) -> None:
    """Match each entry to an image under `directory`, ignoring case: by its path, or else by a unique file name."""
    prefix = f"{directory}/" if directory else ""
    by_relative_path = {path.removeprefix(prefix).lower(): path for path in image_paths if path.startswith(prefix)}
    file_names = [path.rpartition("/")[2] for path in by_relative_path]
    name_counts = Counter(file_names)
    by_file_name = {
        name: path for name, path in zip(file_names, by_relative_path.values(), strict=True) if name_counts[name] == 1
    }
    for entry in plate_index.records:
        listed_path = entry.path.replace("\\", "/").lower()
        path = by_relative_path.get(listed_path) or by_file_name.get(listed_path.rpartition("/")[2])
        record = ImageFileRecord(path or entry.path, plate, entry.well, entry.site, entry.time, entry.channel, entry.z)
        if path:
            acquisition.records.append(record)
        elif listed_path:
            acquisition.missing[record] = f"{entry.path} is in the index, but not on disk"
        else:
            acquisition.missing[record] = "no image was taken"
        if entry in plate_index.page_indices:
            acquisition.page_indices[record] = plate_index.page_indices[entry]
    acquisition.missing |= {entry._replace(plate=plate): reason for entry, reason in plate_index.failures.items()}


def _add_metadata(acquisition: AcquisitionIndex, plate_index: PlateIndex, plate: str) -> None:
    for key, name in plate_index.channel_names.items():
        earlier_name = acquisition.channel_names.setdefault(key, name)
        if earlier_name != name:
            text = f"Channel {key} of plate {plate} is {name}, but that of an earlier plate is {earlier_name}."
            acquisition.notes.append(Diagnostic(text, warning=True))
    acquisition.voxel_sizes[plate] = VoxelSize(plate_index.pixel_size, plate_index.z_step)
    acquisition.site_positions = acquisition.site_positions or plate_index.site_positions


def _drop_absent_channels(acquisition: AcquisitionIndex) -> None:
    """Replace the missing planes of each channel that has no image at all with one warning."""
    present_channels = {record.channel for record in acquisition.records}
    absent_channels = {record.channel for record in acquisition.missing if record.channel} - present_channels
    if not absent_channels:
        return
    acquisition.missing = {
        record: reason for record, reason in acquisition.missing.items() if record.channel not in absent_channels
    }
    names = format_list(acquisition.channel_names.get(key, key) for key in sorted(absent_channels))
    acquisition.notes.append(Diagnostic(f"The index lists channels of which no image is here: {names}.", warning=True))
