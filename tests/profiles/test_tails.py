"""Tail features of simulated log-normal wells."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from wellscope.core.features import FeatureSpec, find_feature
from wellscope.profiles.objects import ObjectTable
from wellscope.profiles.tails import summarize_tails

FEATURE = FeatureSpec.from_parts("Cells", "Intensity", "MeanIntensity", channels=["GFP"], unit="", description="")
LOG2_STD = 0.4


def simulate_tails(object_count, changed_count=0, fold=1.0, well_count=200):
    rng = np.random.default_rng(0)
    values = 2 ** rng.normal(8, LOG2_STD, (well_count, object_count)) * rng.lognormal(0, 0.3, (well_count, 1))
    values[:, :changed_count] *= fold
    well_indices = np.repeat(np.arange(well_count), object_count)
    table = ObjectTable("plate", pl.LazyFrame({FEATURE.name: values.ravel()}), well_indices)
    return np.array([column.values for column in summarize_tails(table, [FEATURE])])


@pytest.mark.parametrize("object_count", [15, 40, 400])
def test_tails_depend_on_neither_gain_nor_object_count(object_count):
    assert simulate_tails(object_count).mean(axis=1) == pytest.approx([LOG2_STD * stats.norm.ppf(0.95)] * 2, rel=0.06)


@pytest.mark.parametrize(("fold", "tail_index"), [(4, 0), (0.25, 1)])
def test_tenth_of_objects_moves_a_tail_but_segmentation_errors_do_not(fold, tail_index):
    controls = simulate_tails(200)[tail_index]
    responding = simulate_tails(200, 20, fold)[tail_index]
    contaminated = simulate_tails(200, 3, fold**5)[tail_index]
    assert (responding.mean() - controls.mean()) / controls.std() > 15
    assert (contaminated.mean() - controls.mean()) / controls.std() < 1.2


def test_partial_name_still_finds_the_measured_feature():
    names = [FEATURE.name + suffix for suffix in ("", "_UpperTail", "_LowerTail")]
    assert find_feature("MeanIntensity_GFP", names, "readout") == names[0]
    assert find_feature("GFP_Upper", names, "readout") == names[1]
