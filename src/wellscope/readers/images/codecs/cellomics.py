"""Cellomics images: DIB files, and C01 files, which hold a DIB compressed with zlib."""

import struct
import zlib

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import FieldError
from wellscope.readers.images.planes import (
    MICROMETERS_PER_METER,
    Address,
    Codec,
    ImageHeader,
    PlaneIndex,
    validate_plane_size,
)
from wellscope.readers.locations import read_bytes

_DIB_HEADER = struct.Struct("<4xiihhi4xi24x")
_C01_PREFIX_BYTES = 4


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe the only plane in `path`, which is decoded to do so. `page_axis` is unused."""
    pixels, pixel_size = _decode_file(path)
    height, width = pixels.shape
    return [ImageHeader((height, width), pixels.dtype.name, {PlaneIndex(): ()}, pixel_size=pixel_size)]


def read_plane(path: str, address: Address) -> Array:
    """Return the only plane in `path`, as (Y, X). `address` is unused."""
    pixels, _ = _decode_file(path)
    return pixels


def _decode_file(path: str) -> tuple[Array, float | None]:
    """Return the pixels, and the pixel size in µm if the header has one."""
    data = read_bytes(path)
    is_compressed = path.lower().endswith(".c01")
    decompressor = zlib.decompressobj()
    if is_compressed:
        header = decompressor.decompress(data[_C01_PREFIX_BYTES:], _DIB_HEADER.size)
    else:
        header = data[: _DIB_HEADER.size]
    width, height, _, bit_depth, compression, pixels_per_meter = _DIB_HEADER.unpack(header)
    if bit_depth not in (8, 16) or compression or min(width, height) < 1:
        raise FieldError(f"{path} is not a plain 8- or 16-bit Cellomics image. Export it as TIFF.")
    validate_plane_size(path, (height, width))
    dtype = np.dtype(f"<u{bit_depth // 8}")
    if is_compressed:
        # The output is limited to the size that the header declares.
        body = decompressor.decompress(decompressor.unconsumed_tail, width * height * dtype.itemsize)
    else:
        body = data[_DIB_HEADER.size :]
    pixels = np.frombuffer(body, dtype, width * height).reshape(height, width)
    pixel_size = MICROMETERS_PER_METER / pixels_per_meter if pixels_per_meter > 0 else None
    return pixels.copy(), pixel_size


CODEC = Codec(read_headers, read_plane)
