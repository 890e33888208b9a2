"""Conditions, factors, batches and bookkeeping columns, on simulated plates with a dose series in each row."""

import numpy as np
import polars as pl
import pytest
from helpers import analyze_table, build_well_table, join_note_texts

from wellscope.errors import SettingsError
from wellscope.plates.design import ControlSettings, build_design
from wellscope.plates.wells import format_well_name

ROW, COLUMN, PLATE = pl.col("_row"), pl.col("_column"), pl.col("_plate")
IS_SAMPLE = pl.col("treatment") != "DMSO"


def build_plates(plate_count=3, **columns):
    """Return plates with each of 4 compounds in two rows, and DMSO in the first and the last column."""
    rows = [
        (f"P{plate}", format_well_name(row, column), "1", plate, row, column)
        for plate, row, column in np.ndindex(plate_count, 8, 12)
    ]
    table = pl.DataFrame(rows, ["plate", "well", "time", "_plate", "_row", "_column"], orient="row")
    is_sample = COLUMN.is_between(1, 10)
    table = table.with_columns(
        treatment=pl.when(is_sample).then(pl.format("c{}", ROW // 2)).otherwise(pl.lit("DMSO")),
        dose=pl.when(is_sample).then(300 / 3.0**COLUMN),
    )
    table = table.with_columns(**{name: values.cast(pl.String) for name, values in columns.items()})
    return table.drop("_plate", "_row", "_column")


def build_from_plates(plate_count=3, factors=None, **columns):
    return build_design(build_plates(plate_count, **columns), None, ControlSettings(), None, factors)


def select_text(condition, value, default=None):
    return pl.when(condition).then(pl.lit(value)).otherwise(pl.lit(default))


@pytest.mark.parametrize("plate_count", [1, 3])
@pytest.mark.parametrize("name", ["cotreatment", "Compound 2", "Stimulus", "xyz"])
@pytest.mark.parametrize("default", ["none", None])
def test_cotreatment_without_controls_is_a_factor(plate_count, name, default):
    design = build_from_plates(plate_count, **{name: select_text(IS_SAMPLE & (ROW % 2 == 1), "U0126", default)})
    assert (design.group_by, design.factors) == ((), (name,))
    assert "factors=[]" in design.notes[-1].text


@pytest.mark.parametrize("name", ["drug_b", "xyz"])
def test_cotreatment_of_one_compound_is_a_factor(name):
    assert build_from_plates(**{name: select_text(IS_SAMPLE & (ROW == 1), "U0126")}).factors == (name,)


def test_second_compound_alone_is_a_sample():
    second_dose = ROW % 2 * 10.0 ** (PLATE % 2)
    design = build_from_plates(4, drug2=pl.lit("U0126"), dose2=second_dose)
    assert (design.group_by, design.factors) == ((), ("dose2",))
    assert design.table.filter(role="negative")["dose2"].unique().to_list() == ["0.0"]


def test_spellings_of_a_level_are_one_treatment():
    values = pl.when(IS_SAMPLE & (ROW % 2 == 1)).then(select_text(PLATE == 0, "1 uM", "1.0 uM"))
    table = build_from_plates(dose2=values.otherwise(select_text(PLATE == 0, "0"))).table
    assert table["dose2"].n_unique() == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("operator", select_text(ROW % 2 == 0, "Ann", "Bo")),
        ("notes", select_text(IS_SAMPLE & (ROW == 1), "precipitate")),
        ("source well", pl.format("S{}", ROW)),
        ("lot", select_text(IS_SAMPLE & (ROW % 2 == 1), "L2", "L1")),
        ("cotreatment lot", select_text(IS_SAMPLE & (ROW % 2 == 1), "L2")),
        ("target", pl.format("kinase {}", ROW // 2)),
        ("xyz", pl.format("id{}", pl.int_range(pl.len()))),
        ("xyz", pl.when(IS_SAMPLE).then(pl.format("stock{}", ROW))),
        ("xyz", select_text(pl.int_range(pl.len()) % 37 == 5, "bubble")),
        ("xyz", pl.format("AX{}", PLATE)),
        ("hours", 71.8 + PLATE / 10),
    ],
)
def test_bookkeeping_divides_nothing(name, values):
    design = build_from_plates(**{name: values})
    assert (design.group_by, design.factors) == ((), ())


@pytest.mark.parametrize(("name", "levels"), [("Operator", ("Ann", "Bo")), ("xyz", ("2026-03-01", "2026-03-08"))])
def test_plate_attribute_is_a_batch(name, levels):
    design = build_from_plates(4, **{name: select_text(PLATE < 2, *levels)})
    assert (design.group_by, design.factors) == ((), ())
    assert design.table["batch"].unique().sort().to_list() == list(levels)


@pytest.mark.parametrize(("name", "levels"), [("medium", ("DMEM", "RPMI")), ("xyz", ("normoxia", "hypoxia"))])
def test_biological_plate_attribute_is_a_condition(name, levels):
    assert build_from_plates(2, **{name: select_text(PLATE == 0, *levels)}).group_by == (name,)


def test_factors_setting_overrides_inference():
    columns = {"cotreatment": select_text(IS_SAMPLE & (ROW % 2 == 1), "U0126"), "lot": PLATE}
    assert build_from_plates(factors=(), **columns).factors == ()
    assert build_from_plates(factors=("LOT",), **columns).factors == ("lot",)
    with pytest.raises(SettingsError, match="factors: the plate map has no column 'lots'"):
        build_from_plates(factors=("lots",), **columns)


def test_each_combination_has_its_own_curve(tmp_path):
    platemap = build_plates(cotreatment=select_text(IS_SAMPLE & (ROW % 2 == 1), "U0126")).drop("time")
    doses = platemap["dose"].fill_null(0).to_numpy()
    ec50s = np.where(platemap["cotreatment"].is_null(), 10, 0.1)
    signal = 100 * doses / (doses + ec50s) + np.random.default_rng(0).normal(20, 2, len(doses))
    results = analyze_table(tmp_path, platemap.select("plate", "well", Signal=signal), platemap)
    assert len(results.hits) == 80
    assert results.curves.filter(cotreatment="U0126")["ec50"].to_list() == pytest.approx([0.1] * 4, rel=0.25)
    assert results.curves.filter(pl.col("cotreatment").is_null())["ec50"].to_list() == pytest.approx([10] * 4, rel=0.25)
    assert "cotreatment" in join_note_texts(results)


def test_treatment_without_data_has_a_row_in_hits(tmp_path):
    table = build_well_table(["DMSO"] * 12 + ["a", "a", "b", "b", "lost", "lost"])
    measured = table.filter(pl.col("treatment") != "lost").drop("treatment")
    hits = analyze_table(tmp_path, measured, table.select("well", "treatment")).hits
    assert hits["treatment"].sort().to_list() == ["a", "b", "lost"]
    assert hits.filter(treatment="lost").select("n_wells", "call").row(0) == (0, "not testable")
