import polars as pl
import pytest
from analysis_fixtures import SMALL_DESIGN, analyze_in_memory, join_notes
from helpers import build_well_table

from wellscope.core.features import FeatureSpec


def test_z_prime_of_chosen_readout_is_out_of_sample():
    table = build_well_table(["DMSO"] * 6 + ["x"] * 6, features=3000)
    result = analyze_in_memory(table, controls={"positive": "x"}, analyses="quality")
    assert result.tables["quality"]["z_prime"][0] < -1


def test_z_prime_of_named_readout_follows_definition():
    table = build_well_table(["DMSO"] * 24 + ["x"] * 6, x=20)
    negative, positive = table["f0"][:24], table["f0"][24:]
    expected = 1 - 3 * (negative.std() + positive.std()) / (positive.mean() - negative.mean())
    result = analyze_in_memory(table, controls={"positive": "x"}, readout="f0", analyses="quality")
    assert result.tables["quality"]["z_prime"][0] == pytest.approx(expected)


@pytest.mark.parametrize(("measure", "has_warning"), [("MeanIntensity", True), ("MaxIntensity", False)])
def test_bright_plate_is_detected_from_feature_specification(measure, has_warning):
    plates = [
        build_well_table(SMALL_DESIGN, 1, seed).with_columns((pl.col("f0") + 500) * gain, plate=pl.lit(f"p{seed}"))
        for seed, gain in enumerate([1, 1, 3])
    ]
    features = [FeatureSpec("brightness", "Intensity", "counts", "", "Nuclei", measure, ("DNA",))]
    result = analyze_in_memory(pl.concat(plates), features=features, analyses="quality")
    assert ("on p2 (3 times)" in join_notes(result)) == has_warning
