"""Olympus ScanR plates."""

import re

from wellscope.readers.images.acquisition import AcquisitionIndex, VoxelSize
from wellscope.readers.images.listing import FileListing
from wellscope.readers.images.patterns import DIRECTORY_PATTERN, apply_majority_pattern
from wellscope.readers.locations import join_path, read_bytes

_FILE_NAME = r"(?P<well>[A-Z]{1,2}\d+)--W\d+--P(?P<site>\d+)--Z(?P<z>\d+)--T(?P<time>\d+)--(?P<channel>[^/]+)\.\w+"
_PIXEL_SIZE = re.compile(r"<Name>conversion factor um/pixel</Name>\s*<Val>(\d+(?:\.\d*)?(?:[eE][+-]?\d+)?)<")


def read_index(listing: FileListing) -> AcquisitionIndex | None:
    """Index `listing` by ScanR's file names, with pixel sizes from its descriptors, or return None for other names."""
    acquisition = apply_majority_pattern("ScanR", DIRECTORY_PATTERN + _FILE_NAME, listing.image_paths)
    if acquisition is None:
        return None
    acquisition.codec_name = "scanr"
    for path in listing.find_files(r"experiment_descriptor\.xml"):
        descriptor = read_bytes(join_path(listing.root, path)).decode("latin-1")
        if match := _PIXEL_SIZE.search(descriptor):
            directory = path.rpartition("/")[0]
            plates = {record.plate for record in acquisition.records if record.path.startswith(directory)}
            acquisition.voxel_sizes |= dict.fromkeys(plates, VoxelSize(pixel_size=float(match[1])))
    return acquisition
