"""ScanR's TIFF files, in which 12-bit values may have bit 15 set."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.readers.images.codecs import tiff
from wellscope.readers.images.planes import Address, Codec

_OFFSET = 2**15
_LEVEL_COUNT = 2**12


def read_plane(path: str, address: Address) -> Array:
    """Return the TIFF plane of `path` at `address`, with bit 15 cleared if every pixel is 2**15 plus a 12-bit value."""
    pixels = tiff.read_plane(path, address)
    has_offset = pixels.dtype == np.uint16 and pixels.min() >= _OFFSET and pixels.max() < _OFFSET + _LEVEL_COUNT
    return pixels - np.uint16(_OFFSET) if has_offset else pixels


CODEC = Codec(tiff.read_headers, read_plane)
