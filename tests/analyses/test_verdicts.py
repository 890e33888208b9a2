import numpy as np
import polars as pl
import pytest
from analysis_fixtures import SMALL_DESIGN, analyze_in_memory
from helpers import build_well_table

from benchmarks.calibration.designs import ARTIFACTS, SimulatedScreen, analyze_screen, simulate_screen
from benchmarks.calibration.hits import run_grid, score_screen
from wellscope.core.features import FeatureRole, FeatureSpec


def simulate_inert_screen(layout="dose rows", replicate_count=3, artifact="none"):
    return simulate_screen(np.random.default_rng(1), layout, artifact, replicate_count)


def scale_counts(screen, **ratios):
    counts = pl.col("count") * pl.col("treatment").replace_strict(ratios, default=1.0)
    return SimulatedScreen(screen.wells.with_columns(counts.round().cast(int)), screen.values)


def test_false_discoveries_and_power_over_artifacts():
    screens = run_grid(1, 0, ["dose rows", "library"], ARTIFACTS, ["none", "30% shared"], [2])
    assert screens.filter(activity="none")["has_hit"].sum() <= 2
    assert screens.filter(activity="30% shared")["false_fraction"].mean() < 0.06
    assert screens["power"].min() >= 0.8


@pytest.mark.parametrize("is_shared", [True, False])
def test_unreplicated_library_actives_do_not_mask_each_other(is_shared):
    screen = simulate_screen(np.random.default_rng(0), "library", "edge", 1, 0.3, is_shared=is_shared)
    false_fraction, _, power = score_screen(screen, readout=None)
    assert false_fraction < 0.1
    assert power > 0.9


def test_count_changes_have_a_direction_an_interval_and_one_verdict():
    tables = analyze_screen(scale_counts(simulate_inert_screen(), c1=0.1, c2=0.6, c3=2.0), analyses="hits").tables
    hits = tables["hits"]
    top = {row["treatment"]: row for row in hits.filter(dose=100).to_dicts()}
    assert [(top[name]["call"], top[name]["evidence"]) for name in ("c1", "c2", "c3", "c4")] == [
        ("toxic", "count down"),
        ("hit", "count down"),
        ("hit", "count up"),
        ("no effect seen", None),
    ]
    assert 0.5 < top["c2"]["viability_low"] < 0.6 < top["c2"]["viability_high"] < 0.7
    assert (hits["hit"] == (hits["call"] == "hit")).all()
    assert tables["hits_by_method"].filter(method="combined")["hit"].sum() == hits["hit"].sum()
    assert set(tables["compounds"].filter("active")["treatment"]) == set(hits.filter("active")["treatment"])


def test_cytotoxic_positive_control_keeps_morphological_hits():
    screen = simulate_screen(np.random.default_rng(0), "dose rows", "none", 2, 0.25, is_shared=False)
    result = analyze_screen(scale_counts(screen, reference=0.1), analyses="hits")
    assert result.summary.readout == "count"
    expected = screen.wells.filter(pl.col("_effect") > 0.9).select("treatment", "dose").unique()
    assert result.tables["hits"].join(expected, on=["treatment", "dose"])["hit"].all()


def test_shift_in_the_readout_alone_is_a_hit_whose_interval_covers_it():
    screen = simulate_inert_screen("library", 1)
    actives = [f"c{index}" for index in range(0, 320, 7)]
    screen.values[screen.wells["treatment"].is_in(actives).to_numpy(), 0] += 8
    result = analyze_screen(screen, analyses="hits", readout="f0", hits={"method": "combined"})
    hits = result.tables["hits"].filter(pl.col("treatment").is_in(actives))
    assert hits["evidence"].str.contains("readout up").mean() > 0.9
    assert hits.select(pl.lit(8).is_between("readout_effect_low", "readout_effect_high").mean()).item() > 0.85


def test_second_count_is_evidence():
    table = build_well_table(SMALL_DESIGN).with_columns(count=500 + pl.int_range(22) % 9)
    table = table.with_columns(f0=(100 + 5 * pl.col("f0")) * pl.when(treatment="a").then(0.1).otherwise(1))
    features = [FeatureSpec("infected", "Imported", "", "", role=FeatureRole.COUNT)]
    features += [FeatureSpec(f"f{index}", "Imported", "", "") for index in range(1, 12)]
    hits = analyze_in_memory(table, features=features, analyses="hits").tables["hits"]
    assert hits.select("treatment", "evidence").rows() == [("a", "infected down"), ("b", None)]


def test_undefined_features_are_not_like_the_controls():
    table = build_well_table(SMALL_DESIGN).with_columns(
        pl.when(pl.col("treatment") != "a").then(pl.col("f0", "f1", "f2"))
    )
    hits = analyze_in_memory(table, analyses="hits").tables["hits"].sort("treatment")
    assert hits.select("call", "reason").rows() == [
        ("not testable", "features are undefined in its wells"),
        ("no effect seen", None),
    ]


def test_outlying_controls_stay_in_z_prime_and_explain_outlying_samples():
    screen = simulate_inert_screen("randomized", 1)
    roles = screen.wells["role"].to_numpy()
    screen.values[[np.flatnonzero(roles == "negative")[0], *np.flatnonzero(roles == "sample")[::19]], :40] += 15
    tables = analyze_screen(screen, analyses=["quality", "hits"], readout="f0", hits={"method": "combined"}).tables
    negative, positive = screen.values[roles == "negative", 0], screen.values[roles == "positive", 0]
    expected = 1 - 3 * (negative.std(ddof=1) + positive.std(ddof=1)) / abs(positive.mean() - negative.mean())
    assert tables["quality"]["z_prime"][0] == pytest.approx(expected)
    assert not tables["hits"]["hit"].any()


def test_self_check_counts_every_control_once_and_sees_a_faulty_position():
    screen = simulate_inert_screen()
    shams, lowest = analyze_screen(screen, analyses="hits").tables["self_check"].to_dicts()
    assert (shams["tested"], shams["hits"], lowest["tested"], lowest["hits"]) == (12, 0, 8, 0)
    faulty_well = screen.wells.filter(role="negative")["well"][0]
    screen.values[(screen.wells["well"] == faulty_well).to_numpy(), 20:40] += 6
    assert analyze_screen(screen, analyses="hits").tables["self_check"]["hits"][0] == 1


@pytest.mark.parametrize("layout", ["dose rows", "library"])
def test_active_majority_is_not_taken_for_the_reference_or_for_position(layout):
    screen = simulate_screen(np.random.default_rng(0), layout, "none", 2)
    is_active = screen.wells.select((pl.col("_compound") >= 0) & (pl.col("_compound") % 4 > 0)).to_series()
    screen.values[is_active.to_numpy(), 20:40] += 8
    false_fraction, _, power = score_screen(
        SimulatedScreen(screen.wells.with_columns(_effect=is_active * 1.0), screen.values)
    )
    assert false_fraction < 0.05
    assert power == 1


def test_shifted_column_of_a_library_is_not_testable():
    screen = simulate_inert_screen("library", 1)
    in_column = screen.wells.select((pl.col("_column") == 7) & (pl.col("role") == "sample")).to_series()
    screen.values[in_column.to_numpy(), 20:40] += 8
    hits = analyze_screen(screen, analyses="hits").tables["hits"]
    assert set(hits.filter(call="not testable")["treatment"]) == set(screen.wells.filter(in_column)["treatment"])


def test_graded_toxicity_of_every_compound_keeps_its_viability():
    screen = simulate_inert_screen()
    expected = 1 - 0.6 * pl.col("dose").fill_null(0) ** 0.5 / (pl.col("dose").fill_null(0) ** 0.5 + 1)
    noise = np.random.default_rng(0).normal(1, 0.12, len(screen.wells))
    wells = screen.wells.with_columns(count=(500 * expected * pl.Series(noise)).round().cast(int))
    hits = analyze_screen(SimulatedScreen(wells, screen.values), analyses="hits").tables["hits"]
    assert hits.select((pl.col("viability") - expected).mean().abs()).item() < 0.05
    assert hits.filter(dose=100)["active"].all()


def test_swapped_controls_are_named():
    screen = simulate_inert_screen()
    swapped = pl.col("role").replace({"positive": "negative", "negative": "positive"})
    wells = screen.wells.with_columns(role=pl.when(plate="P2").then(swapped).otherwise("role"))
    result = analyze_screen(SimulatedScreen(wells, screen.values), analyses="quality", readout="f0")
    assert any("opposite direction on P2" in note.text for note in result.diagnostics.notes)


def test_gradient_along_the_doses_gives_no_hits_without_controls_beyond_it():
    screen = simulate_inert_screen()
    is_kept = (screen.wells["_column"] < 11).to_numpy()
    values = screen.values + 0.3 * screen.wells["_column"].to_numpy()[:, None] * (np.arange(100) % 3 == 0)
    hits = analyze_screen(SimulatedScreen(screen.wells.filter(is_kept), values[is_kept]), analyses="hits").tables[
        "hits"
    ]
    assert hits["hit"].sum() <= 2
    assert set(hits.filter(pl.col("dose") < 0.01)["call"]) == {"not testable"}
