"""Migrating a results directory from format 1 to format 2.

Objects, masks, previews and findings are the same in both. Every file that differs is readable in either form, and
the manifest is written last, so a migration that is interrupted leaves a whole directory.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from wellscope.core.diagnostics import Exclusion
from wellscope.core.features import build_feature_table
from wellscope.results import calibration, format1
from wellscope.results.directory import write_manifest
from wellscope.results.files import write_csv, write_parquet
from wellscope.results.manifest import RunManifest
from wellscope.results.tables import get_table_path
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.record import WorkflowRecord
from wellscope.workflow.settings import ImageSettings


def convert_manifest(content: Mapping[str, Any], directory: Path) -> RunManifest:
    """Return the manifest for the `content` of a format 1 `run.json`. The workflow comes from `directory`."""
    inputs = dict(content.get("inputs", {}))
    facts = content.get("facts", {})
    has_calibration = (directory / calibration.SCREEN_FILE).exists()
    return RunManifest.model_validate(
        {
            "program": content["program"],
            "format_version": 1,
            "libraries": content["libraries"],
            "complete": content.get("complete", False),
            "inputs": inputs | {"images_argument": inputs.get("given")},
            "settings": content.get("settings", {}),
            "workflow": _describe_workflow(directory) if has_calibration else None,
            "input_notes": content.get("opening_notes", []),
            "skipped_files": [Exclusion(*row) for row in content.get("skipped_files", [])],
            "classifier": facts.get("classifier"),
            "summary": facts,
            "notes": content.get("notes", []),
        }
    )


def convert_feature_table(table: pl.DataFrame, manifest: RunManifest) -> pl.DataFrame:
    """Return the `features` table with all its columns, whether or not `table` has format 1."""
    if "role" in table:
        return table
    channels = manifest.workflow.traits.channels if manifest.workflow else ()
    return build_feature_table(format1.convert_features(table, channels))


def migrate_directory(directory: Path, manifest: RunManifest) -> RunManifest:
    """Rewrite the format 1 files of `directory`, whose converted manifest is `manifest`, and return the new one."""
    if manifest.workflow:
        _migrate_calibrations(directory, manifest)
    if (features_path := get_table_path(directory, "features")).exists():
        features = convert_feature_table(pl.read_parquet(features_path, glob=False), manifest)
        write_csv(directory / "features.csv", features)
        write_parquet(features_path, features)
    return write_manifest(directory, manifest)


def _describe_workflow(directory: Path) -> WorkflowRecord:
    record = calibration.read_screen_calibration(directory).content.build_workflow().to_record()
    # Format 1 has the primary table only.
    object_sets = tuple(object_set.model_copy(update={"has_table": False}) for object_set in record.object_sets)
    return record.model_copy(update={"object_sets": object_sets})


def _migrate_calibrations(directory: Path, manifest: RunManifest) -> None:
    """The keys are computed anew, so that a later run keeps these calibrations."""
    screen = calibration.read_screen_calibration(directory)
    # A later run compares the settings as the user gave them, including those that the assay ignored.
    image_overrides = {key: value for key, value in manifest.settings.items() if key in ImageSettings.model_fields}
    preset = screen.content.model_copy(update={"settings": ImageSettings.model_validate(image_overrides)})
    if (directory / calibration.FEATURES_FILE).exists():
        calibration.write_measured_features(directory, calibration.read_measured_features(directory), workflow_key="")
    for path in (directory / "calibration" / "plates").glob("*.json"):
        plate = calibration.read_plate_calibration(path)
        cache_key = calibration.compute_plate_key(preset, _group_wells(plate.content.voxel_bounds))
        calibration.write_plate_calibration(path, replace(plate, cache_key=cache_key))
    calibration.write_screen_calibration(directory, replace(screen, cache_key=_compute_key(preset, manifest)))


def _compute_key(preset: Preset, manifest: RunManifest) -> str:
    input_overrides = manifest.settings.get("input", {})
    source = manifest.settings.get("calibration")
    return calibration.compute_screen_key(preset.settings, input_overrides, list(preset.intensity_ranges), source)


def _group_wells(bounds_by_well: Mapping[str, object]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for well, bounds in bounds_by_well.items():
        groups.setdefault(str(bounds), []).append(well)
    return list(groups.values())
