"""IN Cell Analyzer plates with an `.xdce` index."""

from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord
from wellscope.readers.images.instruments.plate_index import PlateIndex, parse_numbered_well, read_plate_indexes
from wellscope.readers.images.instruments.xml_elements import iterate_elements, strip_namespace
from wellscope.readers.images.listing import FileListing

_INDEX_ATTRIBUTES = ("field_index", "time_index", "wave_index", "z_index")
"""The site, time point, channel and plane of an image, each from 0."""


def read_index(listing: FileListing) -> AcquisitionIndex | None:
    """Read the `.xdce` files in `listing`, or return None if there are none."""
    return read_plate_indexes("IN Cell", listing, listing.find_files(r".*\.xdce"), _parse_index)


def _parse_index(path: str) -> PlateIndex:
    plate_index = PlateIndex()
    for tag, element in iterate_elements(path, "Image", "ObjectiveCalibration", "Wavelength"):
        attributes = {strip_namespace(descendant.tag): descendant.attrib for descendant in element.iter()}
        if tag == "ObjectiveCalibration":
            plate_index.pixel_size = float(element.attrib["pixel_width"])
        elif tag == "Wavelength" and "EmissionFilter" in attributes:
            channel = str(len(plate_index.channel_names) + 1)
            plate_index.channel_names[channel] = attributes["EmissionFilter"]["name"]
        elif tag == "Image":
            well = parse_numbered_well(attributes["Row"]["number"], attributes["Column"]["number"])
            site, time, channel, z = (str(int(attributes["Identifier"].get(name, 0)) + 1) for name in _INDEX_ATTRIBUTES)
            plate_index.records.append(ImageFileRecord(element.attrib["filename"], "", well, site, time, channel, z))
    return plate_index
