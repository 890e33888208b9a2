"""Leica LIF files."""

from typing import cast

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import require_extra
from wellscope.readers.images.planes import Address, Codec, ImageHeader, build_header
from wellscope.readers.locations import open_binary

with require_extra("formats"):
    import liffile


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe each series in `path`, and each tile of a mosaic, as one image. `page_axis` is unused."""
    headers = []
    with open_binary(path) as stream, liffile.LifFile(stream) as file:
        for series_index, series in enumerate(file.images):
            axis_sizes = {axis: size for axis, size in series.sizes.items() if axis != "M"}
            # liffile calls unnamed channels Ch0, Ch1 and so on, but users count from 1.
            names = tuple(str(name) for name in series.coords.get("C", ()) if not str(name).startswith("Ch"))
            for tile_index in range(series.sizes.get("M", 1)):
                prefix = (series_index, tile_index)
                headers.append(build_header(path, prefix, axis_sizes, series.dtype.name, series.coords, names))
    return headers


def read_plane(path: str, address: Address) -> Array:
    """Return the plane of `path` at `address`: the series, tile, time, channel and z indices."""
    series_index, *plane_indices = address
    with open_binary(path) as stream, liffile.LifFile(stream) as file:
        series = cast(liffile.LifImage, file.images[series_index])
        selection = {axis: index for axis, index in zip("MTCZ", plane_indices, strict=True) if axis in series.sizes}
        return np.asarray(series.frame(out=None, **selection))


CODEC = Codec(read_headers, read_plane)
