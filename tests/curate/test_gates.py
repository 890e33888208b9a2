"""Gates, from their text to the objects that pass."""

import numpy as np
import polars as pl
import pytest
from helpers import analyze_table, write_field

import wellscope as ws
from wellscope.curate.controls import ControlWells
from wellscope.curate.expressions import parse_gate
from wellscope.curate.gates import evaluate_gate
from wellscope.errors import SettingsError
from wellscope.profiles.objects import ObjectTable

TABLE = ObjectTable("plate", pl.LazyFrame({"A": [1, 2, 10, 20], "B x": [1, 0, None, 4]}), np.arange(4))
CONTROLS = ControlWells(np.array([0, 0, 1, 1]), np.array([True, False, True, False]))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("A >= 10", [2, 3]), ("A > p99", [1, 3]), ("A / 'B x' > 0", [0, 3]), ("A < 2 or (A > 5 and 'B x' <= 4)", [0, 3])],
)
def test_gate_selects_expected_objects(expression, expected):
    result = evaluate_gate("g", parse_gate("g", expression), TABLE, ["A", "B x"], CONTROLS)
    assert np.flatnonzero(result.is_member).tolist() == expected


@pytest.mark.parametrize("expression", ["", "A", "A == 1", "1 < A < 2", "A > p101", "A * B > 1", "len(A) > 1"])
def test_invalid_gate_is_rejected(expression):
    with pytest.raises(SettingsError, match=r"gates\.g cannot be"):
        parse_gate("g", expression)


def test_percentile_without_controls_is_rejected_before_measuring(tmp_path):
    write_field(tmp_path / "images", "A01")
    with pytest.raises(SettingsError, match=r"gates\.big .* controls\.negative"):
        ws.run(tmp_path / "images", out=tmp_path / "out", gates={"big": "Nuclei_AreaShape_Area > p99"})
    assert not (tmp_path / "out").exists()


def test_percentile_is_rejected_if_all_controls_are_excluded(tmp_path):
    table = pl.DataFrame({"well": ["A01", "A02"] * 30, "treatment": ["DMSO", "a"] * 30, "Area": np.arange(60.0)})
    with pytest.raises(SettingsError, match="no included well"):
        analyze_table(tmp_path, table, gates={"big": "Area > p99"}, exclude={"A01": "dry"})
