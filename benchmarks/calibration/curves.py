"""The coverage of EC50 intervals and the rate of false EC50s, over the grid of simulated dose-response designs.

Run `python -m benchmarks.calibration.curves --help`.
"""

import argparse
from itertools import product

import numpy as np
import polars as pl

from benchmarks.calibration.designs import ARTIFACTS, LAYOUTS, analyze_screen, simulate_screen

_DOSE_LAYOUTS = tuple(layout for layout in LAYOUTS if layout != "library")
_REPLICATE_COUNTS = (1, 2, 3, 4)
_CELL_COLUMNS = ("layout", "artifact", "replicates")
_ACTIVE_FRACTION = 0.75
_EFFECT_SD = 10
"""That of the positive controls, which gives an assay with a Z′ of 0.4."""
_MIN_COVERAGE = 0.88


def simulate_curves(seed, layout, artifact, replicate_count, readout):
    """Return the `readout` curves of one simulated screen, with `_ec50`: the true EC50, or null if inert."""
    rng = np.random.default_rng([seed, LAYOUTS.index(layout), ARTIFACTS.index(artifact), replicate_count])
    screen = simulate_screen(rng, layout, artifact, replicate_count, _ACTIVE_FRACTION, effect_sd=_EFFECT_SD)
    curves = analyze_screen(screen, readout=readout, analyses="curves").tables["curves"].filter(readout=readout)
    truth = screen.wells.select("treatment", "_ec50").unique("treatment")
    estimates = curves.select("treatment", "ec50", "ec50_low", "ec50_high").fill_nan(None).join(truth, on="treatment")
    return estimates.with_columns(layout=pl.lit(layout), artifact=pl.lit(artifact), replicates=replicate_count)


def summarize_curves(curves, columns):
    """Return the rates for each combination of `columns`. A missing limit of an interval is an open end."""
    truth = pl.col("_ec50")
    is_active = truth.is_not_null()
    has_ec50 = pl.col("ec50").is_not_null()
    is_closed = pl.col("ec50_low").is_not_null() & pl.col("ec50_high").is_not_null()
    is_covered = truth.is_between(pl.col("ec50_low").fill_null(0), pl.col("ec50_high").fill_null(np.inf))
    rates = {
        "intervals": (is_active & has_ec50).sum(),
        "coverage": is_covered.filter(is_active & has_ec50).mean(),
        "closed_coverage": is_covered.filter(is_active & is_closed).mean(),
        "with_ec50": has_ec50.filter(is_active).mean(),
        "with_both_limits": is_closed.filter(is_active).mean(),
        "median_width_fold": (pl.col("ec50_high") / pl.col("ec50_low")).filter(is_active).median(),
        "inert_with_ec50": has_ec50.filter(~is_active).mean(),
    }
    return curves.group_by(columns, maintain_order=True).agg(**rates) if columns else curves.select(**rates)


def main():
    """Print the pooled rates, those for each factor of the grid, and the cells with the lowest coverage."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--screens", type=int, default=8, help="screens in each cell; each has 6 active compounds")
    parser.add_argument("--readout", choices=("f0", "distance"), default="f0", help="one feature, or all of them")
    arguments = parser.parse_args()
    grid = product(range(arguments.screens), _DOSE_LAYOUTS, ARTIFACTS, _REPLICATE_COUNTS)
    curves = pl.concat(simulate_curves(*cell, arguments.readout) for cell in grid)
    cells = summarize_curves(curves, _CELL_COLUMNS).sort("coverage", nulls_last=True)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="ASCII_MARKDOWN"):
        for columns in ([], *([column] for column in _CELL_COLUMNS)):
            print(summarize_curves(curves, columns))
        print(cells.head(8))
    print(
        f"Cells with a coverage below {_MIN_COVERAGE:.0%}: {(cells['coverage'] < _MIN_COVERAGE).sum()} of {len(cells)}"
    )


if __name__ == "__main__":
    main()
