"""Yokogawa CV7000, CV8000, CQ3000 and CQ1 plates."""

import posixpath
import re
from collections import defaultdict
from functools import partial

from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord, SitePosition, strip_leading_zeros
from wellscope.readers.images.instruments.plate_index import (
    PlateIndex,
    compute_z_step,
    parse_numbered_well,
    read_plate_indexes,
)
from wellscope.readers.images.instruments.xml_elements import get_properties, iterate_elements
from wellscope.readers.images.listing import FileListing
from wellscope.readers.locations import join_path

_CQ1_FILE_NAME = re.compile(r"W(\d+)F(\d+)T(\d+)Z(\d+)C(\d+)\.tiff?$", re.IGNORECASE)
_CQ1_IMAGE_NAME = re.compile(r"W(?P<number>\d+)\(R(?P<row>\d+)C(?P<column>\d+)\)")


def read_index(listing: FileListing) -> AcquisitionIndex | None:
    """Read the `.mlf` files in `listing`, or else the CQ1's OME-XML files. Return None if there are neither."""
    if mlf_paths := listing.find_files(r".*\.mlf"):
        return read_plate_indexes("Yokogawa", listing, mlf_paths, partial(_parse_mlf, listing))
    cq1_paths = listing.find_files(r"MeasurementResult\.ome\.xml")
    return read_plate_indexes("Yokogawa CQ1", listing, cq1_paths, partial(_parse_cq1_index, listing))


def _parse_mlf(listing: FileListing, path: str) -> PlateIndex:
    plate_index = PlateIndex()
    actions: list[str] = []
    z_positions: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for _, element in iterate_elements(path, "MeasurementRecord"):
        properties = get_properties(element)
        well = parse_numbered_well(properties["Row"], properties["Column"])
        site = properties.get("FieldIndex", "1")
        time = properties.get("TimePoint", "1")
        if properties["Type"] == "ERR":
            reason = (element.text or "no reason given").strip()
            plate_index.failures[ImageFileRecord("", "", well, site, time)] = f"the instrument failed: {reason}"
        elif properties["Type"] == "IMG":
            image_path = (element.text or "").strip()
            channel = properties["Ch"]
            action = _format_action(properties)
            plate_index.records.append(ImageFileRecord(image_path, "", well, site, time, channel, properties["ZIndex"]))
            actions.append(action)
            if well == plate_index.records[0].well and "X" in properties:
                plate_index.site_positions[site] = SitePosition(float(properties["X"]), float(properties["Y"]))
                z_positions[site, time, channel, action].append(float(properties.get("Z", 0)))
    if z_positions:
        deepest_stack = max(z_positions.values(), key=len)
        plate_index.z_step = compute_z_step(deepest_stack)
    acquired_channels = {record.channel for record in plate_index.records}
    for settings_path in listing.find_sibling_files(path, r".*\.(mrf|mes)"):
        _read_measurement_settings(plate_index, settings_path, acquired_channels)
    plate_index.records = _split_channels_by_action(plate_index.records, actions)
    return plate_index


def _format_action(properties: dict[str, str]) -> str:
    """Return a key for the action and timeline that acquired an image, with the suffix `p` for a projection."""
    suffix = "p" if "ZImageProcessing" in properties else ""
    return f"a{properties.get('ActionIndex', '')}l{properties.get('TimelineIndex', '')}{suffix}"


def _split_channels_by_action(records: list[ImageFileRecord], actions: list[str]) -> list[ImageFileRecord]:
    """Append each record's action to its channel, if several actions acquire that channel in any one field."""
    first_actions: dict[tuple[str, ...], str] = {}
    repeated_channels = set()
    for record, action in zip(records, actions, strict=True):
        if first_actions.setdefault((record.well, record.site, record.time, record.channel), action) != action:
            repeated_channels.add(record.channel)
    return [
        record._replace(channel=record.channel + action) if record.channel in repeated_channels else record
        for record, action in zip(records, actions, strict=True)
    ]


def _read_measurement_settings(plate_index: PlateIndex, path: str, acquired_channels: set[str]) -> None:
    """Set the plate's name, and the pixel size and names of `acquired_channels`, from an `.mrf` or `.mes` file."""
    for tag, element in iterate_elements(path, "MeasurementSamplePlate", "MeasurementChannel", "Channel"):
        properties = get_properties(element)
        if tag == "MeasurementSamplePlate":
            plate_index.plate = properties.get("Name", "")
        elif tag == "MeasurementChannel" and properties["Ch"] in acquired_channels:
            plate_index.pixel_size = float(properties["HorizontalPixelDimension"])
        elif tag == "Channel" and properties.get("Target") and properties.get("Ch") in acquired_channels:
            plate_index.channel_names[properties["Ch"]] = properties["Target"]


def _parse_cq1_index(listing: FileListing, path: str) -> PlateIndex:
    plate_index = PlateIndex()
    well_by_number = {}
    for tag, element in iterate_elements(path, "Pixels", "Image"):
        if tag == "Pixels":
            plate_index.pixel_size = float(element.get("PhysicalSizeX", 0)) or None
            plate_index.z_step = float(element.get("PhysicalSizeZ", 0)) or None
        elif match := _CQ1_IMAGE_NAME.match(element.get("Name", "")):
            well_by_number[int(match["number"])] = parse_numbered_well(match["row"], match["column"])
    prefix = posixpath.dirname(path) + "/"
    for image_path in listing.image_paths:
        full_path = join_path(listing.root, image_path)
        if full_path.startswith(prefix + "Image/") and (match := _CQ1_FILE_NAME.search(full_path)):
            well_number, site, time, z, channel = map(strip_leading_zeros, match.groups())
            well = well_by_number[int(well_number)]
            plate_index.records.append(
                ImageFileRecord(full_path.removeprefix(prefix), "", well, site, time, channel, z)
            )
    return plate_index
