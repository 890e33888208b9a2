"""Harmony (Opera Phenix, Operetta) and Columbus exports, versions 4 to 7."""

import posixpath
from xml.etree.ElementTree import Element

from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord, SitePosition
from wellscope.readers.images.instruments.plate_index import (
    PlateIndex,
    compute_z_step,
    parse_numbered_well,
    read_plate_indexes,
)
from wellscope.readers.images.instruments.xml_elements import get_properties, iterate_elements, strip_namespace
from wellscope.readers.images.listing import FileListing
from wellscope.readers.images.planes import MICROMETERS_PER_METER

_INDEX_FILE_NAME = r"index(\.idx|\.ref)?\.xml|imageindex\.columbusidx\.xml"


def read_index(listing: FileListing) -> AcquisitionIndex | None:
    """Read the Harmony and Columbus index files in `listing`, or return None if there are none."""
    # A directory may hold the same index under several names. The first in sorted order is read.
    path_by_directory = {posixpath.dirname(path): path for path in reversed(listing.find_files(_INDEX_FILE_NAME))}
    return read_plate_indexes("Harmony", listing, list(reversed(path_by_directory.values())), _parse_index)


def _parse_index(path: str) -> PlateIndex:
    plate_index = PlateIndex()
    is_columbus = path.lower().endswith("columbusidx.xml")
    channel_properties: dict[str, dict[str, str]] = {}
    z_positions: dict[str, float] = {}
    for tag, element in iterate_elements(path, "Image", "Entry", "Plate"):
        if tag == "Image" and not len(element):
            continue  # A well's reference to an image.
        properties = get_properties(element)
        if tag == "Plate":
            plate_index.plate = properties.get("PlateID") or properties.get("Name", "")
        elif tag == "Entry" and "ChannelID" in properties:
            channel_properties.setdefault(properties["ChannelID"], {}).update(properties)
        elif tag == "Image":
            record = _build_record(properties)
            plate_index.records.append(record)
            if "ChannelName" in properties and "ChannelName" not in channel_properties.get(record.channel, ()):
                channel_properties[record.channel] = properties
            if record.well == plate_index.records[0].well and properties.get("PositionX"):
                plate_index.site_positions[record.site] = SitePosition(
                    _parse_length(properties["PositionX"]), _parse_length(properties["PositionY"])
                )
                z_positions.setdefault(record.z, _parse_length(properties.get("PositionZ") or "0"))
            if is_columbus:
                plate_index.page_indices[record] = _get_page_index(element)
    _normalize_time_points(plate_index)
    _add_channels(plate_index, channel_properties)
    plate_index.z_step = compute_z_step(z_positions.values())
    return plate_index


def _build_record(properties: dict[str, str]) -> ImageFileRecord:
    return ImageFileRecord(
        properties["URL"],
        well=parse_numbered_well(properties["Row"], properties["Col"]),
        site=properties["FieldID"],
        time=properties.get("TimepointID", ""),
        channel=properties.get("ChannelID", ""),
        z=properties.get("PlaneID", ""),
    )


def _parse_length(meters: str) -> float:
    """Return the length in µm."""
    return MICROMETERS_PER_METER * float(meters)


def _get_page_index(image: Element) -> int:
    return next(int(child.get("BufferNo", 0)) for child in image if strip_namespace(child.tag) == "URL")


def _normalize_time_points(plate_index: PlateIndex) -> None:
    """Make the time points count from 1, as in the file names, if the index counts from 0."""
    if any(record.time == "0" for record in plate_index.records):
        shifted = {record: record._replace(time=str(int(record.time) + 1)) for record in plate_index.records}
        plate_index.records = list(shifted.values())
        plate_index.page_indices = {shifted[record]: page for record, page in plate_index.page_indices.items()}


def _add_channels(plate_index: PlateIndex, channel_properties: dict[str, dict[str, str]]) -> None:
    """Set the channel names, and the pixel size: the smallest among the channels that have images."""
    acquired_channels = {record.channel for record in plate_index.records}
    pixel_sizes = []
    for channel, properties in channel_properties.items():
        if properties.get("ChannelName"):
            plate_index.channel_names[channel] = properties["ChannelName"]
        if channel in acquired_channels and "ImageResolutionX" in properties:
            pixel_sizes.append(_parse_length(properties["ImageResolutionX"]))
    plate_index.pixel_size = min(pixel_sizes, default=None)
