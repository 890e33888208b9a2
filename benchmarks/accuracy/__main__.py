"""python -m benchmarks.accuracy DATA [CHECK...]"""

import argparse
from pathlib import Path

from benchmarks.accuracy import (
    classifiers,
    curves,
    discovery,
    features,
    hits,
    images,
    nuclei,
    simulated_images,
)
from benchmarks.datasets import DATA_HELP
from benchmarks.metrics import print_metrics

CHECKS = {
    "translocation": images.check_translocation,
    "transfluor": images.check_transfluor,
    "focus": images.check_focus,
    "nuclei": nuclei.check_nuclei,
    "cellprofiler": features.check_cellprofiler_features,
    "bbbc021": hits.check_bbbc021,
    "bbbc021_sham": hits.check_bbbc021_shams,
    "columbus": hits.check_columbus_wells,
    "columbus_cells": hits.check_columbus_cells,
    "other_screens": hits.check_other_screens,
    "curves": curves.check_curves,
    "hill": classifiers.check_hill_classifiers,
    "weka": classifiers.check_cfs_subsets,
    "clustering": discovery.check_clustering,
    "limma": discovery.check_expression,
    "planted_cells": simulated_images.check_cells,
    "planted_spots": simulated_images.check_spots,
    "planted_neurons": simulated_images.check_neurons,
    "planted_organoids": simulated_images.check_organoids,
    "planted_colonies": simulated_images.check_colonies,
}


def main():
    parser = argparse.ArgumentParser(description="Print the accuracy metrics as a Markdown table.")
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("checks", nargs="*", choices=CHECKS, help="default: all")
    options = parser.parse_args()
    print_metrics([CHECKS[name] for name in options.checks or CHECKS], options.data)


if __name__ == "__main__":
    main()
