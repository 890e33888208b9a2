"""Export of images with their labels as OME-Zarr 0.5: a plate, or separate images where there are no wells."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import zarr

from wellscope.core.arrays import Array
from wellscope.errors import ResultsError
from wellscope.plates.fields import KEY_COLUMNS, Field
from wellscope.plates.wells import format_row_name, infer_plate_format, parse_well_position
from wellscope.results.files import build_file_name
from wellscope.results.reader import Results
from wellscope.results.serialization import FAILED
from wellscope.results.store import PlateStore

_MIN_LEVEL_SIZE_PX = 512
"""The lower bound on the longer side of a downsampled pyramid level."""
_MAX_CHUNK_SIZE_PX = 2048
_DISPLAY_PERCENTILES = (0.5, 99.9)
_WHITE = (255, 255, 255)

type _PlateFields = dict[str, dict[str, list[Field]]]
"""The time series of each site of each well."""
type _PlaneReader = Callable[[int, int, int], Array]
"""Returns the plane at a time index, a channel index and a z index."""


def write_plates(results: Results, output_directory: Path) -> Iterator[Path]:
    """Write the measured fields of `results` into `output_directory`, and yield each `.ome.zarr` path.

    Raises `ResultsError` if none of the original images can be found.
    """
    measured_keys = set(results.fields.filter(pl.col("Metadata_Status") != FAILED).select(KEY_COLUMNS).rows())
    plates: dict[str, _PlateFields] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for field in results.screen().fields:
        if field.key in measured_keys:
            plates[field.key.plate][field.key.well][field.key.site].append(field)
    if not plates:
        raise ResultsError(
            f"The images of {results.path} are no longer in {results.manifest.inputs.images}. Restore them there."
        )
    for plate, wells in plates.items():
        if plate_shape := infer_plate_format(wells):
            yield _write_plate(results, plate, wells, plate_shape, output_directory)
            continue
        for well, sites in wells.items():
            for site, time_series in sites.items():
                path = output_directory / f"{build_file_name(f'{well} {site} {plate}')}.ome.zarr"
                _write_image(zarr.open_group(path, mode="w"), time_series, results)
                yield path


def _build_attributes(**metadata: Any) -> dict[str, Any]:
    return {"ome": {"version": "0.5", **metadata}}


def _write_plate(
    results: Results, plate: str, wells: _PlateFields, plate_shape: tuple[int, int], output_directory: Path
) -> Path:
    path = output_directory / f"{build_file_name(plate)}.ome.zarr"
    plate_group = zarr.open_group(path, mode="w")
    well_entries = []
    for well, sites in wells.items():
        row, column = parse_well_position(well) or (0, 0)
        well_path = f"{format_row_name(row)}/{column + 1:02d}"
        well_entries.append({"path": well_path, "rowIndex": row, "columnIndex": column})
        image_entries = [{"path": str(index)} for index in range(len(sites))]
        well_group = plate_group.create_group(well_path, attributes=_build_attributes(well={"images": image_entries}))
        for index, time_series in enumerate(sites.values()):
            _write_image(well_group.create_group(str(index)), time_series, results)
    row_count, column_count = plate_shape
    metadata = {
        "name": plate,
        "rows": [{"name": format_row_name(row)} for row in range(row_count)],
        "columns": [{"name": f"{column + 1:02d}"} for column in range(column_count)],
        "wells": well_entries,
        "field_count": max(map(len, wells.values())),
    }
    plate_group.attrs.update(_build_attributes(plate=metadata))
    return path


def _write_image(group: zarr.Group, time_series: list[Field], results: Results) -> None:
    reference = time_series[0]
    store = PlateStore(results.path, reference.key.plate)
    label_series = [store.read_label_images(field.key) for field in time_series]

    def read_plane(time_index: int, channel_index: int, z: int) -> Array:
        # One array holds all channels, so a channel with fewer planes is resampled to the stack's depth.
        channel = time_series[time_index].channels[channel_index]
        return channel[z * channel.depth // reference.depth]

    shape = (len(time_series), len(reference.channels), reference.depth, *reference.shape)
    dtype = np.result_type(*(channel.dtype for channel in reference.channels))
    multiscale = _write_pyramid(group, reference, shape, dtype, read_plane)
    displays = _build_channel_displays(reference, results.workflow.channel_colors)
    group.attrs.update(_build_attributes(multiscales=[multiscale], omero={"channels": displays}))
    _write_labels(group, reference, label_series)


def _build_channel_displays(field: Field, colors: Mapping[str, Sequence[int]]) -> list[dict[str, Any]]:
    displays = []
    for channel in field.channels:
        low, high = np.percentile(channel[channel.depth // 2], _DISPLAY_PERCENTILES).tolist()
        high = max(high, low + 1)
        color = "{:02X}{:02X}{:02X}".format(*colors.get(channel.name, _WHITE))
        window = {"min": min(0.0, low), "max": high, "start": low, "end": high}
        displays.append({"label": channel.name, "color": color, "active": True, "window": window})
    return displays


def _write_labels(image_group: zarr.Group, field: Field, label_series: Sequence[Mapping[str, Array]]) -> None:
    """Write `label_series`, the label images by object set for each time point, under `labels/`."""
    labels_group = image_group.create_group("labels", attributes=_build_attributes(labels=list(label_series[0])))
    for name, label_image in label_series[0].items():
        stacks = [label_images[name].reshape(-1, *label_image.shape[-2:]) for label_images in label_series]
        group = labels_group.create_group(name)
        shape = (len(stacks), 1, *stacks[0].shape)
        multiscale = _write_pyramid(group, field, shape, np.dtype("uint32"), partial(_get_label_plane, stacks))
        source = {"image-label": {"source": {"image": "../../"}}}
        group.attrs.update(_build_attributes(multiscales=[multiscale], **source))


def _get_label_plane(stacks: list[Array], time_index: int, channel_index: int, z: int) -> Array:
    return np.asarray(stacks[time_index][z])


def _write_pyramid(
    group: zarr.Group, field: Field, shape: Sequence[int], dtype: np.dtype[Any], read_plane: _PlaneReader
) -> dict[str, Any]:
    """Write an array of `shape` (T, C, Z, Y, X) and its subsampled levels. Return their `multiscales` entry."""
    level_count = 1 + max(0, int(np.log2(max(field.shape) / _MIN_LEVEL_SIZE_PX)))
    strides = [2**level for level in range(level_count)]
    arrays = []
    for level, stride in enumerate(strides):
        plane_shape = [ceil(size / stride) for size in shape[3:]]
        chunks = (1, 1, 1, *(min(size, _MAX_CHUNK_SIZE_PX) for size in plane_shape))
        level_shape = (*shape[:3], *plane_shape)
        arrays.append(
            group.create_array(str(level), shape=level_shape, chunks=chunks, dtype=dtype, dimension_names=list("tczyx"))
        )
    for plane_index in product(*map(range, shape[:3])):
        plane = read_plane(*plane_index)
        for array, stride in zip(arrays, strides, strict=True):
            array[plane_index] = plane[::stride, ::stride]

    # Projected labels and category maps have fewer voxels than the image, over the same extent.
    extent = np.multiply(field.spacing, (field.depth, *field.shape))
    z_spacing, y_spacing, x_spacing = (extent / shape[2:]).tolist()
    scales = [[1.0, 1.0, z_spacing, y_spacing * stride, x_spacing * stride] for stride in strides]
    unit = {"unit": "micrometer"} if field.pixel_size else {}
    return {
        "axes": [
            {"name": "t", "type": "time"},
            {"name": "c", "type": "channel"},
            *({"name": name, "type": "space"} | unit for name in "zyx"),
        ],
        "datasets": [
            {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
            for level, scale in enumerate(scales)
        ],
    }
