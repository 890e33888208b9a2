"""TIFF files: single planes, pages without axis names, ImageJ hyperstacks and OME-TIFF.

An address is the series, page and sample indices, or empty for a file that holds one plane.
"""

import logging
from itertools import product

import numpy as np
import tifffile

from wellscope.core.arrays import Array
from wellscope.errors import FieldError
from wellscope.readers.images.codecs.tiff_metadata import read_series_metadata
from wellscope.readers.images.planes import Address, Codec, ImageHeader, PlaneIndex, validate_plane_size
from wellscope.readers.locations import open_binary

# tifffile logs each defect of a file to stderr. The exclusion log reports it once, with the field.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

SINGLE_PLANE: Address = ()
_ALL_SAMPLES = -1
_AXIS_LETTERS = {"planes": "Z", "channels": "C", "times": "T"}


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe each image in `path`. `page_axis` (`planes`, `channels` or `times`) is the meaning of unnamed pages."""
    with open_binary(path) as stream, tifffile.TiffFile(stream) as file:
        if not file.series:
            raise FieldError(f"{path} holds no image. Copy or export it again.")
        if _is_appended_stack(file):
            return [_describe_appended_stack(file, _AXIS_LETTERS[page_axis])]
        # Outside OME-TIFF, further series are thumbnails and slide labels.
        series_count = len(file.series) if file.is_ome else 1
        return [_describe_series(file, index, _AXIS_LETTERS[page_axis]) for index in range(series_count)]


def read_plane(path: str, address: Address) -> Array:
    """Return the plane of `path` at `address`. With `SINGLE_PLANE`, a file of several planes raises `FieldError`."""
    with open_binary(path) as stream, tifffile.TiffFile(stream) as file:
        first_page = file.pages.first
        validate_plane_size(path, (first_page.imagelength, first_page.imagewidth))
        if address == SINGLE_PLANE:
            if file.pages.is_multipage and len(read_headers(path, "planes")[0].addresses) > 1:
                raise FieldError(f"{path} holds several planes, where the other files hold one. Export it as they are.")
            return first_page.asarray(maxworkers=1)
        series_index, page_index, sample_index = address
        series = file.series[series_index]
        if series.dataoffset is not None:
            # The pixels are contiguous. ImageJ's files over 4 GB have an IFD for the first page only.
            page = series.keyframe
            file.filehandle.seek(series.dataoffset + page_index * page.nbytes)
            pixels = file.filehandle.read_array(file.byteorder + series.dtype.char, page.size).reshape(page.shape)
        else:
            pixels = file.asarray(key=page_index, series=series_index, maxworkers=1)
        return np.asarray(pixels if sample_index == _ALL_SAMPLES else pixels[sample_index])


def _is_appended_stack(file: tifffile.TiffFile) -> bool:
    """Return whether each plane is a separate series, as when a stack is written one plane at a time."""
    if file.is_ome or len(file.series) == 1:
        return False
    first_page = file.pages.first
    return {series.shape for series in file.series} == {first_page.shape} and first_page.ndim == 2


def _describe_appended_stack(file: tifffile.TiffFile, page_axis: str) -> ImageHeader:
    addresses: dict[PlaneIndex, Address] = {
        _build_plane_index({page_axis: index}): (index, 0, _ALL_SAMPLES) for index in range(len(file.series))
    }
    height, width = file.series[0].shape
    return ImageHeader((height, width), file.series[0].dtype.name, addresses, has_unnamed_axes=True)


def _describe_series(file: tifffile.TiffFile, series_index: int, page_axis: str) -> ImageHeader:
    series = file.series[series_index]
    page = series.keyframe
    path = file.filehandle.path
    shape = (page.imagelength, page.imagewidth)
    validate_plane_size(path, shape)
    outer_dimensions = [dimension for dimension in range(series.axes.index("Y")) if series.shape[dimension] > 1]
    outer_axes = [series.axes[dimension] for dimension in outer_dimensions]
    outer_sizes = [series.shape[dimension] for dimension in outer_dimensions]
    axes = _infer_axes(file, outer_axes, outer_sizes, page_axis)
    if axes is None:
        raise FieldError(f"{path} has axes {series.axes} {series.shape}. Save it as OME-TIFF with axes from TCZYX.")
    # Interleaved samples are colors. tifffile writes an array of 3 or 4 planes as planar samples.
    is_color = series.axes.endswith("S")
    planes_per_page = 1 if is_color else page.samplesperpixel
    addresses: dict[PlaneIndex, Address] = {}
    for flat_index, indices in enumerate(product(*map(range, outer_sizes))):
        page_index, sample_index = divmod(flat_index, planes_per_page)
        address = (series_index, page_index, sample_index if planes_per_page > 1 else _ALL_SAMPLES)
        plane_index = _build_plane_index(dict(zip(axes, indices, strict=True)))
        addresses[plane_index] = address if axes or series_index else SINGLE_PLANE
    metadata = read_series_metadata(file, series_index)
    return ImageHeader(
        shape,
        series.dtype.name,
        addresses,
        metadata.channel_names,
        metadata.pixel_size,
        metadata.z_step,
        is_color=is_color,
        has_unnamed_axes=any(axis not in "TCZ" for axis in outer_axes),
    )


def _infer_axes(file: tifffile.TiffFile, axes: list[str], sizes: list[int], page_axis: str) -> list[str] | None:
    """Return `axes` with each unnamed axis replaced by T, C or Z, or None if there are too many axes."""
    unnamed_axes = [axis for axis in axes if axis not in "TCZ"]
    if not unnamed_axes:
        return axes
    if len(axes) > 3:
        return None
    if len(unnamed_axes) > 1:
        # Plain arrays are (T, C, Z, Y, X), unless the shorter axis, which is the channels, comes last.
        order = "TCZ" if sizes[-2] <= sizes[-1] else "TZC"
        return list(order[-len(axes) :])
    is_planar_rgb = unnamed_axes == ["S"] and not file.is_shaped
    preferred_axis = "C" if is_planar_rgb else page_axis
    replacement = next(axis for axis in (preferred_axis, "C", "Z", "T") if axis not in axes)
    return [replacement if axis in unnamed_axes else axis for axis in axes]


def _build_plane_index(indices: dict[str, int]) -> PlaneIndex:
    return PlaneIndex(indices.get("T", 0), indices.get("C", 0), indices.get("Z", 0))


CODEC = Codec(read_headers, read_plane)
