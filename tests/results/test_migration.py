"""Migrating format 1 results, and measuring with their calibrations."""

import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from format1_inputs import SETTINGS, WELLS, write_inputs
from format1_results import (
    ARCHIVE_NAMES,
    ASSAYS,
    assert_columns_close,
    edit_json,
    extract_results,
    read_files,
    read_stored_objects,
    read_stored_tables,
)
from helpers import join_note_texts
from polars.testing import assert_frame_equal

import wellscope as ws
from wellscope.errors import ResultsError
from wellscope.pipeline.sampling import fingerprint_field
from wellscope.results.calibration import read_measured_features
from wellscope.results.directory import lock_output_directory

SCREEN_MARKER = "A note in the screen's format 1 calibration."
PLATE_MARKER = "A note in the plate's format 1 calibration."


def migrate(directory):
    with lock_output_directory(directory) as manifest:
        assert manifest.format_version == 2


def run_assay(assay, root, output_directory, **options):
    """Run the inputs in `root` with the settings that the archive of `assay` was written with."""
    settings = {"assay": assay, "features": "basic"} | SETTINGS.get(assay, {})
    return ws.run(root / "images", root / "platemap.csv", output_directory, settings=settings, **options)


def fail_file_replacement(monkeypatch, failing_index):
    """Make the call of `Path.replace` with index `failing_index` raise `OSError`. It ends every atomic write."""
    call_indices = count()
    replace_file = Path.replace

    def replace_or_fail(path, target):
        if next(call_indices) == failing_index:
            raise OSError("No space left on device")
        return replace_file(path, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
@pytest.mark.parametrize("is_copied", [False, True], ids=["same_directory", "copy"])
def test_reanalysis_gives_format_2_and_stored_tables(name, is_copied, tmp_path):
    directory = extract_results(name, tmp_path)
    files = read_files(directory)
    expected_tables = read_stored_tables(directory)
    stored = ws.open_results(directory)
    stored_features = stored.features
    expected_objects = None if name == "table" else stored.objects

    results = ws.analyze(directory, out=tmp_path / "out" if is_copied else None)
    assert json.loads((results.path / "run.json").read_bytes())["format_version"] == 2
    assert set(results.table_names) >= set(expected_tables)
    for table_name, expected in expected_tables.items():
        if table_name in ("wells", "fields"):
            assert_columns_close(results.table(table_name).select(expected.columns), expected)
        elif table_name != "profiles":
            assert set(results.table(table_name).columns) >= set(expected.columns)
    assert set(results.hits["treatment"]) >= set(expected_tables["hits"]["treatment"])
    assert_frame_equal(results.features.filter(pl.col("family") != "Tail"), stored_features)
    assert results.report.exists()
    if expected_objects is not None:
        assert_columns_close(results.objects, expected_objects)
        np.testing.assert_equal(results.masks("B02"), stored.masks("B02"))
    if is_copied:
        assert read_files(directory) == files


def test_migration_preserves_labels_exclusions_and_settings(tmp_path):
    directory = extract_results("cells", tmp_path)
    labels = (directory / "labels.csv").read_bytes()
    stored_settings = ws.open_results(directory).manifest.settings
    results = ws.analyze(directory)
    assert (directory / "labels.csv").read_bytes() == labels
    assert results.manifest.settings == stored_settings | {"curate": {"labels": str(directory / "labels.csv")}}
    assert results.manifest.classifier.classes == ["big", "small"]
    assert "a hair" in results.excluded.filter(level="well")["reason"].item()


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_migration_resumes_after_failure_of_any_write(name, tmp_path, monkeypatch):
    original = extract_results(name, tmp_path)
    stored = ws.open_results(original)
    migrated = Path(shutil.copytree(original, tmp_path / "migrated"))
    migrate(migrated)
    expected_files = read_files(migrated)

    for failing_index in count():
        directory = Path(shutil.copytree(original, tmp_path / f"failure{failing_index}"))
        with monkeypatch.context() as patch:
            fail_file_replacement(patch, failing_index)
            try:
                migrate(directory)
            except ResultsError as error:
                error_message = str(error)
            else:
                break
        assert "No space left on device" in error_message
        results = ws.open_results(directory)
        assert results.manifest == stored.manifest
        assert_frame_equal(results.features, stored.features)
        migrate(directory)
        assert read_files(directory) == expected_files
    assert failing_index >= 3


@pytest.mark.parametrize("assay", ASSAYS)
def test_external_calibration_gives_stored_objects(assay, tmp_path):
    directory = extract_results(assay, tmp_path)
    files = read_files(directory)
    root = directory.parent
    write_inputs(root, assay)
    results = ws.run(root / "images", root / "platemap.csv", tmp_path / "out", calibration=directory, analyses="hits")
    assert_columns_close(results.objects, read_stored_objects(directory))
    stored = ws.open_results(directory)
    for well in WELLS:
        np.testing.assert_equal(results.masks(well), stored.masks(well))
    assert read_files(directory) == files


@pytest.mark.parametrize("assay", ASSAYS)
def test_converted_features_equal_those_of_new_run(assay, tmp_path):
    directory = extract_results(assay, tmp_path)
    write_inputs(directory.parent, assay)
    results = run_assay(assay, directory.parent, tmp_path / "out", analyses="hits")
    ((primary_set, converted),) = read_measured_features(directory).items()
    assert converted == read_measured_features(results.path)[primary_set]
    # Only the stored cells have a classifier, whose classes add features.
    stored_features = ws.open_results(directory).features.join(results.features, on="name", how="semi")
    assert_frame_equal(stored_features, results.features.filter(pl.col("family") != "Tail"), check_row_order=False)


@pytest.mark.parametrize(
    ("assay", "features"),
    [
        *((assay, "basic") for assay in ASSAYS),
        # Format 1 ignored `features` in these assays, so the default describes their stored objects too.
        *((assay, "standard") for assay in ("voxels", "organoids", "colonies")),
    ],
)
def test_rerun_keeps_migrated_calibration(assay, features, tmp_path):
    directory = extract_results(assay, tmp_path)
    expected_objects = read_stored_objects(directory)
    write_inputs(directory.parent, assay)
    # Fingerprints include modification times, so the samples need those of the regenerated images.
    fields = ws.open_screen(directory.parent / "images").fields
    fingerprints = {field.key.well: fingerprint_field(field) for field in fields}
    for path, key, marker in (
        (directory / "calibration/screen.json", "assay", SCREEN_MARKER),
        (next(directory.glob("calibration/plates/*.json")), "plate", PLATE_MARKER),
    ):
        with edit_json(path) as saved:
            saved["sample"] = [[position, fingerprints[position[0]]] for position, _ in saved["sample"]]
            saved[key]["notes"].append(marker)

    results = run_assay(assay, directory.parent, directory, features=features, analyses="hits")
    assert SCREEN_MARKER in join_note_texts(results)
    assert PLATE_MARKER in join_note_texts(results)
    assert_columns_close(results.objects, expected_objects)
    for name in results.workflow.table_names:
        assert len(results.get_objects(name)) > 0
