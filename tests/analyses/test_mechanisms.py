import numpy as np
import polars as pl
import pytest
from analysis_fixtures import FEATURE_COLUMNS, analyze_in_memory, shift_features
from helpers import build_well_table
from scipy.spatial.distance import cdist

NO_MATCH = "unlike any reference"
FEATURE_COUNT = 80


def annotate_by_initial(table):
    return table.with_columns(mechanism=pl.when(pl.col("treatment") != "DMSO").then(pl.col("treatment").str.head(1)))


def test_references_are_other_compounds():
    table = build_well_table(["DMSO"] * 20 + ["a1", "a2", "b1", "b2", "lone"] * 3, a1=6, a2=8, b1=-6, b2=-8)
    table = annotate_by_initial(shift_features(table, "lone", "f11", 15))
    mechanisms = analyze_in_memory(table, analyses="mechanisms").tables["mechanisms"]
    assert mechanisms["assessment"].to_list() == ["right"] * 4 + ["not assessable"]
    assert mechanisms.filter(treatment="lone")["predicted"].item() == NO_MATCH


def test_caie_method_is_vote_of_21_euclidean_neighbors():
    sizes = {"a": 15, "b": 15, "c": 3}
    centers = {"a": 8, "b": -8, "c": 20}
    shifts = {f"{name}{index}": centers[name] for name, size in sizes.items() for index in range(size)}
    table = annotate_by_initial(build_well_table(["DMSO"] * 16 + list(shifts), **shifts))
    options = {"mechanisms": {"method": "caie"}, "profiles": {"edge_correction": False}}
    tables = analyze_in_memory(table, analyses="mechanisms", **options).tables

    # The 2 other members of class c are outvoted by the 15 of class a.
    assert tables["mechanisms"]["predicted"].to_list() == ["a"] * 15 + ["b"] * 15 + ["a"] * 3
    assert tables["mechanism_accuracy"].row(0) == ("same compound left out", 30, 33)
    profiles = table.select(FEATURE_COLUMNS).to_numpy()[16:]
    distances = cdist(profiles, profiles, "seuclidean", V=profiles.var(axis=0))
    np.testing.assert_allclose(-tables["neighbours"].filter(rank=1)["similarity"], np.sort(distances)[:, 1])
    voters = table["mechanism"].to_numpy()[16:][np.argsort(distances)[:, 1:22]]
    vote_fractions = (voters == tables["mechanisms"]["predicted"].to_numpy()[:, None]).mean(axis=1)
    np.testing.assert_allclose(tables["mechanisms"]["certainty"], vote_fractions)


def predict_simulated_screen(effects, plate_count, control_count, **options):
    """Return `mechanisms` for plates with one well of each treatment in `effects`. `m` starts an annotated name."""
    treatments = ["DMSO"] * control_count + list(effects)
    shifts = np.vstack([np.zeros((control_count, FEATURE_COUNT)), *effects.values()])
    plates = []
    for plate_index in range(plate_count):
        table = build_well_table(treatments, FEATURE_COUNT, seed=plate_index)
        shifted = [pl.col(f"f{index}") + shifts[:, index] for index in range(FEATURE_COUNT)]
        plates.append(table.with_columns(*shifted, plate=pl.lit(f"P{plate_index}")))
    treatment = pl.col("treatment")
    table = pl.concat(plates).with_columns(
        mechanism=pl.when(treatment.str.starts_with("m")).then(treatment.str.head(2))
    )
    return analyze_in_memory(table, analyses="mechanisms", **options).tables["mechanisms"]


def select_predictions(mechanisms, prefix):
    return mechanisms.filter(pl.col("treatment").str.starts_with(prefix))["predicted"]


@pytest.mark.parametrize(
    ("against", "plate_count", "control_count"), [("controls", 3, 16), ("samples", 1, 16), ("samples", 2, 0)]
)
def test_only_treatments_with_known_phenotype_get_mechanism(against, plate_count, control_count):
    rng = np.random.default_rng(100)
    signatures = rng.normal(0, 3, (4, FEATURE_COUNT))
    effects = {f"m{index % 4}_{index}": signatures[index % 4] for index in range(12)}
    effects |= {f"query{index}": signatures[index] / 2 for index in range(4)}
    effects |= {f"novel{index}": rng.normal(0, 3, FEATURE_COUNT) + signatures[0] / 4 for index in range(10)}
    effects |= {f"inert{index}": np.zeros(FEATURE_COUNT) for index in range(150)}
    effects |= {f"m9_{index}": np.zeros(FEATURE_COUNT) for index in range(10)}
    mechanisms = predict_simulated_screen(effects, plate_count, control_count, hits={"against": against})
    assert mechanisms["assessment"][:12].to_list() == ["right"] * 12
    assert select_predictions(mechanisms, "query").to_list() == ["m0", "m1", "m2", "m3"]
    assert set(select_predictions(mechanisms, "novel")) == {NO_MATCH}
    assert (select_predictions(mechanisms, "inert") != NO_MATCH).mean() <= 0.03


def test_mechanisms_are_predicted_without_controls():
    signatures = np.random.default_rng(100).normal(0, 3, (4, FEATURE_COUNT))
    effects = {f"m{index % 4}_{index}": signatures[index % 4] for index in range(12)}
    assert predict_simulated_screen(effects, 2, 0)["correct"].all()


def test_screen_without_phenotypes_has_no_match():
    effects = {f"m{index % 2}_{index}": np.zeros(FEATURE_COUNT) for index in range(6)}
    assert set(predict_simulated_screen(effects, 2, 20)["predicted"]) == {NO_MATCH}
