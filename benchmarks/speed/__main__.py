"""python -m benchmarks.speed [--peers PYTHON] [--data DATA] [BENCHMARK...]"""

import argparse
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.datasets import DATA_HELP
from benchmarks.metrics import print_metrics
from benchmarks.speed import discovery, fields, interfaces, runs, tables, voxels

BENCHMARKS = {
    "features": fields.benchmark_features,
    "segmentation": fields.benchmark_segmentation,
    "voxels": voxels.benchmark_voxels,
    "discovery": discovery.benchmark_discovery,
    "profiles": tables.benchmark_profiles,
    "ten_million": tables.benchmark_ten_million_cells,
    "start": runs.benchmark_startup,
    "real_plate": runs.benchmark_real_plate,
    "objects": runs.benchmark_added_object_set,
    "interfaces": interfaces.benchmark_interfaces,
    "plates": runs.benchmark_plate_scaling,
    "report": interfaces.benchmark_report,
    "listing": runs.benchmark_listing,
    "dask": runs.benchmark_dask,
    "kills": runs.benchmark_resume,
}


def main():
    parser = argparse.ArgumentParser(description="Print the timings as a Markdown table.")
    parser.add_argument("benchmarks", nargs="*", choices=BENCHMARKS, help="default: all")
    parser.add_argument("--peers", help="a Python that has cp-measure[numba], pycytominer and minisom")
    parser.add_argument("--data", type=Path, help=DATA_HELP)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        print_metrics([BENCHMARKS[name] for name in options.benchmarks or BENCHMARKS], options)


if __name__ == "__main__":
    main()
