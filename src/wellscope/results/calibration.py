"""The files under `calibration/`. Each says by its keys or columns which format it has."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from wellscope.core.features import FeatureSpec, build_feature_table, parse_feature_table
from wellscope.errors import ResultsError
from wellscope.results import format1
from wellscope.results.files import hash_values, write_bytes, write_parquet
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.presets import PRESETS
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.segmenters.primary import fingerprint_nucleus_model
from wellscope.workflow.settings import ImageSettings

SCREEN_FILE = "calibration/screen.json"
FEATURES_FILE = "calibration/features.parquet"
SampledField = tuple[tuple[str, ...], str]
"""A field's well, site and time, and the fingerprint of its files."""


@dataclass(frozen=True)
class SavedCalibration[Content]:
    """A calibration, with what it was fitted under and on."""

    cache_key: str
    content: Content
    sample: Sequence[SampledField]


def compute_screen_key(
    settings: ImageSettings, input_overrides: Mapping[str, Any], channels: Sequence[str], source: str | None
) -> str:
    """Return the cache key of a screen's calibration.

    It covers `settings` except `features`, the `input` settings that differ from their defaults, the screen's
    `channels`, the results directory `source` that the calibration is taken from, and the weights of the network that
    estimates sizes.
    """
    overrides = [settings.model_dump(mode="json", exclude_defaults=True, exclude={"features"}), input_overrides]
    return hash_values(json.dumps(overrides, sort_keys=True), list(channels), source, fingerprint_nucleus_model())


def compute_plate_key(preset: Preset, well_groups: Sequence[Sequence[str]]) -> str:
    """Return the cache key of a plate's calibration under `preset`, for the `well_groups` of `voxels.bounds_by`."""
    return hash_values(
        preset.model_dump_json(exclude={"settings": {"features"}}), sorted(sorted(wells) for wells in well_groups)
    )


def read_screen_calibration(directory: Path) -> SavedCalibration[Preset]:
    """Return the screen's calibration in the results `directory`. Raises `ResultsError` if it has none."""
    try:
        saved = json.loads((directory / SCREEN_FILE).read_bytes())
        parameters = saved["preset"] if "preset" in saved else format1.convert_preset(saved["assay"])
        preset = PRESETS[parameters["settings"]["assay"]].model_validate(parameters)
        return SavedCalibration(saved.get("cache_key", ""), preset, _parse_sample(saved))
    except (OSError, ValueError, KeyError) as error:
        raise ResultsError(
            f"{directory} holds no readable calibration. Give a directory made by wellscope run."
        ) from error


def write_screen_calibration(directory: Path, saved: SavedCalibration[Preset]) -> None:
    """Write `saved` into the results `directory`."""
    content = {"cache_key": saved.cache_key, "preset": saved.content.model_dump(mode="json"), "sample": saved.sample}
    write_bytes(directory / SCREEN_FILE, json.dumps(content))


def read_plate_calibration(path: Path) -> SavedCalibration[PlateCalibration]:
    """Return the plate's calibration in the file `path`."""
    saved = json.loads(path.read_bytes())
    parameters = saved["plate"] if "cache_key" in saved else format1.convert_plate(saved["plate"])
    return SavedCalibration(
        saved.get("cache_key", ""), PlateCalibration.model_validate(parameters), _parse_sample(saved)
    )


def write_plate_calibration(path: Path, saved: SavedCalibration[PlateCalibration]) -> None:
    """Write `saved` to the file `path`."""
    content = {"cache_key": saved.cache_key, "plate": saved.content.model_dump(mode="json"), "sample": saved.sample}
    write_bytes(path, json.dumps(content))


def read_measured_features(directory: Path) -> dict[str, list[FeatureSpec]]:
    """Return the features of each table of objects in the results `directory`. The primary table comes first."""
    table = pl.read_parquet(directory / FEATURES_FILE, glob=False)
    if "table" not in table:
        workflow = read_screen_calibration(directory).content.build_workflow()
        return {workflow.primary_set: format1.convert_features(table, workflow.traits.channels)}
    return {
        part["table"][0]: parse_feature_table(part.drop("table", "workflow_key"))
        for part in table.partition_by("table", maintain_order=True)
    }


def read_workflow_key(directory: Path) -> str | None:
    """Return the key of the workflow whose features the results `directory` lists, or None if it lists none."""
    path = directory / FEATURES_FILE
    if not path.exists() or "workflow_key" not in pl.read_parquet_schema(path):
        return None
    return str(pl.read_parquet(path, columns=["workflow_key"], n_rows=1, glob=False).item())


def write_measured_features(directory: Path, features: Mapping[str, Sequence[FeatureSpec]], workflow_key: str) -> None:
    """Write `features`, by table, as those of the workflow with `workflow_key` into the results `directory`."""
    parts = [
        build_feature_table(table_features).with_columns(table=pl.lit(name), workflow_key=pl.lit(workflow_key))
        for name, table_features in features.items()
    ]
    write_parquet(directory / FEATURES_FILE, pl.concat(parts))


def _parse_sample(saved: Mapping[str, Any]) -> list[SampledField]:
    return [(tuple(key), fingerprint) for key, fingerprint in saved["sample"]]
