"""Fields whose nuclei, cells and substructures are disks or balls at known positions."""

from dataclasses import dataclass

import numpy as np
from helpers import write_file

import wellscope as ws

NUCLEUS_RADIUS = 13
CELL_RADIUS = 27
GRANULE_RADIUS = 3
BACKGROUND_LEVEL = 200
CELL_CENTERS = ((40, 40), (40, 110), (110, 40), (110, 110))
GRANULE_OFFSETS = ((-20, 0), (0, 20), (20, 0), (0, -20))
GRANULE_COUNTS = (0, 1, 2, 4)
"""In the cytoplasm of each cell. Every nucleus also has one nucleolus."""
MINIMAL_SETTINGS = {"features": "shape", "segmentation.diameter": 2 * NUCLEUS_RADIUS, "analyses": []}


@dataclass
class DiskField:
    images: dict
    labels: dict


def build_disk_field(seed=0, depth=1, gain=1.0):
    """Return channels DNA, Body, Marker (granules) and RNA (nucleoli), as (Z, Y, X). Voxels are cubes."""
    z, y, x = np.ogrid[:depth, :150, :150]

    def draw_balls(centers, radius):
        label_image = np.zeros((depth, 150, 150), np.int32)
        for label, (center_y, center_x) in enumerate(centers, start=1):
            label_image[(z - depth // 2) ** 2 + (y - center_y) ** 2 + (x - center_x) ** 2 <= radius**2] = label
        return label_image

    granule_centers = [
        np.add(center, offset)
        for center, count in zip(CELL_CENTERS, GRANULE_COUNTS, strict=True)
        for offset in GRANULE_OFFSETS[:count]
    ]
    labels = {
        "Nuclei": draw_balls(CELL_CENTERS, NUCLEUS_RADIUS),
        "Cells": draw_balls(CELL_CENTERS, CELL_RADIUS),
        "Granules": draw_balls(granule_centers, GRANULE_RADIUS),
        "Nucleoli": draw_balls(CELL_CENTERS, GRANULE_RADIUS + 1),
    }
    signals = {
        "DNA": 2000 * (labels["Nuclei"] > 0),
        "Body": 800 * (labels["Cells"] > 0),
        "Marker": 300 * (labels["Cells"] > 0) + 1500 * (labels["Granules"] > 0),
        "RNA": 500 * (labels["Nuclei"] > 0) + 700 * (labels["Nucleoli"] > 0),
    }
    rng = np.random.default_rng(seed)
    images = {name: rng.poisson(BACKGROUND_LEVEL + gain * signal).astype(np.uint16) for name, signal in signals.items()}
    return DiskField(images, labels)


def write_disk_field(directory, name="B02", **options):
    """Write `images/NAME.ome.tif`, and each true label image as `SET/NAME.tif`."""
    field = build_disk_field(**options)
    metadata = {"axes": "CZYX", "Channel": {"Name": list(field.images)}}
    write_file(directory / "images" / f"{name}.ome.tif", np.stack(list(field.images.values())), metadata=metadata)
    for object_set, label_image in field.labels.items():
        write_file(directory / object_set / f"{name}.tif", label_image.squeeze())
    return field


def run_disks(directory, objects=None, out="results", **options):
    settings = [MINIMAL_SETTINGS, {"objects": objects or {}}, options.pop("settings", None)]
    return ws.run(directory / "images", out=directory / out, settings=settings, **options)


def sort_by_position(cells):
    """Return `cells` in the order of `CELL_CENTERS`."""
    return cells.sort(cells["Metadata_Nuclei_CenterY"].round(), cells["Metadata_Nuclei_CenterX"].round())


def compute_iou(actual, expected):
    actual, expected = actual.squeeze() > 0, expected.squeeze() > 0
    return (actual & expected).sum() / (actual | expected).sum()
