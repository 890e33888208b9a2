"""Simulated time series of 24 control wells and two treatments with 4 wells each."""

import numpy as np
import polars as pl
import pytest
from analysis_fixtures import analyze_in_memory, join_notes

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.endpoints import reduce_to_endpoints
from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.features import FeatureSpec
from wellscope.plates.design import ControlSettings, build_design
from wellscope.plates.wells import format_well_name

TREATMENTS = np.array(["DMSO"] * 24 + ["active"] * 4 + ["inert"] * 4)
IS_ACTIVE = TREATMENTS == "active"


def simulate_series(effects_by_time, well_std=0.0, seed=0):
    """Return wells whose `f0` drifts and has the effects, and whose count doubles at each step unless active."""
    rng = np.random.default_rng(seed)
    offsets = rng.normal(0, well_std, len(TREATMENTS))
    wells = [format_well_name(*divmod(int(index), 12)) for index in rng.permutation(96)[: len(TREATMENTS)]]
    tables = []
    for step, (time, effect) in enumerate(effects_by_time.items()):
        columns = {
            "count": rng.poisson(2000 * np.where(IS_ACTIVE, 1, 2**step) * np.exp(offsets / 50)),
            "f0": 10 * step + offsets + effect * IS_ACTIVE + rng.normal(size=len(wells)),
            "f1": rng.normal(size=len(wells)),
        }
        tables.append(pl.DataFrame({"plate": "p", "well": wells, "time": str(time), "treatment": TREATMENTS} | columns))
    return pl.concat(tables)


def reduce_series(table):
    design = build_design(table.drop("f0", "f1"), None, ControlSettings(), None)
    features = [FeatureSpec(name, "Imported", "", "") for name in ("f0", "f1")]
    wells = design.table.with_columns(found="count", fields=1)
    return reduce_to_endpoints(WellDataset(wells, (), AnalysisSettings(), features, table["f0", "f1"].to_numpy()))


def compute_effect(dataset, treatment):
    is_treated = (dataset.wells["treatment"] == treatment).to_numpy() & dataset.is_included
    return dataset.values[is_treated, 0].mean() - dataset.values[dataset.is_negative, 0].mean()


def test_row_is_the_last_time_point_in_numeric_order():
    table = simulate_series({0: 0, 8: 4, 24: 12})
    endpoints, _ = reduce_series(table.sort("time"))
    expected = table.filter(time="24")
    assert endpoints.wells["count"].to_list() == expected["count"].to_list()
    assert endpoints.values[:, 0] == pytest.approx(expected["f0"].to_numpy())
    assert endpoints.viability[IS_ACTIVE] == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize("first_time", [-1, 0, 1])
def test_baseline_removes_differences_between_wells(first_time):
    endpoints, log = reduce_series(simulate_series({first_time: 0, 24: 5}, well_std=10))
    assert endpoints.values[endpoints.is_negative, 0].std() < 2
    assert endpoints.viability[endpoints.is_negative].std() < 0.05
    assert compute_effect(endpoints, "active") == pytest.approx(5, abs=2)
    assert "baseline in 2 measures" in log.notes[0].text


def test_effect_that_precedes_the_first_time_point_is_kept():
    endpoints, _ = reduce_series(simulate_series({0: 15, 24: 15}, well_std=3))
    assert compute_effect(endpoints, "active") == pytest.approx(15, abs=4)


def test_missing_last_time_point_does_not_bias():
    table = simulate_series({0: 0, 24: 4, 48: 12})
    is_missing = (pl.col("time") == "48") & ((pl.col("treatment") == "inert") | (pl.col("well") == table["well"][24]))
    endpoints, log = reduce_series(table.filter(~is_missing))
    assert compute_effect(endpoints, "active") == pytest.approx(12, abs=1.5)
    assert compute_effect(endpoints, "inert") == pytest.approx(0, abs=1.5)
    assert endpoints.viability[TREATMENTS == "inert"] == pytest.approx([1] * 4, abs=0.05)
    assert [exclusion.name for exclusion in log.exclusions] == [f"p {table['well'][24]}"]
    assert log.notes[-1].warning


def test_incomplete_last_acquisition_is_not_the_endpoint():
    table = simulate_series({0: 0, 24: 4, 48: 12})
    endpoints, _ = reduce_series(table.head(2 * len(TREATMENTS) + 5))
    assert endpoints.is_included.all()
    assert endpoints.wells["count"].to_list() == table.filter(time="24")["count"].to_list()


def test_transient_response_is_reported():
    result = analyze_in_memory(simulate_series({0: 0, 1: 8, 2: 3, 3: 0}), analyses=["times"])
    assert result.tables["transients"].select("treatment", "time", "feature").rows() == [("active", "1", "f0")]
    assert "is transient" in join_notes(result)


def test_lasting_response_is_not_transient():
    assert "transients" not in analyze_in_memory(simulate_series({0: 0, 1: 8, 2: 8}), analyses=["times"]).tables
