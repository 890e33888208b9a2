"""Object features, against CellProfiler's values on its own label images."""

from collections import defaultdict

import cv2
import numpy as np
import polars as pl

import wellscope as ws
from benchmarks.datasets import read_csv
from benchmarks.metrics import Metric

_OBJECT_SETS = ("Nuclei", "Cells", "Cytoplasm")
_CHANNELS = ("DNA", "RNA", "AGP")
_EXACT_FAMILIES = ("AreaShape", "Intensity", "Texture", "Correlation", "Manders")
"""The families in which every column must match."""


def _read_images(directory, names):
    return {name: cv2.imread(directory / f"{name}.tif", cv2.IMREAD_UNCHANGED) for name in names}


def _convert_to_camera_counts(column):
    """Return the values of a CellProfiler column. Its intensities are fractions of the uint16 range."""
    values = column.cast(pl.Float64).to_numpy()
    if column.name.startswith("Intensity_") and "MassDisplacement" not in column.name:
        return values * np.iinfo(np.uint16).max
    return values


def _parse_family(column_name):
    category, measure = column_name.split("_")[:2]
    return measure if category == "Correlation" or measure == "Zernike" else category


def check_cellprofiler_features(data_directory, temporary_directory):
    """Yield, for each feature family, the fraction of objects within 0.1% of CellProfiler's value."""
    directory = data_directory / "cellprofiler-reference"
    label_images = _read_images(directory / "labels", _OBJECT_SETS)
    actual = ws.measure.objects(label_images, _read_images(directory / "images", _CHANNELS), features="full")
    fractions_by_family = defaultdict(list)
    for object_set in _OBJECT_SETS:
        for column in read_csv(directory / "measurements" / f"{object_set}.csv.gz"):
            feature_name = f"{object_set}_{column.name}"
            if feature_name not in actual:
                continue
            expected = _convert_to_camera_counts(column)
            is_close = np.isclose(actual[feature_name].to_numpy(), expected, rtol=1e-3, atol=1e-6, equal_nan=True)
            fractions_by_family[_parse_family(column.name)].append(is_close.mean())
    for family, fractions in fractions_by_family.items():
        prefix = f"Cells within 0.1% of CellProfiler: {family}"
        if family in _EXACT_FAMILIES:
            yield Metric(f"{prefix}, worst of {len(fractions)} columns", min(fractions), min_value=0.99)
        else:
            yield Metric(f"{prefix}, over {len(fractions)} columns", np.mean(fractions))
