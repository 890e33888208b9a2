"""From large tables to profiles."""

from functools import partial

import wellscope as ws
from benchmarks.metrics import Metric
from benchmarks.speed.inputs import simulate_table
from benchmarks.speed.timing import measure_cli, measure_wall_time, time_baseline

_CELLS_PER_WELL = 2604
"""One million cells in 384 wells."""


def _benchmark_table(options, path, label, *, level, min_speedup, max_megabytes=None):
    output_directory = path.parent / f"out-{level}"
    seconds = measure_wall_time(partial(ws.analyze, path, out=output_directory, analyses=[]), 3, warm_up=False)
    yield Metric(f"{label} features, file to saved profiles and report: s", seconds)
    usage = measure_cli("analyze", path, "-o", output_directory, "--set", "analyses=[]")
    yield Metric("The same: MB", usage.peak_megabytes, max_value=max_megabytes)
    if options.peers:
        speedup = time_baseline(options.peers, "pycytominer", path, level) / seconds
        yield Metric("The same: times as fast as pycytominer", speedup, min_value=min_speedup)
    yield Metric("The same with every analysis: s", measure_cli("analyze", path, "-o", output_directory).seconds)


def benchmark_profiles(options, temporary_directory):
    """Yield the time and memory of `analyze` on a long table of cells and on a wide table of wells."""
    path = temporary_directory / "table.parquet"
    simulate_table(1, _CELLS_PER_WELL, 500).write_parquet(path, compression="lz4")
    yield from _benchmark_table(
        options, path, "1 million cells × 500", level="cells", min_speedup=3, max_megabytes=1500
    )
    simulate_table(20, 1, 4000).write_parquet(path, compression="lz4")
    yield from _benchmark_table(options, path, "20 plates × 4,000", level="wells", min_speedup=5)


def benchmark_ten_million_cells(options, temporary_directory):
    """Yield the time and memory of `analyze` on ten files of one million cells."""
    directory = temporary_directory / "plates"
    directory.mkdir()
    source_path = directory / "0.parquet"
    simulate_table(1, _CELLS_PER_WELL, 500).drop("Metadata_Plate").write_parquet(source_path, compression="lz4")
    for plate_index in range(1, 10):
        (directory / f"{plate_index}.parquet").hardlink_to(source_path)
    usage = measure_cli("analyze", directory, "-o", temporary_directory / "out")
    yield Metric("10 million cells × 500 features, every analysis: s", usage.seconds)
    yield Metric("The same: MB", usage.peak_megabytes, max_value=3000)
