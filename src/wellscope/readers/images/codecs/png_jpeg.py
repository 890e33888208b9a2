"""PNG and JPEG files."""

import imagecodecs
import numpy as np

from wellscope.core.arrays import Array
from wellscope.readers.images.planes import Address, Codec, ImageHeader, PlaneIndex, validate_plane_size
from wellscope.readers.locations import read_bytes

_PNG_SIGNATURE = b"\x89PNG"
_PNG_WIDTH_BYTES = slice(16, 20)
_PNG_HEIGHT_BYTES = slice(20, 24)


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe the only plane in `path`, which is decoded to do so. `page_axis` is unused."""
    pixels = read_plane(path, ())
    height, width = pixels.shape[:2]
    return [ImageHeader((height, width), pixels.dtype.name, {PlaneIndex(): ()}, is_color=pixels.ndim == 3)]


def read_plane(path: str, address: Address) -> Array:
    """Return the only plane in `path`. Its content, not its extension, selects the decoder. `address` is unused."""
    data = read_bytes(path)
    if data.startswith(_PNG_SIGNATURE):
        validate_plane_size(path, (int.from_bytes(data[_PNG_HEIGHT_BYTES]), int.from_bytes(data[_PNG_WIDTH_BYTES])))
        return imagecodecs.png_decode(data)
    return np.asarray(imagecodecs.jpeg8_decode(data))


CODEC = Codec(read_headers, read_plane)
