"""The CSV, TIFF and AnnData exports."""

import anndata
import numpy as np
import polars as pl
import pytest
import tifffile

import wellscope as ws
from wellscope.errors import ResultsError


def test_csv_has_row_for_each_object(example_results, tmp_path):
    ws.export(example_results, "csv", tmp_path)
    assert len(pl.read_csv(tmp_path / "objects.csv")) == example_results.wells["Metadata_ObjectCount"].sum()


def test_tiff_export_shares_directory_with_earlier_export(example_results, tmp_path):
    ws.export(example_results, "csv", tmp_path)
    (directory,) = ws.export(example_results, "tiff", tmp_path)
    exported = tifffile.imread(directory / "B02_s1_t1_Cells.tif")
    np.testing.assert_array_equal(exported, example_results.masks("B02")["Cells"])
    assert (tmp_path / "objects.csv").exists()


def test_anndata_round_trips(example_results, tmp_path):
    feature = "Nuclei_AreaShape_Area"
    _, wells_path = ws.export(example_results, "anndata", tmp_path)
    assert anndata.read_h5ad(wells_path).var.loc[feature, "unit"] == "px²"
    np.testing.assert_allclose(ws.read_table(wells_path)[feature], example_results.wells[feature], rtol=1e-6)
    assert ws.analyze(wells_path, out=tmp_path / "reanalysis").hits.filter("hit")["treatment"].to_list() == ["active"]


def test_directory_with_other_files_is_rejected(example_results, tmp_path):
    (tmp_path / "hits.csv").write_text("user data")
    with pytest.raises(ResultsError, match="holds other files"):
        ws.export(example_results, "csv", tmp_path)
    assert (tmp_path / "hits.csv").read_text() == "user data"
