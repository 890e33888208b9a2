"""Whole runs on real plates of images."""

import shutil

import polars as pl

import wellscope as ws
from benchmarks.datasets import BBBC013_DIRECTORY
from benchmarks.metrics import Metric

_EXPECTED_EC50S = {"wortmannin": 8.5, "LY294002": 3.5}
"""In nM and µM respectively."""
_EC50_TOLERANCE_FACTOR = 2


def _run_screen(directory, output_directory, assay):
    return ws.run(directory / "images", directory / "platemap.csv", output_directory, assay=assay)


def _get_readout_quality(results):
    return results.quality.filter(control="positive", readout=results.facts["readout"]).row(0, named=True)


def _get_ec50(results, treatment):
    return results.curves.filter(readout=results.facts["readout"], treatment=treatment)["ec50"].item()


def _build_ec50_metric(label, actual, expected):
    return Metric(label, actual, expected / _EC50_TOLERANCE_FACTOR, expected * _EC50_TOLERANCE_FACTOR)


def _flag_excluded_fields(results):
    return (results.fields["Metadata_Status"] != "ok").to_numpy()


def check_translocation(data_directory, temporary_directory):
    """Yield Z′, EC50s and hits of BBBC013, from the cells and voxels assays."""
    directory = data_directory / BBBC013_DIRECTORY
    cell_results = _run_screen(directory, temporary_directory / "cells", "cells")
    voxel_results = _run_screen(directory, temporary_directory / "voxels", "voxels")
    yield Metric("BBBC013: Z′", _get_readout_quality(cell_results)["z_prime"], min_value=0.8)
    for compound, expected_ec50 in _EXPECTED_EC50S.items():
        cell_ec50 = _get_ec50(cell_results, compound)
        voxel_ec50 = _get_ec50(voxel_results, compound)
        yield _build_ec50_metric(f"BBBC013: EC50 of {compound}", cell_ec50, expected_ec50)
        yield _build_ec50_metric(f"BBBC013, voxels: EC50 of {compound}", voxel_ec50, cell_ec50)
    top_doses = cell_results.hits.sort("dose").group_by("treatment").tail(3)
    yield Metric("BBBC013: hits among the three top doses of each", top_doses["hit"].sum(), min_value=6)
    yield Metric("BBBC013: fields left out", _flag_excluded_fields(cell_results).sum(), max_value=2)
    yield Metric("BBBC013, voxels: Z′", _get_readout_quality(voxel_results)["z_prime"], min_value=0.6)

    platemap = ws.read_platemap(directory / "platemap.csv")
    for row_range in ("A-D", "E-H"):
        half_platemap = platemap.filter(pl.col("well").str.contains(f"^[{row_range}]"))
        quality = _get_readout_quality(ws.analyze(cell_results.path, half_platemap, analyses="quality"))
        interval = f"{quality['z_prime_low']:.2f} to {quality['z_prime_high']:.2f}"
        yield Metric(f"BBBC013: Z′ of rows {row_range} alone (95%: {interval})", quality["z_prime"], min_value=0.85)


def check_transfluor(data_directory, temporary_directory):
    """Yield the hit counts of BBBC016 at its highest and lowest doses."""
    directory = data_directory / "images/screen-bbbc016-transfluor"
    hits = _run_screen(directory, temporary_directory / "out", "puncta").hits
    high_doses = hits.filter(pl.col("dose").is_in([10.0, 30.0]))
    low_doses = hits.filter(pl.col("dose") <= 0.3)
    yield Metric("BBBC016: hits among doses 10 and 30", high_doses["hit"].sum(), min_value=2)
    yield Metric("BBBC016: hits among doses up to 0.3", low_doses["hit"].sum(), max_value=0)


def check_focus(data_directory, temporary_directory):
    """Yield the counts of excluded fields in plates that hold one defocused and all sharp BBBC006 fields."""
    directory = data_directory / "images/qc-focus-bbbc006"
    sharp_paths = sorted((directory / "sharp").iterdir())
    defocused_paths = sorted((directory / "defocused").iterdir())
    true_positive_count = 0
    false_positive_count = 0
    for index, defocused_path in enumerate(defocused_paths):
        image_directory = temporary_directory / str(index)
        image_directory.mkdir()
        for column, path in enumerate([defocused_path, *sharp_paths], start=1):
            shutil.copy(path, image_directory / f"B{column:02d}{path.suffix}")
        results = ws.run(image_directory, out=temporary_directory / f"out{index}", features="basic", analyses=[])
        is_excluded = _flag_excluded_fields(results)
        true_positive_count += int(is_excluded[0])
        false_positive_count += is_excluded[1:].sum()
    label = "BBBC006: defocused fields flagged, each alone among the sharp"
    yield Metric(label, true_positive_count, min_value=len(defocused_paths))
    yield Metric("BBBC006: sharp fields flagged", false_positive_count, max_value=0)
