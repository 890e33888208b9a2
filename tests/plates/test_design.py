"""Inference of treatments, roles and conditions."""

import polars as pl
import pytest
from helpers import analyze_table, build_well_table

from wellscope.errors import SettingsError
from wellscope.plates.design import ControlSettings, build_design

TREATMENTS = ["DMSO", "DMSO", "a", "a"] * 2
LEVELS = ["x"] * 4 + ["y"] * 4


def build_from_columns(columns, group_by=None, **controls):
    wells = pl.DataFrame({"plate": "1", "time": "1"} | columns)
    wells = wells.with_columns(well=pl.format("A0{}", pl.int_range(pl.len()) + 1))
    return build_design(wells, None, ControlSettings(**controls), group_by)


@pytest.mark.parametrize(
    ("columns", "expected_roles"),
    [
        ({"treatment": ["0.1% DMSO", "a", None]}, ["negative", "sample", "empty"]),
        ({"treatment": ["a", "a"], "dose": [0.0, 1.0]}, ["negative", "sample"]),
        ({"role": ["Ctrl", "poscon", "siPLK1"]}, ["negative", "positive", "siPLK1"]),
        ({"treatment": ["DMSO", "a"], "role": [None, "neg"]}, ["sample", "negative"]),
    ],
)
def test_roles_are_inferred(columns, expected_roles):
    assert build_from_columns(columns).table["role"].to_list() == expected_roles


@pytest.mark.parametrize("selector", ["WATER", "treatment=water", "A02"])
def test_setting_overrides_role_and_keeps_former_control(selector):
    design = build_from_columns({"treatment": ["DMSO", "Water", "a"], "role": ["neg", None, None]}, negative=selector)
    assert design.table["role"].to_list() == ["other negative", "negative", "sample"]


def test_well_cannot_be_both_controls():
    with pytest.raises(SettingsError, match="both name A01"):
        build_from_columns({"treatment": ["a", "b"]}, negative="a", positive="A01")


def test_missing_negative_control_lists_candidates_by_frequency():
    (note,) = build_from_columns({"treatment": ["a", "Water", "Water"]}).notes
    assert note.warning
    assert "Candidates: Water, a." in note.text


def test_analysis_matches_control_name_in_any_case(tmp_path):
    table = build_well_table(["Water"] * 8 + ["a"])
    results = analyze_table(tmp_path, table, controls={"negative": "wATER"})
    assert (results.table("readouts")["role"] == "negative").sum() == 8
    with pytest.raises(SettingsError, match="Water, a"):
        analyze_table(tmp_path, table, controls={"negative": "dmso"})


@pytest.mark.parametrize("column_name", ["reagent", "cell_line", "folder1"])
def test_treatments_fall_back_to_other_column(column_name):
    design = build_from_columns({column_name: ["a", "b"]})
    assert design.table["treatment"].to_list() == ["a", "b"]
    assert design.group_by == ()


def test_numbered_directories_become_replicates():
    table = build_from_columns({"folder1": ["rep1", "rep2"], "folder2": ["a", "b"]}).table
    assert table.select("replicate", "treatment").rows() == [("rep1", "a"), ("rep2", "b")]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"virus": LEVELS}, ("virus",)),
        ({"cell_line": LEVELS, "tissue": LEVELS}, ("cell_line",)),
        ({"plate": LEVELS, "date": LEVELS}, ()),
        ({"ordinal": list("12123434")}, ()),
        ({"supplier": list("xxyyxxzz")}, ()),
    ],
)
def test_conditions_are_inferred(columns, expected):
    assert build_from_columns({"treatment": TREATMENTS} | columns).group_by == expected


def test_group_by_overrides_inferred_conditions():
    assert build_from_columns({"treatment": TREATMENTS, "virus": LEVELS}, group_by=()).group_by == ()


@pytest.mark.parametrize(("name", "message"), [("viris", "Did you mean 'virus'"), ("dose", "cannot be a condition")])
def test_invalid_group_by_is_rejected(name, message):
    with pytest.raises(SettingsError, match=message):
        build_from_columns({"treatment": TREATMENTS, "virus": LEVELS}, group_by=(name,))
