"""False discoveries and power in each cell of the grid of simulated designs."""

from itertools import product

import numpy as np
import polars as pl

from benchmarks.calibration.designs import ARTIFACTS, LAYOUTS, build_dataset, simulate_screen
from wellscope.analyses.majority import select_library_reference
from wellscope.analyses.normalization import normalize_wells
from wellscope.analyses.preparation import PreparedScreen
from wellscope.analyses.readout import resolve_readout
from wellscope.analyses.verdicts import HIT, decide_verdicts

ACTIVITIES = {
    "none": (0.0, True),
    "10% shared": (0.1, True),
    "10% distinct": (0.1, False),
    "30% shared": (0.3, True),
    "30% distinct": (0.3, False),
}
"""The fraction of active compounds, and whether they share one phenotype."""
REPLICATE_COUNTS = (1, 2, 3, 4)
CELL_COLUMNS = ["layout", "artifact", "activity", "replicates"]
RESULT_COLUMNS = [*CELL_COLUMNS, "false_fraction", "has_hit", "power"]
_FULL_EFFECT = 0.9
"""Doses with at least this fraction of their compound's effect count toward power."""


def score_screen(screen, readout="f0"):
    """Return the false discovery proportion, whether anything was called, and the power (null without actives).

    The feature `readout` has the weight of an assay's own readout.
    """
    normalized, _ = normalize_wells(select_library_reference(build_dataset(screen))[0])
    verdicts = decide_verdicts(
        PreparedScreen(normalized, normalized, readout and resolve_readout(normalized, readout, "readout"))
    )
    effects = screen.wells["_effect"].to_numpy()[verdicts.first_indices]
    is_called, is_full = verdicts.calls == HIT, effects >= _FULL_EFFECT
    false_fraction = (is_called & (effects == 0)).sum() / max(is_called.sum(), 1)
    return float(false_fraction), bool(is_called.any()), float(is_called[is_full].mean()) if is_full.any() else None


def run_grid(screen_count, seed, layouts=LAYOUTS, artifacts=ARTIFACTS, activities=ACTIVITIES, replicates=None):
    """Return a row for each of `screen_count` screens in each cell."""
    rows = []
    for cell in product(layouts, artifacts, activities, replicates or REPLICATE_COUNTS):
        layout, artifact, activity, replicate_count = cell
        active_fraction, is_shared = ACTIVITIES[activity]
        rng = np.random.default_rng([seed, *repr(cell).encode()])
        for _ in range(screen_count):
            screen = simulate_screen(rng, layout, artifact, replicate_count, active_fraction, is_shared=is_shared)
            rows.append((*cell, *score_screen(screen)))
    return pl.DataFrame(rows, RESULT_COLUMNS, orient="row", schema_overrides={"power": pl.Float64})
