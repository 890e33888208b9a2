"""Curation through `ws.analyze`, on the stored measurements of a small plate."""

import shutil

import numpy as np
import polars as pl
import pytest

import wellscope as ws


def test_additional_statistics_find_the_same_hit(plate_copy):
    results = ws.analyze(plate_copy / "results", profiles={"statistics": ["mean", "sd", "mad", "ks"]}, analyses="hits")
    assert results.hits["treatment"][0] == "active"
    assert len(results.profiles) == 16
    assert {f"Nuclei_AreaShape_Area{suffix}" for suffix in ("", "_SD", "_MAD", "_KS")} <= set(results.wells.columns)


def test_gates_need_no_images(plate_copy):
    shutil.rmtree(plate_copy / "images")
    gates = {"moved": "NucleusToRing_GFP > p99 and Nuclei_AreaShape_Area > 20"}
    results = ws.analyze(plate_copy / "results", gates=gates, analyses="hits")
    fractions = dict(results.wells.group_by("Metadata_treatment").agg(pl.col("Class_moved_Share").mean()).rows())
    assert fractions["active"] > 0.95
    assert fractions["inert"] < 0.1
    assert results.objects["Metadata_Class_moved"].mean() == pytest.approx(6 / 16, abs=0.08)
    assert "Cells_AreaShape_Area_Inmoved" in results.wells
    assert "Cytoplasm_AreaShape_Area_Inmoved" not in results.wells


def test_segmentation_filter_is_audited_and_deletes_no_object(plate_copy):
    objects = ws.open_results(plate_copy / "results").objects
    is_large = pl.col("Nuclei_AreaShape_Area") > pl.col("Nuclei_AreaShape_Area").quantile(0.7)
    label = pl.when(is_large).then(pl.lit("poor")).otherwise(pl.lit("well"))
    labels = objects[::2].select(well="Metadata_Well", object="Metadata_Object", label=label)
    labels.write_csv(plate_copy / "labels.csv")
    results = ws.analyze(plate_copy / "results", curate={"labels": str(plate_copy / "labels.csv")})
    assert results.table("audit_dropped")["dropped"].mean() == pytest.approx(0.3, abs=0.12)
    histogram = results.table("audit_dna")
    rejected_content = np.average(histogram["dna_content"], weights=histogram["dropped"])
    assert rejected_content > np.average(histogram["dna_content"], weights=histogram["kept"]) + 1
    assert len(results.objects) == len(objects)
