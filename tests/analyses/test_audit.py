import numpy as np
import polars as pl
import pytest
from analysis_fixtures import analyze_in_memory, build_object_table, join_notes
from helpers import build_well_table

import wellscope as ws
from wellscope.core.features import FeatureSpec
from wellscope.core.traits import AssayTraits


def test_audit_detects_planted_filter_bias():
    """The filter drops 70% under `biased`, else 20%. Dropped cells have 4N DNA, and only kept cells respond in f0."""
    rng = np.random.default_rng(0)
    treatments = np.array(["DMSO"] * 8 + ["biased"] * 4 + ["active"] * 4)
    well_indices = np.repeat(np.arange(16), 200)
    dropped_counts = np.where(treatments == "biased", 140, 40)
    is_dropped = np.tile(np.arange(200), 16) < dropped_counts[well_indices]
    values = rng.normal(10, 1, (len(well_indices), 2))
    values[(treatments[well_indices] != "DMSO") & ~is_dropped, 0] += 2
    objects = build_object_table(values, well_indices, is_dropped, np.where(is_dropped, 4.05, 2.05))
    result = analyze_in_memory(
        build_well_table(treatments.tolist(), 2).with_columns(count=pl.Series(200 - dropped_counts), found=200),
        features=[FeatureSpec("f0", "Intensity", "", "", channels=("DNA_1",)), FeatureSpec("f1", "AreaShape", "", "")],
        object_tables=[objects],
        traits=AssayTraits(channels=("DNA_1",)),
        analyses="audit",
    )
    tables = result.tables
    assert tables["audit_dropped"]["dropped"].to_list() == pytest.approx([0.2, 0.7, 0.2])
    assert "drops far more cells under biased:" in join_notes(result)
    assert tables["audit_dna"].filter(pl.col("dropped") > 0).rows() == [(4.0625, 0, dropped_counts.sum())]
    assert tables["audit_features"].select("channel", "sensitive").rows() == [("DNA_1", True), (None, False)]
    responses = tables["audit_responses"].filter(feature="f0")
    assert responses["kept"].to_list() == pytest.approx([0.68, 0.68], abs=0.08)  # Normal, 2 SD apart.
    assert responses["dropped"].abs().max() < 0.2


def test_filter_trained_from_labels_is_audited(plate_copy):
    objects = ws.open_results(plate_copy / "results").objects
    is_large = pl.col("Nuclei_AreaShape_Area") > pl.col("Nuclei_AreaShape_Area").quantile(0.7)
    label = pl.when(is_large).then(pl.lit("poor")).otherwise(pl.lit("well"))
    objects[::2].select(well="Metadata_Well", object="Metadata_Object", label=label).write_csv(
        plate_copy / "labels.csv"
    )
    results = ws.analyze(plate_copy / "results", curate={"labels": str(plate_copy / "labels.csv")}, analyses="audit")
    assert results.table("audit_dropped")["dropped"].mean() == pytest.approx(0.3, abs=0.12)
    histogram = results.table("audit_dna")
    kept_mean = np.average(histogram["dna_content"], weights=histogram["kept"])
    assert np.average(histogram["dna_content"], weights=histogram["dropped"]) > kept_mean + 1
    assert len(results.objects) == len(objects)
