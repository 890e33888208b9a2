"""The summary's wording, from small tables."""

import polars as pl
import pytest
from helpers import analyze_table, build_well_table

from wellscope.results.manifest import RunManifest
from wellscope.results.summary import summarize_results


class StubResults:
    def __init__(self, manifest, tables):
        self.manifest = manifest
        self.tables = tables

    def has(self, name):
        return name in self.tables and len(self.tables[name]) > 0

    def table(self, name):
        return self.tables[name]


def summarize_by_page(z_primes=(), object_count=3, **tables):
    quality = pl.DataFrame({"z_prime": pl.Series(z_primes, dtype=pl.Float64)})
    default_tables = {
        "readouts": pl.DataFrame({"plate": "P1", "found": [object_count, 0]}),
        "features": pl.DataFrame({"name": ["area"]}),
        "quality": quality.with_columns(control=pl.lit("positive"), readout=pl.lit("area")),
        "hits": pl.DataFrame(),
    }
    traits = {"object_type": "colonies"}
    workflow = {"assay": "", "traits": traits, "primary_set": "", "object_sets": [], "steps": [], "channel_colors": {}}
    results = StubResults(RunManifest(workflow=workflow, summary={"readout": "area"}), default_tables | tables)
    return {item.page: item for item in summarize_results(results)}


@pytest.mark.parametrize(
    ("z_primes", "value", "severity"),
    [
        ([], "Cannot tell", ""),
        ([0.5], "Yes: Z′ 0.50", "good"),
        ([-1.0, 0.2, 0.9], "Marginally: Z′ 0.20", ""),
        ([0.0], "No: Z′ 0.00", "poor"),
    ],
)
def test_quality_classifies_median_z_prime(z_primes, value, severity):
    item = summarize_by_page(z_primes)["quality"]
    assert item.value == value
    assert item.severity == severity


@pytest.mark.parametrize(("object_count", "expected"), [(1, "1 colony"), (1200, "1,200 colonies")])
def test_object_count_agrees_in_number(object_count, expected):
    assert summarize_by_page(object_count=object_count)["plates"].value == expected


def test_failed_fields_are_counted_and_flagged():
    item = summarize_by_page(fields=pl.DataFrame({"Metadata_Status": ["ok", "failed", "excluded"]}))["plates"]
    assert item.detail.endswith("1 of 3 fields failed. 1 field left out for quality.")
    assert item.severity == "poor"


def test_hits_are_listed_apart_from_toxic_treatments():
    hits = pl.DataFrame(
        {"treatment": ["a", "b", "c"], "call": ["hit", "toxic", "no effect seen"], "hit": [True, False, False]}
    )
    item = summarize_by_page(hits=hits)["hits"]
    assert item.value == "1 of 3"
    assert item.detail == "a. Toxic: b."


def test_hits_without_p_values_are_not_testable():
    hits = pl.DataFrame({"treatment": ["a"], "hit": [None]})
    assert summarize_by_page(hits=hits)["hits"].value == "Not testable"


def test_hits_that_were_not_selected_do_not_blame_the_design(tmp_path):
    results = analyze_table(tmp_path, build_well_table(["DMSO"] * 24 + ["drug"] * 4), analyses=["quality"])
    assert "Hits: Not run" in repr(results)
    assert "too few" not in repr(results)
