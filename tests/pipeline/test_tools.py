"""The commands `train` and `score`."""

import numpy as np
import polars as pl
import pytest
from helpers import analyze_table, run_cli, write_file

from wellscope.errors import InputError
from wellscope.pipeline.tools import score_files


def test_train_holds_out_test_rows_and_its_file_filters_objects(tmp_path):
    is_poor = np.arange(120) % 4 == 0
    values = np.random.default_rng(0).normal(size=(120, 2)) + 12 * is_poor[:, None]
    objects = pl.DataFrame(values, schema=["Cells_AreaShape_Area", "Cells_AreaShape_Perimeter"]).with_columns(
        Metadata_Well=np.repeat([f"B0{column}" for column in range(2, 8)], 20)
    )
    labels = objects.with_columns(
        label=np.where(is_poor, "poor", "well"), split=np.repeat(["train", "test"], [100, 20])
    )
    labels.write_csv(tmp_path / "labels.csv")
    model_path = tmp_path / "model.npz"
    process = run_cli("train", tmp_path / "labels.csv", "-o", model_path, "--test", "split=test")
    assert "from 100 objects" in process.stdout, process.stderr
    assert "Accuracy on split=test: 100.0% (20 of 20)." in process.stdout
    results = analyze_table(tmp_path, objects, curate={"labels": str(model_path)}, analyses="hits")
    assert "30 objects left out by the segmentation filter" in results.excluded["reason"]
    assert results.wells["Cells_AreaShape_Area"].abs().max() < 1


def test_score_files_pairs_images_by_name(tmp_path):
    label_image = np.repeat(np.arange(1, 5, dtype=np.uint16), 20).reshape(8, 10)
    write_file(tmp_path / "truth" / "a.tif", label_image)
    write_file(tmp_path / "masks" / "a.tif", np.where(label_image == 4, 0, label_image))
    assert score_files(tmp_path / "masks", tmp_path / "truth")["f1"] == pytest.approx(6 / 7)
    write_file(tmp_path / "masks" / "b.tif", label_image)
    with pytest.raises(InputError, match="These differ: b"):
        score_files(tmp_path / "masks", tmp_path / "truth")
