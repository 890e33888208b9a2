"""Which fields a rerun measures again, and how far a failure propagates."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import FAST_SETTINGS, assert_same_results, join_note_texts, write_field, write_file
from polars.testing import assert_frame_equal

import wellscope as ws
from wellscope.pipeline.progress import ProgressReporter

ABORTED_RUN_COMMAND = [sys.executable, Path(__file__).with_name("aborted_run.py")]
TRUNCATED_BYTE_COUNT = 3000


class RecordingReporter(ProgressReporter):
    """Concatenates the messages in `text`, and raises `KeyboardInterrupt` after `max_field_count` fields."""

    def __init__(self, max_field_count=None):
        self.text = ""
        self.max_field_count = max_field_count
        self.field_count = 0

    def log_message(self, note):
        self.text += note.text

    def advance(self):
        self.field_count += 1
        if self.field_count == self.max_field_count:
            raise KeyboardInterrupt


def run_plate(directory, max_field_count=None, **options):
    """Run the plate in `directory` into its `results/`, and return the results and the text of all messages."""
    reporter = RecordingReporter(max_field_count)
    paths = (directory / "images", directory / "platemap.csv", directory / "results")
    return ws.run(*paths, progress=reporter, features="basic", **options), reporter.text


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:TRUNCATED_BYTE_COUNT])


def test_rerun_of_moved_plate_measures_only_changed_fields(plate_copy):
    _, messages = run_plate(plate_copy, hits={"fdr": 0.01})
    assert "16 of 16 fields were already measured" in messages

    write_field(plate_copy / "images", "B02", seed=99)
    write_field(plate_copy / "images", "G07", seed=98)
    results, messages = run_plate(plate_copy)
    assert "15 of 17 fields were already measured" in messages
    assert "G07" in results.objects["Metadata_Well"]

    _, messages = run_plate(plate_copy, segmentation={"method": "threshold"})
    assert "already measured" not in messages


def test_corrupt_file_fails_only_its_field_until_it_is_restored(plate_copy, plate, example_results):
    truncate_file(plate_copy / "images/C03_GFP.tif")
    write_file(plate_copy / "images/D04_DNA.tif", np.ones((50, 50), np.uint16))
    results, _ = run_plate(plate_copy)
    assert results.fields.filter(Metadata_Status="failed")["Metadata_Well"].to_list() == ["C03", "D04"]
    assert "2 of 16 fields failed" in repr(results)

    for name in ("C03_GFP.tif", "D04_DNA.tif"):
        shutil.copy(plate / "images" / name, plate_copy / "images")
    results, _ = run_plate(plate_copy)
    assert_same_results(results, example_results)


def test_run_stops_if_most_fields_fail(plate_copy):
    for path in sorted((plate_copy / "images").glob("*_GFP.tif"))[:12]:
        truncate_file(path)
    with pytest.raises(ws.WellscopeError, match="Most fields"):
        run_plate(plate_copy)


def test_interrupted_run_resumes(plate_copy, example_results):
    shutil.rmtree(plate_copy / "results")
    with pytest.raises(KeyboardInterrupt):
        run_plate(plate_copy, max_field_count=5)
    with pytest.raises(ws.WellscopeError, match="not finished"):
        ws.open_results(plate_copy / "results")
    results, messages = run_plate(plate_copy)
    assert "5 of 16 fields were already measured" in messages
    assert_same_results(results, example_results)


def test_killed_run_resumes_from_finished_fields(plate_copy, example_results):
    shutil.rmtree(plate_copy / "results")
    with subprocess.Popen([*ABORTED_RUN_COMMAND, "block", plate_copy], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "blocked\n"
            assert process.poll() is None
        finally:
            process.kill()
    assert len(list(plate_copy.glob("results/pending/*/*.zip"))) == 5
    with pytest.raises(ws.WellscopeError, match="not finished"):
        ws.open_results(plate_copy / "results")

    results, messages = run_plate(plate_copy)
    assert "5 of 16 fields were already measured" in messages
    assert_same_results(results, example_results)
    assert not list(plate_copy.glob("results/pending/*"))


def test_task_that_crashes_its_process_fails_only_its_field(plate_copy, example_results):
    shutil.rmtree(plate_copy / "results")
    command = [*ABORTED_RUN_COMMAND, "crash", plate_copy]
    assert subprocess.run(command, check=False).returncode == 70
    subprocess.run(command, check=True)

    results = ws.open_results(plate_copy / "results")
    ((well, reason),) = (
        results.fields.filter(Metadata_Status="failed").select("Metadata_Well", "Metadata_Reason").rows()
    )
    assert well == "C03"
    assert "crashed" in reason
    columns = ("Metadata_Well", "Metadata_Object", "Nuclei_AreaShape_Area")
    expected = example_results.objects.filter(pl.col("Metadata_Well") != "C03")
    assert_frame_equal(results.objects.select(columns), expected.select(columns))


def test_added_plate_uses_saved_calibration(plate, tmp_path):
    for name in ("one", "two"):
        shutil.copytree(plate / "images", tmp_path / "screen" / name)
    paths = (tmp_path / "screen", plate / "platemap.csv", tmp_path / "out")
    ws.run(*paths, **FAST_SETTINGS)
    calibration = (tmp_path / "out/calibration/screen.json").read_bytes()

    for field in ws.open_screen(plate / "images").fields:
        for channel in field.channels:
            write_file(tmp_path / f"screen/three/{field.key.well}_{channel.name}.tif", channel[0] * 3)
    reporter = RecordingReporter()
    results = ws.run(*paths, progress=reporter, **FAST_SETTINGS | {"analyses": "quality"})
    assert "32 of 48 fields were already measured" in reporter.text
    assert (tmp_path / "out/calibration/screen.json").read_bytes() == calibration
    assert "on the other plates on three (3" in join_note_texts(results)
