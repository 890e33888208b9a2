"""Converting the values that format 1 stored. Nothing here reads or writes a file."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from wellscope.core.features import FeatureSpec
from wellscope.readers.tables.feature_names import describe_imported_feature, parse_feature_name

_PRESET_KEYS = {
    "spans": "intensity_ranges",
    "nuclei": "nuclear_channel",
    "cytoplasm": "cytoplasm_channels",
    "membrane": "membrane_channel",
    "in_3d": "is_3d",
    "signal": "signal_channel",
    "usual": "reference_brightness",
    "outlining": "outline_channels",
}
_PLATE_KEYS = {"dark": "background_levels", "ceilings": "saturation_levels", "bounds": "voxel_bounds"}


def convert_preset(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a `Preset` for the `assay` entry `saved` of `screen.json`.

    Format 1 stored settings that some assays ignored. They are reset, so that the calibration measures as it did.
    """
    parameters = {_PRESET_KEYS.get(key, key): value for key, value in saved.items()}
    settings = dict(parameters["settings"])
    has_cells = "cytoplasm" in saved and saved["nuclei"] is not None
    if "cytoplasm" not in saved:
        settings["features"] = ["standard"]
    if not has_cells:
        settings["segmentation"] = settings["segmentation"] | {"masks": None}
    if not has_cells or "signal" in saved:
        settings["segmentation"] = settings["segmentation"] | {"cell_masks": None}
    if "model" in saved:
        model = saved["model"]
        parameters["is_3d"] = model["supervoxel"][0] * model["megavoxel"][0] > 1
    return parameters | {"settings": settings}


def convert_plate(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a `PlateCalibration` for the `plate` entry `saved` of a plate's file.

    >>> convert_plate({"dark": {"DNA": 100.0}, "notes": []})
    {'background_levels': {'DNA': 100.0}, 'notes': []}
    """
    return {_PLATE_KEYS.get(key, key): value for key, value in saved.items()}


def convert_features(table: pl.DataFrame, channels: Sequence[str]) -> list[FeatureSpec]:
    """Return full specifications for a `table` of names, families, units and meanings.

    `channels` are those that were measured; there are none for another program's table.
    """
    features = []
    for name, family, unit, description in table.rows():
        name_channels = channels or describe_imported_feature(name).channels
        features.append(parse_feature_name(name, family, unit, description, name_channels))
    return features
