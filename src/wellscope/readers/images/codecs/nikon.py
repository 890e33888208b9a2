"""Nikon ND2 files."""

from collections import defaultdict

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import require_extra
from wellscope.readers.images.planes import Address, Codec, ImageHeader, PlaneIndex, validate_plane_size
from wellscope.readers.locations import open_binary

with require_extra("formats"):
    import nd2


def read_headers(path: str, page_axis: str) -> list[ImageHeader]:
    """Describe each stage position in `path` as one image. `page_axis` is unused."""
    with open_binary(path) as stream, nd2.ND2File(stream) as file:  # type: ignore[arg-type]
        shape = (file.sizes["Y"], file.sizes["X"])
        validate_plane_size(path, shape)
        channels = file.metadata.channels or []
        names = tuple(metadata.channel.name for metadata in channels)
        voxel_size = file.voxel_size()
        pixel_size = voxel_size.x if channels and channels[0].volume.axesCalibrated[0] else None
        z_step = voxel_size.z if "Z" in file.sizes else None
        addresses_by_position: dict[int, dict[PlaneIndex, Address]] = defaultdict(dict)
        for frame_index, indices in enumerate(file.loop_indices):
            addresses = addresses_by_position[indices.get("P", 0)]
            for channel in range(file.sizes.get("C", 1)):
                addresses[PlaneIndex(indices.get("T", 0), channel, indices.get("Z", 0))] = (frame_index, channel)
        return [
            ImageHeader(shape, file.dtype.name, addresses, names, pixel_size, z_step, is_color=file.is_rgb)
            for addresses in addresses_by_position.values()
        ]


def read_plane(path: str, address: Address) -> Array:
    """Return the plane of `path` at `address`: the frame and channel indices."""
    frame_index, channel_index = address
    with open_binary(path) as stream, nd2.ND2File(stream) as file:  # type: ignore[arg-type]
        frame = file.read_frame(frame_index)
        return np.array(frame[channel_index] if "C" in file.sizes else frame)


CODEC = Codec(read_headers, read_plane)
