import numpy as np
import polars as pl
import pytest
from analysis_fixtures import FEATURE_COLUMNS, SMALL_DESIGN, analyze_in_memory, join_notes
from helpers import build_well_table

import wellscope as ws
from wellscope.errors import SettingsError
from wellscope.plates.wells import format_well_name


def compute_profiles(table, **options):
    result = analyze_in_memory(table, analyses=[], profiles=options)
    return result.tables["profiles"].select(FEATURE_COLUMNS).to_numpy()


@pytest.mark.parametrize(
    ("method", "formula"),
    [
        ("percent", lambda values, medians: 100 * values / medians),
        ("median", lambda values, medians: values - medians),
        ("none", lambda values, medians: values),
    ],
)
def test_saved_profiles_follow_formula_on_each_plate(method, formula):
    plates = [
        build_well_table(SMALL_DESIGN, 3, seed).with_columns((FEATURE_COLUMNS + 20) * gain, plate=pl.lit(f"p{seed}"))
        for seed, gain in enumerate([1, 3])
    ]
    plate_values = [plate.select(FEATURE_COLUMNS).to_numpy() for plate in plates]
    expected = np.vstack([formula(values, np.median(values[:16], axis=0)) for values in plate_values])
    actual = compute_profiles(pl.concat(plates), normalise=method, drop_outlying_controls=False)
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(("scope", "is_decorrelated"), [("none", False), ("screen", False), ("batch", True)])
def test_batch_whitening_removes_opposite_correlations(scope, is_decorrelated):
    table = build_well_table(["DMSO"] * 380, 2).with_columns(batch=pl.Series(["x", "y"] * 190))
    table = table.with_columns(f1=pl.col("f1") + pl.when(batch="x").then(1).otherwise(-1) * pl.col("f0"))
    profiles = compute_profiles(table, whiten=scope, drop_outlying_controls=False)
    assert (abs(np.corrcoef(profiles[::2].T)[0, 1]) < 0.1) == is_decorrelated


def test_screen_whitening_gives_controls_identity_covariance():
    table = build_well_table(["DMSO"] * 380, 3).with_columns(f1=pl.col("f0") + pl.col("f1"))
    assert np.cov(compute_profiles(table, drop_outlying_controls=False).T)[0, 1] > 0.6
    whitened = compute_profiles(table, whiten="screen", drop_outlying_controls=False)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(3), atol=0.1)


def test_whitening_requires_three_controls():
    with pytest.raises(SettingsError, match="Set it to none"):
        compute_profiles(build_well_table(["DMSO", "DMSO", "a", "b"]), whiten="screen")


@pytest.mark.parametrize(("method", "has_gradient"), [("median", True), ("robust", False), ("bscore", False)])
def test_z_scores_and_b_scores_remove_column_gradient(method, has_gradient):
    columns = np.arange(384) % 24
    table = build_well_table([f"s{index}" for index in range(384)], 2).with_columns(
        well=pl.Series([format_well_name(*divmod(index, 24)) for index in range(384)]), f0=pl.col("f0") + columns
    )
    correlation = np.corrcoef(compute_profiles(table, normalise=method)[:, 0], columns)[0, 1]
    assert (abs(correlation) > 0.1) == has_gradient


def test_feature_constant_among_controls_has_finite_scale():
    table = build_well_table(SMALL_DESIGN).with_columns(f0=(pl.col("treatment") == "a") * 1.0)
    result = analyze_in_memory(table, analyses=[])
    assert 1 < result.tables["profiles"]["f0"].abs().max() < 100
    assert "do not vary among the controls" in join_notes(result)


def test_missing_value_is_imputed_and_reported():
    table = build_well_table(SMALL_DESIGN)
    table[17, "f1"] = np.nan
    result = analyze_in_memory(table, analyses="hits")
    assert "1 missing" in join_notes(result)
    assert not result.tables["hits"]["hit"].any()


@pytest.mark.parametrize("options", [{"normalise": "bscore"}, {"statistics": ["mean", "sd", "mad", "ks"]}])
def test_alternative_profiles_rank_active_compound_first(plate_copy, options):
    results = ws.analyze(plate_copy / "results", profiles=options, analyses="hits")
    assert results.hits["treatment"][0] == "active"
    assert len(results.profiles) == 16
