"""Simulated inputs of the speed benchmarks. Repeated files are hard links, to save time and disk space."""

import cv2
import numpy as np
import polars as pl
import tifffile

import wellscope as ws
from wellscope.plates.wells import format_well_name

SEED = 41
_WELL_NAMES = [format_well_name(row, column) for row, column in np.ndindex(16, 24)]
_DISTINCT_FIELD_COUNT = 16
_DISTINCT_PLANE_COUNT = 9
_AREA_PER_CELL_PX = 2000
_MAX_LINK_COUNT = 50_000
"""Below the limit of ext4, which is 65,000 for one file."""
_FIELD_DENSITIES = {"sparse": {"count": 200, "diameter": 34}, "dense": {"count": 2000, "diameter": 13}}
_CONSTANT_INDEX_TAGS = "<State>Ok</State><PositionZ>1E-05</PositionZ><AbsTime>2020-01-01T10:00:00.000+01:00</AbsTime>"


def build_compartments(nucleus_labels, cell_labels):
    """Return the label images of the nuclei, the cells and the cytoplasm, by name."""
    return {"Nuclei": nucleus_labels, "Cells": cell_labels, "Cytoplasm": np.where(nucleus_labels > 0, 0, cell_labels)}


def simulate_painted_field(density):
    """Return three channels of 1080² pixels and their label images. `density` is "sparse" or "dense"."""
    field = ws.simulate.cell_field(SEED, size=1080, **_FIELD_DENSITIES[density])
    dna, gfp = field.images.values()
    mixture = np.random.default_rng(0).poisson(0.6 * gfp + 0.2 * dna).astype(np.uint16)
    channels = {"DNA": dna, "RNA": gfp, "AGP": mixture}
    images = {name: image * np.uint16(12) for name, image in channels.items()}
    return images, build_compartments(field.masks["Nuclei"], field.masks["Cells"])


def _write_compressed_field(directory, index, size):
    translocation = index / (_DISTINCT_FIELD_COUNT - 1)
    field = ws.simulate.cell_field(index, size=size, count=size**2 // _AREA_PER_CELL_PX, translocation=translocation)
    for channel, image in field.images.items():
        pixels = (image // 8).clip(0, 255).astype(np.uint8)
        tifffile.imwrite(directory / f"{_WELL_NAMES[index]}_{channel}.tif", pixels, compression="zlib")


def write_plates(directory, plate_count, well_count=384, size=256):
    """Write plates of compressed 8-bit fields into `directory`, and return the path of their plate map."""
    for plate_index, well_index in np.ndindex(plate_count, well_count):
        plate_directory = directory / f"plate{plate_index + 1}"
        plate_directory.mkdir(parents=True, exist_ok=True)
        if plate_index == 0 and well_index < _DISTINCT_FIELD_COUNT:
            _write_compressed_field(plate_directory, well_index, size)
            continue
        source_well = _WELL_NAMES[well_index % _DISTINCT_FIELD_COUNT]
        for channel in ("DNA", "GFP"):
            path = plate_directory / f"{_WELL_NAMES[well_index]}_{channel}.tif"
            path.hardlink_to(directory / f"plate1/{source_well}_{channel}.tif")
    treatments = ["DMSO" if index % _DISTINCT_FIELD_COUNT < 2 else f"drug{index // 4}" for index in range(well_count)]
    platemap_path = directory / "map.csv"
    pl.DataFrame({"well": _WELL_NAMES[:well_count], "treatment": treatments}).write_csv(platemap_path)
    return platemap_path


def write_stacks(directory, well_count, channel_count=3, plane_count=9):
    """Write one stack of 2160² pixels for each well, with a file for each plane. All wells are identical."""
    stack = ws.simulate.neuron_stack(SEED, size=720).stack
    stack = np.resize(stack, (channel_count, _DISTINCT_PLANE_COUNT, 720, 720))
    rng = np.random.default_rng(SEED)
    directory.mkdir()
    for channel, z, well_index in np.ndindex(channel_count, plane_count, well_count):
        path = directory / f"{_WELL_NAMES[well_index]}_z{z + 1}_ch{channel + 1}.tif"
        if well_index == 0 and z < _DISTINCT_PLANE_COUNT:
            tifffile.imwrite(path, rng.poisson(cv2.resize(stack[channel, z], (2160, 2160))).astype(np.uint16))
        else:
            path.hardlink_to(directory / f"A01_z{z % _DISTINCT_PLANE_COUNT + 1}_ch{channel + 1}.tif")


def write_harmony_images(directory, site_count=9):
    """Write 384 wells × `site_count` × 15 planes × 4 channels, and return each file's element for `Index.xml`."""
    image = ws.simulate.cell_field(SEED, size=256).images["DNA"]
    directory.mkdir()
    elements = []
    for index, (row, column, site, z, channel) in enumerate(np.ndindex(16, 24, site_count, 15, 4)):
        path = directory / f"r{row + 1:02d}c{column + 1:02d}f{site + 1:02d}p{z + 1:02d}-ch{channel + 1}sk1fk1fl1.tiff"
        if index % _MAX_LINK_COUNT == 0:
            tifffile.imwrite(path, image)
            source_path = path
        else:
            path.hardlink_to(source_path)
        values = {
            "URL": path.name,
            "Row": row + 1,
            "Col": column + 1,
            "FieldID": site + 1,
            "PlaneID": z + 1,
            "TimepointID": 0,
            "ChannelID": channel + 1,
        }
        tags = "".join(f"<{name}>{value}</{name}>" for name, value in values.items())
        elements.append(f"<Image>{tags}{_CONSTANT_INDEX_TAGS}</Image>")
    return elements


def simulate_table(plate_count, rows_per_well, feature_count):
    """Return a table of normal float32 features for `plate_count` plates of 384 wells."""
    rows_per_plate = len(_WELL_NAMES) * rows_per_well
    row_count = plate_count * rows_per_plate
    plate_indices = np.arange(row_count) // rows_per_plate
    well_indices = np.arange(row_count) % rows_per_plate // rows_per_well
    treatments = ["DMSO" if index % 11 == 0 else f"drug{index % 80}" for index in range(len(_WELL_NAMES))]
    columns = {
        "Metadata_Plate": pl.Series([f"plate{index}" for index in range(plate_count)])[plate_indices],
        "Metadata_Well": pl.Series(_WELL_NAMES)[well_indices],
        "Metadata_treatment": pl.Series(treatments)[well_indices],
    }
    rng = np.random.default_rng(SEED)
    features = {f"Cells_Texture_F{index}": rng.standard_normal(row_count, np.float32) for index in range(feature_count)}
    return pl.DataFrame(columns | features)
