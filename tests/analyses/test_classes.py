import numpy as np
import polars as pl
import pytest
from analysis_fixtures import FEATURE_COLUMNS, SMALL_DESIGN, analyze_in_memory, join_notes, shift_features
from helpers import analyze_table, build_well_table, join_note_texts

from wellscope.errors import SettingsError


@pytest.fixture(scope="module")
def planted_hits():
    """The controls' f0 is 10 and 40. `weak` changes 1.4-fold; `sick` has 65% and `toxic` 10% of the cells."""
    treatments = ["DMSO"] * 16 + ["reference"] * 8 + ["active", "weak", "inert", "sick", "toxic"] * 3
    table = build_well_table(treatments, reference=30, active=27, weak=4, sick=27, toxic=27).with_columns(
        FEATURE_COLUMNS + 10, count=pl.col("treatment").replace_strict({"sick": 650, "toxic": 100}, default=1000)
    )
    options = {"controls": {"positive": "reference"}, "profiles": {"fewest_objects": 1, "redundancy": 1}}
    return analyze_in_memory(table, analyses="classes", readout="f0", **options).tables


@pytest.mark.parametrize(
    ("method", "expected"),
    [("thresholds", {"active"}), ("svm", {"active", "sick"}), ("random forest", {"active", "sick", "toxic"})],
)
def test_method_calls_planted_hits(planted_hits, method, expected):
    calls = planted_hits["hits_by_method"].filter(method=method)
    assert len(calls) == 5
    assert set(calls.filter("hit")["treatment"]) == expected


def test_threshold_score_is_fold_change(planted_hits):
    scores = dict(planted_hits["hits_by_method"].filter(method="thresholds").select("treatment", "score").rows())
    assert scores == pytest.approx({"active": 3.7, "weak": 1.4, "inert": 1, "sick": 3.7, "toxic": 3.7}, rel=0.15)


def test_overlap_counts_shared_hits(planted_hits):
    assert planted_hits["overlap"].filter(one="thresholds", other="svm").row(0)[2:] == (1, 2, 1)


def test_thresholds_follow_direction_of_positive_controls():
    table = build_well_table(["DMSO"] * 8 + ["reference", "down", "up"] * 2, reference=-80, down=-70, up=200)
    table = table.with_columns(FEATURE_COLUMNS + 100)
    result = analyze_in_memory(table, analyses="classes", readout="f0", controls={"positive": "reference"})
    assert result.tables["hits_by_method"].filter("hit", method="thresholds")["treatment"].to_list() == ["down"]


def test_forest_assigns_unlabeled_wells_to_planted_classes():
    table = build_well_table(["DMSO"] * 12 + ["x", "y"] * 8 + ["like x", "like y", "inert"] * 2)
    for treatment in ("x", "like x"):
        table = shift_features(table, treatment, ["f0", "f1", "f2", "f3"], 6)
    for treatment in ("y", "like y"):
        table = shift_features(table, treatment, ["f4", "f5", "f6", "f7"], 6)
    tables = analyze_in_memory(table, analyses="classes", hits={"classes": ["DMSO", "x", "y"]}).tables
    assert tables["classifiers"].select("held_out_by", "wells", "accuracy").row(0) == ("well", 28, 1)
    shares = tables["class_shares"].select("Class_DMSO_Share", "Class_x_Share", "Class_y_Share").to_numpy()
    assert shares.argmax(axis=1).tolist() == [0] * 12 + [1, 2] * 8 + [1, 2, 0] * 2
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_classifiers_score_noise_at_chance_on_held_out_plates():
    table = build_well_table(["DMSO", "reference"] * 24, 100).with_columns(plate=pl.Series(["p"] * 24 + ["q"] * 24))
    tables = analyze_in_memory(table, analyses="classes", readout="f0", controls={"positive": "reference"}).tables
    assert tables["classifiers"]["held_out_by"].to_list() == ["plate", "plate"]
    assert tables["classifiers"]["accuracy"].max() < 0.72


def test_unknown_class_is_rejected():
    with pytest.raises(SettingsError, match="no well is named 'dsmo'"):
        analyze_in_memory(build_well_table(SMALL_DESIGN), analyses="classes", hits={"classes": "dsmo"})


def test_primary_overlap_counts_only_retested_treatments():
    primary = pl.DataFrame({"treatment": ["a", "b", "c", "dropped"], "hit": [True, True, False, True]})
    table = build_well_table(["DMSO"] * 16 + ["a", "b", "c", "new"] * 3, a=9, c=9, new=9)
    result = analyze_in_memory(table, analyses="classes", auxiliary_tables={"hits.primary": primary})
    assert result.tables["overlap"].row(-1) == ("primary screen", "this screen", 2, 2, 1)
    assert "Of 2 hits of the primary screen that were tested again, 1 are confirmed." in join_notes(result)


def test_primary_setting_reads_earlier_results(tmp_path):
    (tmp_path / "primary").mkdir()
    primary = analyze_table(tmp_path / "primary", build_well_table(SMALL_DESIGN, a=9, b=9), analyses="hits")
    table = build_well_table(SMALL_DESIGN, a=9)
    results = analyze_table(tmp_path, table, analyses="classes", hits={"primary": str(primary.path)})
    assert "Of 2 hits of the primary screen that were tested again, 1 are confirmed." in join_note_texts(results)
