"""The join of a plate map to the measured wells."""

import polars as pl
import pytest
from helpers import analyze_table, build_well_table, join_note_texts

from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import InputError
from wellscope.plates.matching import join_platemap

WELLS = pl.DataFrame({"plate": ["001", "002"], "well": "A01", "time": "1"})


def join_treatments(wells, **platemap_columns):
    return join_platemap(wells, pl.DataFrame(platemap_columns), DiagnosticLog())["treatment"].to_list()


def test_platemap_without_plates_applies_to_every_plate():
    assert join_treatments(WELLS, well="A01", treatment="a") == ["a", "a"]


def test_plate_names_match_without_leading_zeros():
    assert join_treatments(WELLS, plate=["2", "1"], well="A01", treatment=["b", "a"]) == ["a", "b"]


def test_any_file_of_a_field_matches_without_directory_and_suffix():
    wells = WELLS.with_columns(file=pl.Series(["day1/a_w1.tif\nday1/a_w2.tif", "day1/b_w1.tif"]))
    assert join_treatments(wells, file=["B_W1.TIF", "a_w2"], treatment=["b", "a"]) == ["a", "b"]


def test_any_directory_level_matches():
    wells = WELLS.with_columns(folder=pl.Series(["screen/a/rep1", "screen/b/rep1"]))
    assert join_treatments(wells, folder=["screen\\b", "a"], treatment=["b", "a"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"well": "B02"}, "No row"),
        ({"well": "A01", "treatment": ["a", "b"]}, "differing rows for A01"),
        ({"well": "A01", "plate": ["x", "y"]}, "names plates x, y"),
        ({"file": "a.tif"}, "Add a 'well' column"),
    ],
)
def test_inconsistent_platemap_is_rejected(columns, message):
    with pytest.raises(InputError, match=message):
        join_treatments(WELLS, **columns)


def test_unmatched_rows_of_both_tables_are_logged():
    log = DiagnosticLog()
    platemap = pl.DataFrame({"plate": "1", "well": ["A01", "A02", "A03"], "role": ["sample", "sample", "Empty"]})
    join_platemap(WELLS, platemap, log)
    assert {exclusion.name: exclusion.reason for exclusion in log.exclusions} == {
        "002 A01": "not in the plate map: measured, but not tested",
        "1 A02": "in the plate map, but not in the data",
    }


def test_analysis_keeps_unmapped_well_and_feature_with_conflicting_name(tmp_path):
    table = build_well_table(["DMSO"] * 16 + ["a"] * 3 + ["b"] * 3)
    platemap = table.select("well", "treatment", f0=pl.lit("text"))[:-1]
    results = analyze_table(tmp_path, table.drop("treatment"), platemap)
    assert results.wells["f0"].to_list() == table["f0"].to_list()
    assert results.wells["Metadata_f0"][0] == "text"
    assert "not in the plate map" in join_note_texts(results)
