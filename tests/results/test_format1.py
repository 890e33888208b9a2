"""Reading format 1 results and models, without migrating them."""

import io
import json
import tomllib
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
import tifffile
from format1_inputs import SIMULATORS, WELLS, write_inputs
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
from polars.testing import assert_frame_equal

import wellscope as ws
from wellscope.errors import ResultsError
from wellscope.pipeline.settings import load_settings

WORKFLOW_FACTS = ("noun", "assay", "channels", "nuclei", "colours", "classifier")
"""Keys of `facts` in format 1 that are not part of the analyses' summary."""


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_tables_equal_stored_files(name, tmp_path):
    directory = extract_results(name, tmp_path)
    files = read_files(directory)
    expected_tables = read_stored_tables(directory)
    results = ws.open_results(directory)
    assert set(results.table_names) == set(expected_tables)
    for table_name, expected in expected_tables.items():
        assert_frame_equal(results.table(table_name).select(expected.columns), expected, check_exact=True)
    assert "Hits" in repr(results)
    assert read_files(directory) == files


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_manifest_equals_stored_file(name, tmp_path):
    directory = extract_results(name, tmp_path)
    stored = json.loads((directory / "run.json").read_bytes())
    results = ws.open_results(directory)
    assert results.manifest.format_version == 1
    assert [{"text": note.text, "warning": note.warning} for note in results.notes] == stored["notes"]
    expected_summary = {key: value for key, value in stored["facts"].items() if key not in WORKFLOW_FACTS}
    assert expected_summary.items() <= results.facts.items()
    assert results.manifest.settings == stored["settings"]
    stored_settings = tomllib.loads((directory / "settings.toml").read_text("utf-8"))
    assert load_settings(stored_settings).model_dump() == load_settings(results.manifest.settings).model_dump()


@pytest.mark.parametrize("assay", ASSAYS)
def test_objects_masks_and_traits_equal_stored_files(assay, tmp_path):
    directory = extract_results(assay, tmp_path)
    files = read_files(directory)
    results = ws.open_results(directory)
    expected = read_stored_objects(directory).hstack(read_stored_objects(directory, "curated"))
    assert_frame_equal(results.objects, expected, check_exact=True)

    with ZipFile(next(directory.glob("masks/*.zip"))) as archive:
        for well in WELLS:
            entries = [entry for entry in archive.namelist() if entry.startswith(well)]
            label_images = {Path(entry).stem: tifffile.imread(io.BytesIO(archive.read(entry))) for entry in entries}
            np.testing.assert_equal(results.masks(well), label_images)

    facts = json.loads((directory / "run.json").read_bytes())["facts"]
    traits = results.workflow.traits
    assert traits.object_type == facts["noun"]
    assert list(traits.channels) == facts["channels"]
    assert traits.nuclear_channel == facts["nuclei"]
    assert read_files(directory) == files


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_exports_contain_stored_values(name, tmp_path):
    directory = extract_results(name, tmp_path)
    files = read_files(directory)
    expected_wells = read_stored_tables(directory)["wells"]
    output_directory = tmp_path / "export"
    paths = [path for to in ("csv", "xlsx", "anndata") for path in ws.export(directory, to, output_directory)]
    assert all(path.stat().st_size for path in paths)
    assert output_directory / "findings.xlsx" in paths
    counts = expected_wells["Metadata_ObjectCount"].to_list()
    assert pl.read_csv(output_directory / "wells.csv")["Metadata_ObjectCount"].to_list() == counts
    assert ws.read_table(output_directory / "wells.h5ad")["Metadata_Well"].to_list() == list(WELLS)
    assert read_files(directory) == files


@pytest.mark.parametrize("assay", ASSAYS)
def test_image_exports_contain_stored_masks(assay, tmp_path):
    directory = extract_results(assay, tmp_path)
    write_inputs(directory.parent, assay)
    with edit_json(directory / "run.json") as manifest:
        manifest["inputs"] |= dict.fromkeys(("images", "given"), str(directory.parent / "images"))
    results = ws.open_results(directory)
    (mask_directory,) = ws.export(results, "tiff", tmp_path / "export")
    (store_path,) = ws.export(results, "ome-zarr", tmp_path / "export")
    np.testing.assert_array_equal(ws.open_screen(store_path).fields[0].read(), results.screen().fields[0].read())
    for name, label_image in results.masks("B02").items():
        np.testing.assert_array_equal(tifffile.imread(mask_directory / f"B02_s1_t1_{name}.tif"), label_image)
        assert (store_path / "B/02/0/labels" / name).is_dir()


def test_saved_classifier_gives_stored_classes(tmp_path):
    directory = extract_results("cells", tmp_path)
    stored_summary = json.loads((directory / "run.json").read_bytes())["facts"]["classifier"]
    assert ws.open_results(directory).manifest.classifier.model_dump() == stored_summary
    classifier = ws.curate.Classifier.load(directory / "classifier.npz")
    predictions = classifier.predict(read_stored_objects(directory))
    annotations = read_stored_objects(directory, "curated")
    assert set(predictions) == {"big", "small"}
    for name in classifier.classes:
        np.testing.assert_array_equal(predictions == name, annotations[f"Metadata_Class_{name}"])

    results = ws.analyze(directory, out=tmp_path / "out", settings={"curate.labels": directory / "classifier.npz"})
    assert_columns_close(results.objects, annotations)


def test_saved_voxel_model_gives_stored_profiles(tmp_path):
    root = extract_results("voxels", tmp_path).parent
    stacks = [SIMULATORS["voxels"](seed).stack for seed in range(2)]
    profiles = ws.voxels.VoxelProfiler.load(root / "model.json").transform(stacks)
    np.testing.assert_allclose(profiles, np.load(root / "profiles.npy"))


def test_object_set_without_table_names_remedy(tmp_path):
    results = ws.open_results(extract_results("puncta", tmp_path))
    assert "Spots" in results.masks("B02")
    with pytest.raises(ResultsError, match=r"before Spots had rows.*Run wellscope run again"):
        results.get_objects("Spots")
