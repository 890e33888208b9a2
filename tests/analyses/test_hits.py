import numpy as np
import polars as pl
import pytest
from analysis_fixtures import FEATURE_COLUMNS, SMALL_DESIGN, analyze_in_memory, join_notes
from helpers import analyze_table, build_well_table
from scipy.stats import ttest_ind
from well_simulation import simulate_wells

from wellscope.core.features import FeatureRole, FeatureSpec


def call_hits(table, **options):
    return analyze_in_memory(table, analyses="hits", **options).tables["hits"]


def test_hits_name_changed_features():
    hits = call_hits(build_well_table(SMALL_DESIGN, a=5))
    assert hits.select("treatment", "hit", "method").rows() == [("a", True, "mahalanobis"), ("b", False, "mahalanobis")]
    assert hits["drivers"][0].split()[0] in {f"f{index}" for index in range(6)}


def test_drivers_list_one_feature_per_object_set_and_family():
    families = ["Texture"] * 5 + ["AreaShape"] + ["Intensity"] * 6
    features = [FeatureSpec(f"{family}{index}", family, "", "", "Cells") for index, family in enumerate(families)]
    drivers = call_hits(build_well_table(SMALL_DESIGN, a=9), features=features)["drivers"][0]
    assert [drivers.count(family) for family in ("Texture", "AreaShape", "Intensity")] == [1, 1, 1]


@pytest.mark.parametrize(("role", "is_hit"), [(FeatureRole.MORPHOLOGY, True), (FeatureRole.NEIGHBORHOOD, False)])
def test_distance_ignores_density_dependent_features(role, is_hit):
    roles = [role] * 6 + [FeatureRole.MORPHOLOGY] * 6
    features = [FeatureSpec(f"f{index}", "Any", "", "", role=role) for index, role in enumerate(roles)]
    assert call_hits(build_well_table(SMALL_DESIGN, a=9), features=features)["hit"].any() == is_hit


def test_false_positive_rate_with_more_features_than_controls():
    tables = [simulate_wells(np.random.default_rng(seed), 16, "an edge effect") for seed in range(8)]
    hits = pl.concat(call_hits(table) for table in tables)
    assert (hits.filter(pl.col("treatment").str.starts_with("sham"))["p_value"] < 0.01).mean() < 0.04
    assert hits.filter(pl.col("treatment").str.starts_with("true"))["hit"].mean() > 0.8


def test_conditions_use_separate_controls():
    table = build_well_table((["DMSO"] * 10 + ["a", "b"] * 3) * 2)
    table = table.with_columns(virus=pl.Series(["no"] * 16 + ["yes"] * 16))
    table = table.with_columns(FEATURE_COLUMNS + 20 * (pl.col("virus") == "yes"))
    result = analyze_in_memory(table, analyses="hits")
    assert result.summary.group_by == ["virus"]
    assert result.tables["hits"]["hit"].to_list() == [False] * 4


def test_library_is_scored_against_its_samples():
    treatments = ["DMSO"] * 16 + [f"s{index}" for index in range(300)]
    result = analyze_in_memory(build_well_table(treatments, DMSO=-6, s7=8), analyses="hits")
    assert result.tables["hits"].filter("hit")["treatment"][0] == "s7"
    assert result.tables["hits"]["hit"].sum() < 6
    assert result.tables["hits_by_method"].filter(method="mahalanobis")["hit"].mean() > 0.8


def test_time_points_are_not_replicates():
    table = build_well_table(["DMSO"] * 4 + ["a"] * 2, a=1)
    series = pl.concat(table.with_columns(time=pl.lit(str(index))) for index in range(12))
    result = analyze_in_memory(series, readout="f0", analyses=["hits", "times"])
    assert result.tables["hits"]["p_value"].item() == pytest.approx(ttest_ind(table["f0"][4:], table["f0"][:4]).pvalue)
    assert result.tables["time_course"]["time"].n_unique() == 12


def test_small_design_is_not_testable_without_readout():
    table = build_well_table(["DMSO"] * 3 + ["a"] * 2, a=9)
    result = analyze_in_memory(table, analyses="hits")
    assert result.tables["hits"]["call"].to_list() == ["not testable"]
    assert "below 0.1 rest on" in join_notes(result)
    expected = ttest_ind(table["f0"][3:], table["f0"][:3]).pvalue
    assert call_hits(table, readout="f0")["p_value"].item() == pytest.approx(expected)


def test_toxic_compound_is_hit_only_on_count(tmp_path):
    table = build_well_table(SMALL_DESIGN, b=6).with_columns(
        cell_count=pl.when(treatment="a").then(30).otherwise(300) + pl.int_range(22) % 7
    )
    hits = analyze_table(tmp_path, table, analyses="hits").hits
    assert dict(hits.select("treatment", "call").rows()) == {"b": "hit", "a": "toxic"}
    hits = analyze_table(tmp_path, table, analyses="hits", readout="count").hits
    assert hits.select("treatment", "call").row(0) == ("a", "hit")
