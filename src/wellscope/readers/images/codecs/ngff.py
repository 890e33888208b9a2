"""OME-Zarr images, versions 0.4 and 0.5, at full resolution."""

from typing import Any

import numpy as np
import zarr

from wellscope.core.arrays import Array
from wellscope.readers.images.planes import Address, Codec, ImageHeader, build_header

_METERS_PER_UNIT = {"nanometer": 1e-9, "micrometer": 1e-6, "millimeter": 1e-3, "centimeter": 1e-2, "meter": 1.0}
_AXIS_BY_TYPE = {"time": "T", "channel": "C"}


def read_attributes(path: str) -> dict[str, Any]:
    """Return the OME metadata of the Zarr group at `path`. Version 0.5 nests it under the key `ome`."""
    attributes: dict[str, Any] = dict(zarr.open_group(path.removesuffix("/."), mode="r").attrs)
    return dict(attributes.get("ome", attributes))


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe the first multiscale image in the group at `path`. `page_axis` is unused."""
    attributes = read_attributes(path)
    multiscale = attributes["multiscales"][0]
    axes = _get_axes(multiscale)
    array = _open_array(path, multiscale)
    transforms = [
        *multiscale["datasets"][0]["coordinateTransformations"],
        *multiscale.get("coordinateTransformations", []),
    ]
    scales = np.prod([transform["scale"] for transform in transforms if transform["type"] == "scale"], axis=0)
    axis_coordinates = {
        axis: np.array([0, scale * _METERS_PER_UNIT[metadata["unit"]]])
        for axis, metadata, scale in zip(axes, multiscale["axes"], scales, strict=True)
        if metadata.get("unit") in _METERS_PER_UNIT
    }
    names = tuple(channel.get("label", "") for channel in attributes.get("omero", {}).get("channels", []))
    axis_sizes = dict(zip(axes, array.shape, strict=True))
    return [build_header(path, (), axis_sizes, array.dtype.name, axis_coordinates, names)]


def read_plane(path: str, address: Address) -> Array:
    """Return the (Y, X) plane of `path` at `address`, the time, channel and z indices, in native byte order."""
    multiscale = read_attributes(path)["multiscales"][0]
    axes = _get_axes(multiscale)
    indices = dict(zip("TCZ", address, strict=True))
    selection = tuple(indices.get(axis, slice(None)) for axis in axes)
    pixels = np.asarray(_open_array(path, multiscale)[selection])
    if axes.index("X") < axes.index("Y"):
        pixels = pixels.T
    return np.ascontiguousarray(pixels, pixels.dtype.name)


def _get_axes(multiscale: dict[str, Any]) -> list[str]:
    return [_AXIS_BY_TYPE.get(axis.get("type"), axis["name"].upper()) for axis in multiscale["axes"]]


def _open_array(path: str, multiscale: dict[str, Any]) -> Any:
    return zarr.open_array(f"{path.removesuffix('/.')}/{multiscale['datasets'][0]['path']}", mode="r")


CODEC = Codec(read_headers, read_plane)
