from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from analysis_fixtures import SMALL_DESIGN, analyze_in_memory, build_object_table, get_skip_reasons, join_notes
from helpers import build_well_table
from polars.testing import assert_frame_equal

from wellscope.analyses.base import Analysis, Dependency, Requirement
from wellscope.analyses.registry import ANALYSES
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.running import run_analyses
from wellscope.analyses.settings import AnalysisSettings
from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.features import FeatureSpec
from wellscope.core.traits import AssayTraits
from wellscope.errors import NotTestableError, SettingsError


@pytest.fixture(scope="module")
def analyze_screen():
    """A function that runs analyses on a screen that supports all of them, with 24 negative controls."""
    rng = np.random.default_rng(0)
    treatments = ["DMSO"] * 24 + ["reference"] * 6 + ["a1"] * 6 + ["a2"] * 6 + ["b1"] * 6 + ["b2"] * 6
    table = build_well_table(treatments, 4, reference=8, a1=6, a2=7, b1=-6, b2=-7).with_columns(
        dose=pl.Series([None] * 30 + [1.0, 10.0, 100.0] * 8),
        mechanism=pl.when(pl.col("treatment").str.len_chars() == 2).then(pl.col("treatment").str.head(1)),
        count=9,
        found=12,
    )
    table = pl.concat([table.with_columns(time=pl.lit("0")), table.with_columns(time=pl.lit("1"))])
    well_indices = np.repeat(np.arange(len(table)), 12)
    values = table.select("f0", "f1", "f2", "f3").to_numpy()[well_indices] + rng.normal(size=(len(well_indices), 4))
    objects = build_object_table(values, well_indices, np.arange(len(values)) % 4 == 0)
    features = [FeatureSpec("f0", "Spots", "", "", "Cells", "MeanIntensity")]
    features += [FeatureSpec(f"f{index}", "AreaShape", "", "") for index in (1, 2, 3)]
    expression = pl.DataFrame(
        {"gene": [f"gene{index}" for index in range(20)]}
        | {line: rng.normal(size=20) for line in dict.fromkeys(treatments)}
    )
    return lambda analyses: analyze_in_memory(
        table,
        features=features,
        object_tables=[objects],
        auxiliary_tables={"genes.expression": expression},
        traits=AssayTraits(has_subtypes=True),
        analyses=analyses,
        controls={"positive": "reference"},
        curves="Class_positive_Share",
        clusters={"subtypes": 2},
        genes={"svm": False},
    )


@pytest.fixture(scope="module")
def full_result(analyze_screen):
    return analyze_screen(list(ANALYSES))


@pytest.mark.parametrize("name", ANALYSES)
def test_single_analysis_gives_tables_of_full_run(analyze_screen, full_result, name):
    result = analyze_screen([name])
    assert not get_skip_reasons(result)
    assert set(result.tables) - set(analyze_screen([]).tables) - {"consensus", "readout_weights"}
    for table_name, actual in result.tables.items():
        expected = full_result.tables[table_name]
        if table_name == "hits_by_method" and "classifiers" not in result.tables:
            expected = expected.drop_nulls("p_value")  # `classes` appends the methods that have no p-value.
        assert_frame_equal(actual, expected, check_exact=True)
    assert result.summary.model_dump(exclude_none=True).items() <= full_result.summary.model_dump().items()
    assert set(result.diagnostics.notes) <= set(full_result.diagnostics.notes)
    assert "too few" not in join_notes(result)


def test_summary_round_trips_through_stored_keys(full_result):
    stored = full_result.summary.model_dump(mode="json", exclude_none=True)
    assert {"normalise", "library", "clustered", "explained", "gene_points"} <= set(stored)
    assert AnalysisSummary.model_validate(stored | {"noun": "cells"}) == full_result.summary


def test_profiles_do_not_depend_on_selected_analyses():
    table = build_well_table(["DMSO"] * 24 + ["a"] * 3)
    table = table.with_columns(pl.col(r"^f\d+$") + 30 * (pl.int_range(pl.len()) == 0))
    without_analyses = analyze_in_memory(table, analyses=[])
    assert "lie far from the others" in join_notes(without_analyses)
    assert_frame_equal(without_analyses.tables["profiles"], analyze_in_memory(table).tables["profiles"])


def test_unsupported_analyses_are_skipped_with_reasons():
    result = analyze_in_memory(build_well_table(SMALL_DESIGN), analyses=["quality", "times", "audit", "genes"])
    assert set(get_skip_reasons(result)) == {"quality", "times", "genes"}
    assert "plates" in result.tables


def test_dependencies_precede_their_dependents():
    names = list(ANALYSES)
    for index, analysis in enumerate(ANALYSES.values()):
        assert {dependency.name for dependency in analysis.dependencies} <= set(names[:index])


def test_unknown_analysis_is_rejected():
    with pytest.raises(SettingsError, match="'hits'"):
        AnalysisSettings.from_mapping({"analyses": "hit"})


def build_screen_stub(*analyses):
    return SimpleNamespace(
        by_well=SimpleNamespace(dataset=SimpleNamespace(settings=SimpleNamespace(analyses=analyses)))
    )


def test_analysis_receives_only_declared_inputs():
    received = []

    def record_inputs(inputs):
        received.append((list(inputs.auxiliary_tables), list(inputs.upstream_tables)))
        return AnalysisResult()

    registry = {
        "declared": Analysis(lambda inputs: AnalysisResult({"one": pl.DataFrame()})),
        "undeclared": Analysis(lambda inputs: AnalysisResult({"two": pl.DataFrame()})),
        "unneeded": Analysis(lambda inputs: AnalysisResult({"three": pl.DataFrame()})),
        "last": Analysis(
            record_inputs,
            dependencies=(Dependency("declared"), Dependency("unneeded", lambda screen, tables: False)),
            auxiliary_tables=("x", "absent"),
        ),
    }
    result = run_analyses(build_screen_stub("undeclared", "last"), dict.fromkeys("xy", pl.DataFrame()), registry)
    assert received == [(["x"], ["declared"])]
    assert list(result.tables) == ["one", "two"]


def test_failed_requirement_prevents_execution():
    def raise_not_testable(inputs):
        raise NotTestableError("From the function.")

    registry = {
        "checked": Analysis(raise_not_testable, (Requirement(lambda inputs: False, "From the requirement."),)),
        "silent": Analysis(raise_not_testable, (Requirement(lambda inputs: False),)),
        "unchecked": Analysis(raise_not_testable),
    }
    result = run_analyses(build_screen_stub(*registry), {}, registry)
    assert get_skip_reasons(result) == {"checked": "From the requirement.", "unchecked": "From the function."}
