"""Voxel profiles of large stacks, from files."""

from functools import partial
from tempfile import mkdtemp

import tifffile

import wellscope as ws
from benchmarks.metrics import Metric
from benchmarks.speed.inputs import write_stacks
from benchmarks.speed.parameters import PUBLISHED_BLOCK_SHAPES
from benchmarks.speed.timing import measure_cli, measure_wall_time, time_call, time_interleaved

_CROP_COUNT = 20
_STACK_COUNT = 96


def _read_files(paths):
    for path in paths:
        tifffile.imread(path)


def _benchmark_profiler(directory, channel_count):
    write_stacks(directory, 10, channel_count)
    stacks = [field.channels for field in ws.open_screen(directory).fields]
    profiler = ws.voxels.VoxelProfiler(**PUBLISHED_BLOCK_SHAPES).fit(stacks[:1])
    read_seconds, profile_seconds = time_interleaved(
        partial(_read_files, sorted(directory.glob("A01*"))), partial(profiler.transform, stacks[:1])
    )
    yield Metric(f"Voxel profile of {channel_count} × 9 × 2160²: s", profile_seconds)
    max_ratio = 5 if channel_count == 3 else None
    yield Metric("The same, over tifffile's reading", profile_seconds / read_seconds, max_value=max_ratio)
    if channel_count == 3:
        yield Metric("Training on 10 such stacks: s", time_call(partial(profiler.fit, stacks)), max_value=15)


def _benchmark_crops():
    crops = [ws.simulate.organoid_stack(seed, size=96, count=1).stack for seed in range(_CROP_COUNT)]
    profiler = ws.voxels.VoxelProfiler().fit(crops)
    seconds = measure_wall_time(partial(profiler.transform, crops))
    yield Metric("Voxel profile of an organoid's crop, 2 × 24 × 96²: ms", 1000 * seconds / _CROP_COUNT)


def _benchmark_runs(directory):
    arguments = ["--assay", "voxels", "--workers", "1"]
    for name, shape in PUBLISHED_BLOCK_SHAPES.items():
        arguments += ["--set", f"voxels.{name}={list(shape)}"]
    for plane_count in (9, 90):
        image_directory = directory / f"planes{plane_count}"
        write_stacks(image_directory, 2, plane_count=plane_count)
        usage = measure_cli("run", image_directory, "-o", directory / f"out{plane_count}", *arguments)
        label = f"`run --assay voxels`, one worker, {plane_count} planes: MB"
        yield Metric(label, usage.peak_megabytes, max_value=400)

    plate_directory = directory / "plate"
    write_stacks(plate_directory, _STACK_COUNT)

    def run_plate(worker_count):
        calibration = str(directory / "out9")
        ws.run(plate_directory, out=mkdtemp(dir=directory), workers=worker_count, calibration=calibration, analyses=[])

    serial_seconds, parallel_seconds = time_interleaved(partial(run_plate, 1), partial(run_plate, 2), repeat_count=2)
    yield Metric(f"`run` on {_STACK_COUNT} such stacks, one worker: s for a stack", serial_seconds / _STACK_COUNT)
    yield Metric("The same: two workers over one", serial_seconds / parallel_seconds, min_value=1.7)


def benchmark_voxels(options, temporary_directory):
    """Yield the times of the profiler, and the memory and parallel speedup of the voxels assay."""
    for channel_count in (1, 3, 5):
        yield from _benchmark_profiler(temporary_directory / f"channels{channel_count}", channel_count)
    yield from _benchmark_crops()
    yield from _benchmark_runs(temporary_directory)
