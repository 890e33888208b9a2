"""False discoveries and power with real noise: DMSO wells are relabeled as treatments, and some are spiked."""

from itertools import product

import numpy as np
import polars as pl

import wellscope as ws
from benchmarks.calibration.designs import SimulatedScreen, draw_phenotypes
from benchmarks.calibration.hits import ACTIVITIES, RESULT_COLUMNS, score_screen
from wellscope.readers.tables.column_names import is_non_feature_column

_SHIFT_SD = 5
_KEYS = {"Metadata_Plate": "plate", "Metadata_Well": "well"}


def read_bbbc021_controls(data_directory):
    """Return the 330 DMSO wells of 55 plates. Consecutive plates are replicates."""
    directory = data_directory / "tables/bbbc021"
    controls = ws.read_platemap(directory / "platemap.csv").filter(treatment="DMSO").select("plate", "well")
    table = ws.read_table(directory / "ljosa_jbiomolscreen_2013_per_well_mean.csv.gz").rename(_KEYS)
    return table.join(controls, on=["plate", "well"]).sort("plate", "well")


def read_jump_controls(data_directory):
    """Return the 64 DMSO wells of each of 4 plates with one layout."""
    directory = data_directory / "tables/profiles-jump-target2"
    controls = ws.read_platemap(directory / "platemap.csv").filter(treatment="DMSO").select("well").unique()
    table = ws.read_table(directory / "profiles.parquet").rename(_KEYS)
    return table.join(controls, on="well").sort("plate", "well")


SOURCES = {"BBBC021": (read_bbbc021_controls, 2), "JUMP": (read_jump_controls, 32)}
"""The reader of each set, and how many of a plate's wells become samples."""


def relabel_controls(rng, controls, sample_count, replicate_count, active_fraction, is_shared, *, is_fixed):
    """Return a screen with replicates on `replicate_count` consecutive plates; if `is_fixed`, at one position."""
    plates = controls.partition_by("plate", maintain_order=True)
    parts = []
    for start in range(0, len(plates) - replicate_count + 1, replicate_count):
        positions = rng.choice(plates[start]["well"], sample_count, replace=False)
        for plate in plates[start : start + replicate_count]:
            if not is_fixed:
                positions = rng.choice(plate["well"], sample_count, replace=False)
            codes = {well: start // replicate_count * sample_count + index for index, well in enumerate(positions)}
            parts.append(plate.with_columns(_compound=pl.col("well").replace_strict(codes, default=-1)))
    table = pl.concat(parts)
    compounds = table["_compound"].to_numpy()
    names = [name for name in controls.select(pl.selectors.numeric()).columns if not is_non_feature_column(name)]
    features = pl.col(names)
    scales = table.select((features - features.mean().over("plate")).std()).to_numpy()[0]
    compound_count = compounds.max() + 1
    is_active = (compounds >= 0) & (rng.permutation(compound_count) < active_fraction * compound_count)[compounds]
    phenotypes = draw_phenotypes(rng, compound_count, len(names))[np.zeros_like(compounds) if is_shared else compounds]
    values = table.select(names).to_numpy() + _SHIFT_SD * scales * is_active[:, None] * phenotypes
    treatment = pl.when(pl.col("_compound") < 0).then(pl.lit("DMSO")).otherwise(pl.format("c{}", "_compound"))
    wells = table.select("plate", "well", treatment=treatment, count=pl.lit(None, pl.Int64), _effect=is_active * 1.0)
    return SimulatedScreen(wells, values[:, scales > 0])


def run_real_noise(data_directory, screen_count, seed, replicate_counts=(1, 2, 4)):
    """Return a row for each of `screen_count` relabelings in each cell. The layout is the name of the set."""
    rows = []
    for name, (read_controls, sample_count) in SOURCES.items():
        controls = read_controls(data_directory)
        for positions, activity, replicate_count in product(("random", "fixed"), ACTIVITIES, replicate_counts):
            if replicate_count == 1 and positions == "fixed":
                continue
            cell = (name, f"{positions} positions", activity, replicate_count)
            rng = np.random.default_rng([seed, *repr(cell).encode()])
            for _ in range(screen_count):
                screen = relabel_controls(
                    rng, controls, sample_count, replicate_count, *ACTIVITIES[activity], is_fixed=positions == "fixed"
                )
                rows.append((*cell, *score_screen(screen, readout=None)))
    return pl.DataFrame(rows, RESULT_COLUMNS, orient="row", schema_overrides={"power": pl.Float64})
