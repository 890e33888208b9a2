"""Whole runs: startup, scaling, listing, Dask and resuming."""

import os
import subprocess
import sys
import time
from functools import partial
from statistics import median
from tempfile import mkdtemp

import numpy as np
from polars.testing import assert_frame_equal

import wellscope as ws
from benchmarks.datasets import BBBC013_DIRECTORY
from benchmarks.metrics import Metric
from benchmarks.speed.inputs import SEED, write_harmony_images, write_plates
from benchmarks.speed.timing import CLI_COMMAND, measure_cli, measure_process, time_interleaved

_KILL_COUNT = 20
_CHILD_OBJECT_SETS = {"Bright": {"method": "threshold", "channels": ["GFP"], "parent": "Cells"}}


def _measure_median_seconds(command, repeat_count):
    return median(measure_process(*command).seconds for _ in range(repeat_count))


def _run_uncached(image_directory, platemap_path, **options):
    """Run into a new directory beside `image_directory`, so that no earlier result is reused."""
    return ws.run(image_directory, platemap_path, mkdtemp(dir=image_directory.parent), **options)


def benchmark_startup(options, temporary_directory):
    """Yield the times of the imports, of numba's compilation, and of a minimal run."""
    help_seconds = _measure_median_seconds([*CLI_COMMAND, "--help"], 7)
    yield Metric("`wellscope --help`: s", help_seconds, max_value=0.3)
    import_seconds = _measure_median_seconds([sys.executable, "-c", "import wellscope"], 7)
    yield Metric("`import wellscope`: s", import_seconds, max_value=0.3)

    environment = os.environ | {"NUMBA_CACHE_DIR": str(temporary_directory / "demo-cache")}
    usage = measure_cli("demo", "-o", temporary_directory / "demo", environment=environment)
    yield Metric("`wellscope demo`, first use: s", usage.seconds, max_value=90)

    write_plates(temporary_directory / "images", 1, well_count=1)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(temporary_directory / "run-cache")}
    arguments = ["run", temporary_directory / "images", "--set", "features=full", "-o"]
    durations = [
        measure_cli(*arguments, temporary_directory / f"out{index}", environment=environment).seconds
        for index in range(4)
    ]
    warm_seconds = median(durations[1:])
    yield Metric("Compiling for `full`: s", durations[0] - warm_seconds, max_value=60)
    yield Metric("A warm run of one small field: s", warm_seconds, max_value=4)


def benchmark_real_plate(options, temporary_directory):
    """Yield the time and memory of a default run on BBBC013. Yields nothing without `--data`."""
    if not options.data:
        return
    directory = options.data / BBBC013_DIRECTORY
    arguments = ["run", directory / "images", "--platemap", directory / "platemap.csv", "-o"]
    usages = [measure_cli(*arguments, temporary_directory / str(index)) for index in range(3)]
    yield Metric("BBBC013, images to report: s", median(usage.seconds for usage in usages), max_value=25)
    yield Metric("The same: MB", max(usage.peak_megabytes for usage in usages), max_value=1000)


def benchmark_added_object_set(options, temporary_directory):
    """Yield the time of a run with an added child object set, over the time of the default run."""
    directory = temporary_directory / "images"
    run_plate = partial(_run_uncached, directory, write_plates(directory, 1, well_count=32, size=512), workers=1)
    default_seconds, extended_seconds = time_interleaved(
        run_plate, partial(run_plate, objects=_CHILD_OBJECT_SETS), repeat_count=3
    )
    label = f"32 fields with a thresholded child set, over none ({default_seconds:.1f} s): time"
    yield Metric(label, extended_seconds / default_seconds)


def measure_plate_run(directory, plate_count, **plate_options):
    """Write plates to `directory`/images, run them into `directory`/out, and return the run's `ProcessUsage`."""
    platemap_path = write_plates(directory / "images", plate_count, **plate_options)
    return measure_cli("run", directory / "images", "--platemap", platemap_path, "-o", directory / "out")


def benchmark_plate_scaling(options, temporary_directory):
    """Yield the time and memory of ten plates, over those of one."""
    one_plate = measure_plate_run(temporary_directory / "1", 1)
    ten_plates = measure_plate_run(temporary_directory / "10", 10)
    label = f"From 1 to 10 plates of 384 wells ({one_plate.seconds:.0f} s for one): time"
    yield Metric(label, ten_plates.seconds / one_plate.seconds, max_value=11)
    label = f"The same ({one_plate.peak_megabytes:.0f} MB for one): memory"
    yield Metric(label, ten_plates.peak_megabytes / one_plate.peak_megabytes, max_value=1.5)


def benchmark_listing(options, temporary_directory):
    """Yield the time of `inspect` on a large Harmony export, without and with its index."""
    directory = temporary_directory / "Images"
    elements = write_harmony_images(directory)
    command = [*CLI_COMMAND, "inspect", directory, "--set", "channels.nuclei=1"]
    yield Metric(f"`inspect` of {len(elements):,} files: s", _measure_median_seconds(command, 3), max_value=10)
    index_path = directory / "Index.xml"
    index_path.write_text(f"<Data>{''.join(elements)}</Data>", encoding="utf-8")
    label = f"The same with a {index_path.stat().st_size / 1e6:.0f} MB index: s"
    yield Metric(label, _measure_median_seconds(command, 3), max_value=10)


def benchmark_dask(options, temporary_directory):
    """Yield the time of a run on two Dask workers, over that on two local workers."""
    from distributed import Client, LocalCluster

    directory = temporary_directory / "images"
    run_plate = partial(_run_uncached, directory, write_plates(directory, 1, well_count=96, size=640))
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        local_seconds, dask_seconds = time_interleaved(
            partial(run_plate, workers=2), partial(run_plate, scheduler=client), repeat_count=3
        )
    yield Metric("Two Dask workers over two local ones: time", dask_seconds / local_seconds, max_value=1.1)


def benchmark_resume(options, temporary_directory):
    """Yield the number of killed and resumed runs whose tables equal those of an uninterrupted run."""
    directory = temporary_directory / "images"
    command = [*CLI_COMMAND, "run", directory, "--platemap", write_plates(directory, 2, well_count=48), "-o"]
    run_seconds = measure_process(*command, temporary_directory / "expected").seconds
    expected = ws.open_results(temporary_directory / "expected")
    match_count = 0
    for index, fraction in enumerate(np.random.default_rng(SEED).uniform(0.1, 1, _KILL_COUNT)):
        output_directory = temporary_directory / str(index)
        with subprocess.Popen([*command, output_directory], stdout=subprocess.DEVNULL) as process:
            time.sleep(fraction * run_seconds)
            process.kill()
        measure_process(*command, output_directory)
        actual = ws.open_results(output_directory)
        for name in expected.table_names:
            assert_frame_equal(actual.table(name), expected.table(name), check_exact=True)
        if actual.objects.equals(expected.objects):
            match_count += 1
    yield Metric("Runs killed at random and resumed that give the same tables", match_count, min_value=_KILL_COUNT)
