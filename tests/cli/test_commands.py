"""The command line, in a subprocess."""

import json

from helpers import run_cli, write_field, write_file


def test_inspect_prints_json(plate):
    process = run_cli("inspect", plate / "images", "--platemap", plate / "platemap.csv", "--json")
    inspection = json.loads(process.stdout)
    assert len(inspection["wells"]) == 16
    assert inspection["fields"] == 16
    assert inspection["channels"] == ["DNA", "GFP"]
    assert inspection["nuclei"] == "DNA"


def test_input_error_exits_without_traceback(tmp_path):
    process = run_cli("run", tmp_path / "absent", "-o", tmp_path / "out")
    assert process.returncode == 2
    assert "does not exist" in process.stderr
    assert "Traceback" not in process.stderr


def test_score_segments_image_and_compares_with_truth(tmp_path):
    field = write_field(tmp_path, "B02")
    truth_path = write_file(tmp_path / "truth.tif", field.masks["Nuclei"])
    process = run_cli("score", tmp_path / "B02_DNA.tif", truth_path, "--segment", "--json")
    assert json.loads(process.stdout)["f1"] > 0.9
