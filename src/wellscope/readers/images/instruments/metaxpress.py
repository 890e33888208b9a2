"""ImageXpress plates: as MetaXpress stores or exports them, and with a `.jdce` index."""

import csv
import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from wellscope.core.diagnostics import Exclusion
from wellscope.errors import FieldError
from wellscope.plates.wells import parse_well
from wellscope.readers.images.acquisition import (
    AcquisitionIndex,
    ImageFileRecord,
    SitePosition,
    VoxelSize,
    subsample_paths,
)
from wellscope.readers.images.codecs import tiff
from wellscope.readers.images.codecs.tiff_metadata import read_metaseries_plane_info
from wellscope.readers.images.instruments.plate_index import PlateIndex, compute_z_step, read_plate_indexes
from wellscope.readers.images.listing import FileListing
from wellscope.readers.images.patterns import GUID_PATTERN, apply_pattern
from wellscope.readers.images.planes import wrap_read_errors
from wellscope.readers.locations import join_path, read_bytes
from wellscope.readers.tables.sheets import decode_text

_IMAGE_PATH = re.compile(
    r"(?:(?P<folder>.*?)/)??(?:TimePoint_(?P<time>\d+)/)?(?:ZStep_(?P<z>\d+)/)?"
    r"(?P<plate>[^/]*)_(?P<well>[A-Z]{1,2}\d\d)(?:_s(?P<site>\d+?))?(?:_w(?P<channel>\d+?))?"
    rf"(?:{GUID_PATTERN})?\.(?i:tiff?)"
)
_PATH_MARKER = re.compile(rf"TimePoint_|ZStep_|{GUID_PATTERN}")
_PROJECTION_Z = ("", "0")
"""The `z` of a projection, which is stored outside the ZStep directories or in ZStep_0."""
_STACK_SAMPLE_SIZE = 3
"""The number of a channel's stacks that are read to find out whether they repeat one plane."""

_get_stack_key = attrgetter("plate", "well", "site", "time", "channel")

type _Stack = list[ImageFileRecord]


def read_index(listing: FileListing) -> AcquisitionIndex | None:
    """Index `listing` by its `.jdce` files or by MetaXpress's file names, or return None if it has neither."""
    jdce_paths = listing.find_files(r".*\.jdce")
    if jdce_paths:
        return read_plate_indexes("ImageXpress", listing, jdce_paths, partial(_parse_jdce, listing))
    sample = subsample_paths(listing.image_paths)
    htd_paths = listing.find_files(r".*\.htd")
    if not htd_paths and not any(map(_PATH_MARKER.search, sample)):
        return None
    if sum(_IMAGE_PATH.fullmatch(path) is not None for path in sample) <= len(sample) / 2:
        return None
    acquisition = apply_pattern("MetaXpress", _IMAGE_PATH, listing.image_paths)
    if htd_paths:
        text = read_bytes(join_path(listing.root, htd_paths[0])).decode("latin-1")
        acquisition.channel_names = dict(re.findall(r'"WaveName(\d+)",\s*"(.+)"', text))
    true_stacks = _exclude_redundant_planes(acquisition, listing.root)
    with suppress(FieldError), wrap_read_errors(listing.root):
        _read_stage_positions(acquisition, listing.root, true_stacks)
    return acquisition


def _exclude_redundant_planes(acquisition: AcquisitionIndex, root: str) -> list[_Stack]:
    """Skip the projections of stacks, and the copies with which an export pads a single plane to a stack.

    Return one stack for each plate and channel that has distinct planes.
    """
    stacks: dict[tuple[str, ...], _Stack] = defaultdict(list)
    for record in acquisition.records:
        if record.z not in _PROJECTION_Z:
            stacks[_get_stack_key(record)].append(record)
    stacks_by_channel: dict[tuple[str, str], list[_Stack]] = defaultdict(list)
    for stack in stacks.values():
        if len(stack) > 1:
            stacks_by_channel[stack[0].plate, stack[0].channel].append(stack)
    padded_channels = {key for key, group in stacks_by_channel.items() if _is_padded(root, group[:_STACK_SAMPLE_SIZE])}
    retained = []
    for record in acquisition.records:
        stack = stacks.get(_get_stack_key(record), [])
        if stack and record.z in _PROJECTION_Z:
            acquisition.skipped.append(Exclusion("file", record.path, "a projection of a stack"))
        elif stack and (record.plate, record.channel) in padded_channels and record != stack[0]:
            acquisition.skipped.append(Exclusion("file", record.path, "a repeat of a single plane"))
        else:
            retained.append(record)
    acquisition.records = retained
    return [group[0] for key, group in stacks_by_channel.items() if key not in padded_channels]


def _is_padded(root: str, stacks: list[_Stack]) -> bool:
    """Return whether the first and last planes of each of `stacks` are readable, equal and not constant."""
    try:
        with wrap_read_errors(root):
            for stack in stacks:
                first_plane = tiff.read_plane(join_path(root, stack[0].path), tiff.SINGLE_PLANE)
                last_plane = tiff.read_plane(join_path(root, stack[-1].path), tiff.SINGLE_PLANE)
                if not (np.ptp(first_plane) > 0 and np.array_equal(first_plane, last_plane)):
                    return False
    except FieldError:
        return False
    return True


def _read_stage_positions(acquisition: AcquisitionIndex, root: str, stacks: list[_Stack]) -> None:
    """Set each plate's z step from its first stack in `stacks`, and the site positions from the first well."""
    for stack in stacks:
        plate = stack[0].plate
        if plate not in acquisition.voxel_sizes:
            plane_infos = (read_metaseries_plane_info(join_path(root, record.path)) for record in stack)
            z_step = compute_z_step(float(info.get("ImageXpress Micro Z", 0)) for info in plane_infos)
            acquisition.voxel_sizes[plate] = VoxelSize(z_step=z_step)
    first_record = acquisition.records[0]
    record_by_site = {
        record.site: record
        for record in acquisition.records
        if record.well == first_record.well and record.plate == first_record.plate
    }
    for site, record in record_by_site.items():
        info = read_metaseries_plane_info(join_path(root, record.path))
        if "ImageXpress Micro X" in info:
            position = SitePosition(float(info["ImageXpress Micro X"]), float(info["ImageXpress Micro Y"]))
            acquisition.site_positions[site] = position


def _parse_jdce(listing: FileListing, path: str) -> PlateIndex:
    protocol = json.loads(read_bytes(path))["ImageStack"]["AutoLeadAcquisitionProtocol"]
    plate_index = PlateIndex(pixel_size=float(protocol["ObjectiveCalibration"]["PixelWidth"]))
    for wavelength in protocol["Wavelengths"]:
        plate_index.channel_names[str(wavelength["Index"])] = wavelength["EmissionFilter"]["Name"]
        plate_index.z_step = plate_index.z_step or float(wavelength.get("ZStep") or 0) or None
    for table_path in listing.find_sibling_files(path, r"image_metadata.*\.csv"):
        text = decode_text(read_bytes(table_path), Path(table_path))
        for row in csv.DictReader(text.splitlines()):
            well_text = row["Well"].replace(" ", "")
            record = ImageFileRecord(
                f"{row['ImageSubFolderPath']}/{row['ImageFileName']}",
                well=parse_well(well_text) or well_text,
                site=row["Field"],
                time=row["Timepoint"],
                channel=row["Wavelength"],
                z=row["ZIndex"],
            )
            plate_index.records.append(record)
    return plate_index
