"""python -m benchmarks.speed.regression BASELINE_SOURCE [--data DATA] [--repeats COUNT] [JOB...]

Times the same jobs on the same inputs under this project's `src` and under another source directory. Each tree has
its own process, with the default number of threads. After one untimed round, the two alternate.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import wellscope as ws
from benchmarks.datasets import BBBC013_DIRECTORY, DATA_HELP
from benchmarks.speed import inputs
from benchmarks.speed.parameters import DEMO_ASSAYS
from benchmarks.speed.regression_worker import DONE_MESSAGE
from benchmarks.speed.timing import CLI_COMMAND, PROJECT_DIRECTORY, time_interleaved

_JOB_NAMES = (
    "help",
    "bbbc013",
    *(f"demo_{assay}" for assay in DEMO_ASSAYS),
    "features_sparse",
    "features_dense",
    "nuclei",
    "voxel_profiles",
    "well_table",
    "open_screen",
)


def _write_inputs(job_name, directory, data_directory):
    match job_name:
        case "bbbc013":
            shutil.copytree(data_directory / BBBC013_DIRECTORY / "images", directory / "images")
            shutil.copy(data_directory / BBBC013_DIRECTORY / "platemap.csv", directory)
        case "features_sparse" | "nuclei":
            (directory / "field.pickle").write_bytes(pickle.dumps(inputs.simulate_painted_field("sparse")))
        case "features_dense":
            (directory / "field.pickle").write_bytes(pickle.dumps(inputs.simulate_painted_field("dense")))
        case "voxel_profiles":
            inputs.write_stacks(directory / "images", well_count=5)
        case "well_table":
            table = inputs.simulate_table(plate_count=4, rows_per_well=1, feature_count=2000)
            table.write_parquet(directory / "table.parquet", compression="lz4")
        case "open_screen":
            inputs.write_harmony_images(directory / "images", site_count=2)
        case _ if job_name.startswith("demo_"):
            ws.simulate.write_screen(job_name.removeprefix("demo_"), directory, seed=inputs.SEED)


@contextmanager
def _start_job(job_name, input_directory, source_directory):
    """Yield a function that runs the job once under `source_directory`, and returns when it has finished."""
    process_options = {"env": os.environ | {"PYTHONPATH": str(source_directory)}, "cwd": PROJECT_DIRECTORY}
    if job_name == "help":
        yield partial(subprocess.check_output, [*CLI_COMMAND, "--help"], **process_options)
        return
    command = [sys.executable, "-m", "benchmarks.speed.regression_worker", job_name, str(input_directory)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **process_options
    ) as worker:

        def run_job():
            print(file=worker.stdin, flush=True)
            if worker.stdout.readline() != DONE_MESSAGE:
                raise RuntimeError(f"The job {job_name} failed under {source_directory}.")

        yield run_job


def _time_job(job_name, options):
    """Return the median seconds of the job under the baseline and under the current source."""
    with TemporaryDirectory() as temporary_directory:
        input_directory = Path(temporary_directory)
        _write_inputs(job_name, input_directory, options.data)
        with (
            _start_job(job_name, input_directory, options.baseline.resolve()) as run_baseline,
            _start_job(job_name, input_directory, PROJECT_DIRECTORY / "src") as run_current,
        ):
            return time_interleaved(run_baseline, run_current, repeat_count=options.repeats)


def _parse_options():
    parser = argparse.ArgumentParser(description="Print each job's time under this source tree over a baseline's.")
    parser.add_argument("baseline", type=Path, help="a directory that contains another version's wellscope package")
    parser.add_argument("jobs", nargs="*", choices=_JOB_NAMES, help="default: all, but bbbc013 only with --data")
    parser.add_argument("--data", type=Path, help=DATA_HELP)
    parser.add_argument("--repeats", type=int, default=5, help="timed rounds for each job (default: 5)")
    options = parser.parse_intermixed_args()
    # Without this check, Python would fall back on the installed package, and every ratio would be near 1.
    if not (options.baseline / "wellscope/__init__.py").is_file():
        parser.error(f"{options.baseline} has no wellscope package. Name the src directory of a checkout.")
    if options.repeats < 1:
        parser.error(f"--repeats is {options.repeats}; the minimum is 1.")
    if "bbbc013" in options.jobs and not options.data:
        parser.error("The job bbbc013 requires --data.")
    if not options.jobs:
        options.jobs = [name for name in _JOB_NAMES if options.data or name != "bbbc013"]
    return options


def main():
    options = _parse_options()
    print("| Job | Baseline: s | Current: s | Current over baseline |\n|---|---|---|---|")
    for job_name in options.jobs:
        baseline_seconds, current_seconds = _time_job(job_name, options)
        ratio = current_seconds / baseline_seconds
        print(f"| {job_name} | {baseline_seconds:.4g} | {current_seconds:.4g} | {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
