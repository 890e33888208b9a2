"""Simulated well tables with few controls and many correlated features."""

from math import ceil

import numpy as np
import polars as pl

from wellscope.plates.wells import format_well_name

_FEATURE_COUNT = 200
_FACTOR_COUNT = 8
_REPLICATE_COUNT = 3
_SHAM_TREATMENTS = [f"sham{index}" for index in range(24)]
_ACTIVE_TREATMENTS = [f"true{index}" for index in range(6)]
_SHIFTED_FEATURE_COUNT = 20
_SHIFT_SD = 5
_EXPERIMENT_OFFSET_SD = 2
_EDGE_OFFSET_SD = 1.5
_INDEPENDENT_NOISE_SD = 0.7
"""Before each feature is scaled to unit variance."""


def _draw_treatment_shift(rng):
    signs = rng.choice([-1, 1], _FEATURE_COUNT)
    is_shifted = rng.permutation(_FEATURE_COUNT) < _SHIFTED_FEATURE_COUNT
    return np.where(is_shifted, _SHIFT_SD * signs, 0)


def _draw_correlated_noise(rng, loadings):
    values = rng.normal(size=_FACTOR_COUNT) @ loadings + _INDEPENDENT_NOISE_SD * rng.normal(size=_FEATURE_COUNT)
    return values / np.sqrt(_INDEPENDENT_NOISE_SD**2 + (loadings**2).sum(axis=0))


def simulate_wells(rng, control_count, confounder):
    """Return a table of wells with correlated features, on 384-well plates.

    Treatments named `true*` shift a tenth of the features by 5 SD, and `sham*` shift none. `confounder` is "an edge
    effect" or "experiments". With the latter, each of a treatment's three replicates is on a separate plate.
    """
    experiment_count = _REPLICATE_COUNT if confounder == "experiments" else 1
    loadings = rng.normal(size=(_FACTOR_COUNT, _FEATURE_COUNT)) / 4
    shifts = {treatment: _draw_treatment_shift(rng) for treatment in _ACTIVE_TREATMENTS}
    treatments = ["DMSO"] * ceil(control_count / experiment_count)
    treatments += (_SHAM_TREATMENTS + _ACTIVE_TREATMENTS) * (_REPLICATE_COUNT // experiment_count)
    rows = []
    for experiment in range(experiment_count):
        experiment_offset = rng.normal(0, _EXPERIMENT_OFFSET_SD, _FEATURE_COUNT)
        edge_offset = rng.normal(0, _EDGE_OFFSET_SD, _FEATURE_COUNT)
        for treatment, well_index in zip(treatments, rng.permutation(384), strict=False):
            row, column = divmod(int(well_index), 24)
            values = _draw_correlated_noise(rng, loadings) + shifts.get(treatment, 0)
            if confounder == "experiments":
                values += experiment_offset
            elif confounder == "an edge effect" and (row in (0, 15) or column in (0, 23)):
                values += edge_offset
            rows.append((f"plate{experiment}", format_well_name(row, column), treatment, str(experiment), *values))
    feature_names = [f"f{index}" for index in range(_FEATURE_COUNT)]
    return pl.DataFrame(rows, ["plate", "well", "treatment", "replicate", *feature_names], orient="row")
