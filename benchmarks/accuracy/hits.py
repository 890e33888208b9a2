"""Hits, mechanisms and plate quality on real tables, against published values, cellHTS2 and R."""

import numpy as np
import polars as pl
from scipy.stats import spearmanr

import wellscope as ws
from benchmarks.datasets import read_csv
from benchmarks.metrics import Metric
from wellscope.profiles.aggregation import compute_ks_distance

_BBBC021_TABLE = "tables/bbbc021/ljosa_jbiomolscreen_2013_per_well_mean.csv.gz"
_BBBC021_PLATEMAP = "tables/bbbc021/platemap.csv"
_SHAM_DRAW_COUNT = 40
_SHAM_REPLICATE_COUNT = 3
_R_QUALITY_COLUMNS = {
    "z_prime": "z_prime",
    "robust_z_prime": "robust_z_prime",
    "cv_control": "cv_positive",
    "cv_negative": "cv_negative",
    "signal_to_background": "signal_to_background",
}
"""The reference's name for each column of the `quality` table."""


def check_bbbc021(data_directory, temporary_directory):
    """Yield the mechanism accuracy and the fraction of active treatments of BBBC021."""
    platemap_path = data_directory / _BBBC021_PLATEMAP
    results = ws.analyze(data_directory / _BBBC021_TABLE, platemap_path, temporary_directory / "out")
    accuracy_rows = results.table("mechanism_accuracy").rows()
    for (validation, correct_count, total_count), min_count in zip(accuracy_rows, (94, 64), strict=True):
        yield Metric(f"BBBC021: mechanisms right of {total_count}, {validation}", correct_count, min_value=min_count)
    yield Metric("BBBC021: treatments with p < 0.01", (results.hits["p_value"] < 0.01).mean(), min_value=0.9)


def _assign_sham_treatments(controls, seed):
    """Return `controls` with one random well of each plate as a sham replicate. Consecutive plates share a sham."""
    is_sham = pl.int_range(pl.len()).shuffle(seed).over("plate") == 0
    shuffled = controls.sample(fraction=1, shuffle=True, seed=seed)
    wells = shuffled.with_columns(is_sham=is_sham).sort("batch", "plate", "well")
    sham_index = (pl.col("is_sham").cum_sum() - 1) // _SHAM_REPLICATE_COUNT
    treatment = pl.when("is_sham").then("sham" + sham_index.cast(pl.String)).otherwise("treatment")
    return wells.with_columns(treatment=treatment, dose=None).drop("is_sham")


def check_bbbc021_shams(data_directory, temporary_directory):
    """Yield the false positive rate among sham treatments that consist of BBBC021's DMSO wells."""
    table_path = temporary_directory / "wells.parquet"
    ws.read_table(data_directory / _BBBC021_TABLE).write_parquet(table_path)
    platemap = ws.read_platemap(data_directory / _BBBC021_PLATEMAP)
    controls = platemap.filter(treatment="DMSO").drop("mechanism").sort("batch", "plate", "well")
    p_values = []
    for seed in range(_SHAM_DRAW_COUNT):
        sham_platemap = _assign_sham_treatments(controls, seed)
        hits = ws.analyze(table_path, sham_platemap, temporary_directory / "out", analyses="hits").hits
        p_values.extend(hits.filter(n_wells=_SHAM_REPLICATE_COUNT)["p_value"])
    false_positive_rate = np.mean(np.array(p_values) < 0.01)
    yield Metric(f"BBBC021: {len(p_values)} sham treatments with p < 0.01", false_positive_rate, max_value=0.02)


def check_columbus_wells(data_directory, temporary_directory):
    """Yield the hit rate of an siRNA screen, and the agreement of its scores with cellHTS2."""
    directory = data_directory / "tables/columbus-sirna-screen/primary"
    inputs = (directory / "export", directory / "platemap.csv")
    profile_hits = ws.analyze(*inputs, temporary_directory / "all", analyses="hits").hits
    yield Metric("Columbus: siRNAs that are hits", profile_hits["hit"].mean(), max_value=0.15)

    expected = read_csv(directory / "reference/cellhts2_toptable_area.txt.gz", separator="\t", null_values="NA")
    residuals = []
    for plate in expected.sort("position").partition_by("plate"):
        sample_values = np.where(plate["wellAnno"] == "sample", plate["raw_r1_ch1"], np.nan).reshape(16, 24)
        residuals.append(ws.profiles.b_score(sample_values).ravel() - plate["normalized_r1_ch1"].to_numpy())
    max_residual = np.nanmax(np.abs(residuals))
    yield Metric("Columbus: B-scores' largest difference from cellHTS2's", max_residual, max_value=0.001)

    area_hits = ws.analyze(*inputs, temporary_directory / "area", readout="Nucleus Area", analyses="hits").hits
    scores = area_hits.join(expected.select(reagent="siRNAID", expected_score="score"), on="reagent")
    scores = scores.drop_nulls(["score", "expected_score"])
    correlation = spearmanr(scores["score"], scores["expected_score"]).statistic
    yield Metric("Columbus: Spearman with cellHTS2's scores of nuclear area", correlation, min_value=0.95)


def _select_sorted_values(cells, wells, feature):
    return np.sort(cells.filter(pl.col("Metadata_Well").is_in(wells))[feature].fill_nan(None).drop_nulls())


def check_columbus_cells(data_directory, temporary_directory):
    """Yield the errors of plate quality statistics and Kolmogorov-Smirnov distances, against R."""
    directory = data_directory / "tables/columbus-sirna-screen/single-cell"
    table_path = directory / "cells.parquet"
    results = ws.analyze(table_path, directory / "platemap.csv", temporary_directory / "out", analyses="quality")
    expected = read_csv(directory / "reference/plate_qc.csv").rename(lambda name: f"R {name}")
    joined = results.quality.join(expected, left_on=["control", "readout"], right_on=["R positive", "R feature"])
    errors = [np.abs(joined[name] / joined[f"R {r_name}"] - 1).max() for name, r_name in _R_QUALITY_COLUMNS.items()]
    label = f"Z′, CV and S/B of {len(joined)} pairs: largest relative difference from R"
    yield Metric(label, max(errors), max_value=1e-4)

    cells = ws.read_table(table_path)
    negative_wells = results.table("readouts").filter(role="negative")["well"].to_list()
    ks_errors = []
    for row in read_csv(directory / "reference/ks_control_wells.csv").to_dicts():
        well = f"{row['WellName'][0]}{int(row['WellName'][1:]):02d}"
        well_values = _select_sorted_values(cells, [well], row["feature"])
        control_values = _select_sorted_values(cells, negative_wells, row["feature"])
        distance = compute_ks_distance(well_values, control_values, is_subset=well in negative_wells)
        ks_errors.append(abs(abs(distance) - row["ks_d"]))
    yield Metric("KS distances: largest difference from R", max(ks_errors), max_value=1e-9)


def check_other_screens(data_directory, temporary_directory):
    """Yield one known outcome each of a Cell Painting plate, a neutralization assay and a time lapse."""
    lincs_path = data_directory / "tables/lincs/SQ00015054_normalized_feature_select.csv.gz"
    lincs_hits = ws.analyze(lincs_path, out=temporary_directory / "lincs", analyses="hits").hits
    inhibitors = lincs_hits.filter(n_wells=12)  # No other treatment has 12 wells.
    yield Metric("LINCS: proteasome inhibitors that are hits", inhibitors["hit"].sum(), min_value=2)

    directory = data_directory / "tables/harmony-exports/neutralisation"
    controls = {"negative": "virus_only", "positive": "no_virus"}
    curves = ws.analyze(directory, directory / "platemap.csv", temporary_directory / "sera", controls=controls).curves
    has_estimate = curves["titre"].is_not_null() | curves["bound"].is_not_null()
    yield Metric("Neutralisation: sera with a titre or a bound", has_estimate.mean(), min_value=1)

    time_lapse = ws.analyze(data_directory / "tables/harmony-exports/timelapse", out=temporary_directory / "times")
    condition_count = time_lapse.hits.select(time_lapse.facts["group_by"]).n_unique()
    yield Metric("Time lapse: conditions kept apart", condition_count, min_value=2)
