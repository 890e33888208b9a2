"""The lock and the format version of a results directory."""

import json

import pytest
from helpers import run_cli

import wellscope as ws
from wellscope.errors import ResultsError
from wellscope.results.directory import lock_output_directory


def test_locked_directory_rejects_other_process(plate_copy):
    with lock_output_directory(plate_copy / "results"):
        process = run_cli("analyze", plate_copy / "results")
    assert process.returncode != 0
    assert "Another run" in process.stderr


def test_newer_format_is_rejected(plate_copy):
    path = plate_copy / "results/run.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 99}))
    with pytest.raises(ResultsError, match="Upgrade wellscope"):
        ws.open_results(plate_copy / "results")
