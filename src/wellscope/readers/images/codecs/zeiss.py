"""Zeiss CZI files."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import require_extra
from wellscope.readers.images.planes import Address, Codec, ImageHeader, build_header
from wellscope.readers.locations import open_binary

with require_extra("formats"):
    import czifile


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe each scene in `path` as one image. `page_axis` is unused."""
    with open_binary(path) as stream, czifile.CziFile(stream) as file:
        return [
            build_header(path, (scene_index,), scene.sizes, scene.dtype.name, scene.coords, tuple(scene.channels))
            for scene_index, scene in file.scenes.items()
        ]


def read_plane(path: str, address: Address) -> Array:
    """Return the plane of `path` at `address`: the scene, time, channel and z indices."""
    scene_index, *plane_indices = address
    with open_binary(path) as stream, czifile.CziFile(stream) as file:
        scene = file.scenes[scene_index]
        offsets = dict(zip(scene.dims, scene.start, strict=True))
        selection = {
            axis: offsets[axis] + index for axis, index in zip("TCZ", plane_indices, strict=True) if axis in offsets
        }
        return np.asarray(scene(**selection).asarray(maxworkers=1))  # type: ignore[arg-type]


CODEC = Codec(read_headers, read_plane)
