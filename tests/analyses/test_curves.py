import numpy as np
import polars as pl
import pytest
from analysis_fixtures import analyze_in_memory
from helpers import analyze_table, build_well_table

from wellscope.core.features import FeatureSpec
from wellscope.plates.wells import format_well_name


def test_curves_recover_ec50_of_each_condition():
    doses = np.tile(np.geomspace(0.01, 100, 9), 2)
    plates = [
        build_well_table(["DMSO"] * 4 + ["a"] * 18, 1).with_columns(
            plate=pl.lit(line),
            cell_line=pl.lit(line),
            dose=pl.Series([None] * 4 + doses.tolist()),
            f0=pl.col("f0") + np.concatenate([np.zeros(4), 100 * doses / (doses + ec50)]),
        )
        for line, ec50 in (("sensitive", 0.3), ("resistant", 3))
    ]
    ec50s = analyze_in_memory(pl.concat(plates), analyses="curves").tables["ec50_by_condition"]
    assert ec50s.select("sensitive", "resistant").row(0) == pytest.approx((0.3, 3), rel=0.1)


def test_dilution_series_gives_titer_or_bound(tmp_path):
    dilutions = np.tile([40.0, 160.0, 640.0, 2560.0], 4)
    titers = np.repeat([300, 1e-3], 8)
    plaques = np.concatenate([1 / (1 + titers / dilutions), np.ones(4), np.zeros(4)])
    table = build_well_table(["mid"] * 8 + ["none"] * 8 + ["virus"] * 4 + ["clear"] * 4, 2).select(
        "well", "treatment", dilution=pl.Series(dilutions.tolist() + [None] * 8), plaques=pl.col("f0") / 100 + plaques
    )
    results = analyze_table(tmp_path, table, controls={"negative": "virus", "positive": "clear"}, analyses="curves")
    assert results.curves.select("titre", "bound").rows() == [(pytest.approx(300, rel=0.1), None), (None, "< 40")]


DOSES = np.geomspace(0.01, 100, 9)


def build_series_table(treatments, doses, feature_count=1, *, seed=0, control_count=16, positive_count=0):
    """Return standard normal wells: DMSO, `reference` and each of `treatments` at `doses`. Controls have dose 0."""
    names = ["DMSO"] * control_count + ["reference"] * positive_count + np.repeat(treatments, len(doses)).tolist()
    well_doses = np.concatenate([np.zeros(control_count + positive_count), np.tile(doses, len(treatments))])
    rng = np.random.default_rng(seed)
    wells = [format_well_name(*divmod(index, 24)) for index in rng.permutation(384)[: len(names)].tolist()]
    features = {f"f{index}": rng.normal(size=len(names)) for index in range(feature_count)}
    return pl.DataFrame({"well": wells, "treatment": names, "dose": well_doses, **features})


def compute_effect(ec50):
    return pl.when(treatment="reference").then(1).otherwise(pl.col("dose") / (pl.col("dose") + ec50))


def fit_table(table, **options):
    table = table.with_columns(pl.col("dose").replace(0, None))
    return analyze_in_memory(table, analyses="curves", **options).tables


def test_linear_ratio_is_preferred_to_saturating_feature_with_higher_z_prime():
    effect = compute_effect(1)
    table = build_series_table(["a"], np.tile(DOSES, 2), 2, positive_count=8).with_columns(
        f0=pl.col("f0") + 400 * (3 * effect).tanh(), f1=pl.col("f1") + 100 * effect
    )
    features = [FeatureSpec("first", "Correlation", "", ""), FeatureSpec("second", "Ratio", "", "")]
    curves = fit_table(table, features=features, controls={"positive": "reference"})["curves"]
    assert curves.select("readout", "ec50").row(0) == ("second", pytest.approx(1, rel=0.1))


def test_toxic_doses_are_flagged_and_give_no_phenotype_ec50():
    is_toxic = pl.col("dose") > 5
    table = build_series_table(["a"], np.tile(DOSES, 2)).with_columns(
        f0=pl.col("f0") + 20 * is_toxic, count=pl.when(is_toxic).then(150).otherwise(500)
    )
    tables = fit_table(table)
    assert tables["curves"].select("readout", "verdict", "toxic_from").row(0) == ("f0", "inactive", pytest.approx(10))
    assert tables["curve_points"].filter("toxic")["curve"].to_list() == [0] * 6
    assert 3 < tables["curves"].filter(readout="count")["ec50"].item() < 10


def test_series_with_only_toxic_doses_is_not_testable_with_reason():
    table = build_series_table(["a"], DOSES).with_columns(count=pl.when(dose=0).then(500).otherwise(100))
    verdict, reason = fit_table(table)["curves"].select("verdict", "reason").row(0)
    assert verdict == "not testable"
    assert "toxic at 9 of 9 doses" in reason


@pytest.mark.parametrize(("change", "readouts"), [(1, ["f0", "count"]), (-0.4, ["f0", "count"]), (0, ["f0"])])
def test_count_curve_is_fitted_if_count_changes_in_either_direction(change, readouts):
    table = build_series_table(["a"], np.tile(DOSES, 2))
    counts = 500 * (1 + change * compute_effect(1)) + 10 * pl.col("f0").reverse()
    assert fit_table(table.with_columns(count=counts.cast(pl.Int64)))["curves"]["readout"].to_list() == readouts


def test_count_that_is_zero_in_all_controls_has_curve():
    table = build_series_table(["a"], np.tile([0.1, 1, 10, 100, 1000], 2))
    table = table.with_columns(count=pl.Series([0] * 16 + [0, 9, 18, 27, 36] * 2))
    curve = fit_table(table, readout="count")["curves"].row(0, named=True)
    assert curve["verdict"] in ("complete", "partial")
    assert curve["emax"] == pytest.approx(36, rel=0.1)


def test_ec50_of_distance_does_not_depend_on_effect_size():
    effect_size = pl.col("treatment").replace_strict({"small": 5, "large": 100}, default=0)
    table = build_series_table(["small", "large", "inert"], np.tile(DOSES, 3), 50, control_count=32)
    table = table.with_columns(pl.col("f0", "f1", "f2", "f3", "f4") + effect_size * compute_effect(1))
    ec50s = dict(fit_table(table)["curves"].fill_nan(None).select("treatment", "ec50").rows())
    assert ec50s == {"small": pytest.approx(1, rel=0.35), "large": pytest.approx(1, rel=0.05), "inert": None}


def test_partial_agonist_at_four_doses_has_its_own_plateau():
    efficacy = pl.when(treatment="reference").then(100).otherwise(50)
    table = build_series_table(["a"], np.tile([0.1, 1, 10, 100], 3), positive_count=8)
    table = table.with_columns(pl.col("f0") + efficacy * compute_effect(1))
    curves = fit_table(table, controls={"positive": "reference"})["curves"]
    assert curves.select("ec50", "end").row(0) == pytest.approx((1, 50), rel=0.1)


def test_irregular_effects_are_not_called_inactive():
    effects = [0] * 16 + [0, 30, 30, -30, -30, 30, 30, -30, 30]
    table = build_series_table(["a"], DOSES).with_columns(pl.col("f0") + pl.Series(effects))
    assert fit_table(table)["curves"]["verdict"].item() != "inactive"
