"""python -m benchmarks.calibration [--screens COUNT] [--data DATA] [--csv FILE]

Prints the false discovery rate and the power of hit calling over the grid of simulated designs and, with the public
data, on relabeled DMSO wells. `python -m benchmarks.calibration.curves` checks the EC50 intervals.
"""

import argparse
from pathlib import Path

import polars as pl
from scipy.special import bdtrc

from benchmarks.calibration.designs import LAYOUTS
from benchmarks.calibration.hits import CELL_COLUMNS, run_grid
from benchmarks.calibration.real_noise import run_real_noise
from benchmarks.datasets import DATA_HELP

_MAX_FALSE_DISCOVERY_RATE = 0.075
_MAX_ANY_HIT_RATE = 0.1
_MIN_POWER = 0.8


def summarize_groups(screens):
    """Return the rates of each layout and artifact, with and without replicates."""
    is_null = pl.col("activity") == "none"
    replicates = pl.when(pl.col("replicates") == 1).then(pl.lit("1")).otherwise(pl.lit("2 or more"))
    return screens.group_by("layout", "artifact", replicates.alias("replicates"), maintain_order=True).agg(
        screens=pl.len(),
        any_hit_without_actives=pl.col("has_hit").filter(is_null).mean(),
        false_discovery_rate=pl.col("false_fraction").filter(~is_null).mean(),
        power=pl.col("power").mean(),
    )


def find_missed_cells(screens):
    """Return the cells whose estimate misses a target, and whether the miss is beyond sampling error at 5%."""
    cells = screens.group_by(CELL_COLUMNS, maintain_order=True).agg(
        screens=pl.len(),
        rate=pl.col("false_fraction").mean(),
        error=pl.col("false_fraction").std() / pl.len().sqrt(),
        power=pl.col("power").mean(),
    )
    is_null = pl.col("activity") == "none"
    hit_counts = (cells["rate"] * cells["screens"]).round().cast(int)
    binomial_p_values = pl.Series(bdtrc(hit_counts - 1, cells["screens"], _MAX_ANY_HIT_RATE))
    lacks_power = ((pl.col("replicates") > 1) & (pl.col("power") < _MIN_POWER)).fill_null(False)
    is_significant = (
        pl.when(is_null)
        .then(binomial_p_values < 0.05)
        .otherwise(pl.col("rate") - 1.645 * pl.col("error") > _MAX_FALSE_DISCOVERY_RATE)
    )
    limit = pl.when(is_null).then(_MAX_ANY_HIT_RATE).otherwise(_MAX_FALSE_DISCOVERY_RATE)
    cells = cells.with_columns(beyond_sampling_error=is_significant | lacks_power).drop("error")
    return cells.filter((pl.col("rate") > limit) | lacks_power)


def main():
    parser = argparse.ArgumentParser(description="Print the false discovery rate and the power of hit calling.")
    parser.add_argument("--screens", type=int, default=10, help="for each cell (default: 10)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--layouts", nargs="*", choices=LAYOUTS, default=LAYOUTS, help="default: all")
    parser.add_argument("--data", type=Path, help=DATA_HELP)
    parser.add_argument("--csv", type=Path, help="also write a row for each screen here")
    options = parser.parse_args()
    parts = [run_grid(options.screens, options.seed, options.layouts)] if options.layouts else []
    if options.data:
        parts.append(run_real_noise(options.data, options.screens, options.seed))
    screens = pl.concat(parts)
    if options.csv:
        screens.write_csv(options.csv)
    missed = find_missed_cells(screens)
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(summarize_groups(screens))
        print(f"\n{len(missed)} of {screens.n_unique(CELL_COLUMNS)} cells miss a target:\n{missed}")


if __name__ == "__main__":
    main()
