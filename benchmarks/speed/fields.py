"""Segmentation and measurement of single fields, on one thread."""

from functools import partial

import numpy as np
import tifffile

import wellscope as ws
from benchmarks.metrics import Metric
from benchmarks.speed.inputs import SEED, build_compartments, simulate_painted_field
from benchmarks.speed.timing import measure_wall_time, time_baseline


def _time_features(label_images, images, features):
    return measure_wall_time(partial(ws.measure.objects, label_images, images, features=features), 3)


def benchmark_features(options, temporary_directory):
    """Yield the time of the `full` features on a sparse and a dense field, and the speedups over cp-measure."""
    for density in ("sparse", "dense"):
        images, label_images = simulate_painted_field(density)
        full_seconds = _time_features(label_images, images, "full")
        yield Metric(f"`full` features, {density} field of {label_images['Cells'].max()} cells: s", full_seconds)
        if not options.peers:
            continue
        path = temporary_directory / "field.npz"
        np.savez(path, images=list(images.values()), label_images=list(label_images.values()))
        speedups = {}
        for family, baseline_seconds in time_baseline(options.peers, "cp_measure", path).items():
            seconds = full_seconds if family == "full" else _time_features(label_images, images, family)
            speedups[family] = baseline_seconds / seconds
        yield Metric(f"`full`, {density}: times as fast as cp-measure", speedups["full"], min_value=3)
        family = min(speedups, key=speedups.__getitem__)
        yield Metric(f"The family that gains least, {density} ({family}): times as fast", speedups[family], min_value=1)


def _measure_field_from_files(paths):
    images = {channel: tifffile.imread(path) for channel, path in paths.items()}
    nucleus_labels = ws.segment.nuclei(images["DNA"])
    cell_labels = ws.segment.cells(nucleus_labels, [images["RNA"]])
    return ws.measure.objects(build_compartments(nucleus_labels, cell_labels), images, features="full")


def benchmark_segmentation(options, temporary_directory):
    """Yield the times for nuclei, cell bodies, a whole field from its files, and colonies."""
    images, _ = simulate_painted_field("sparse")
    segment_nuclei = partial(ws.segment.nuclei, images["DNA"])
    segment_cells = partial(ws.segment.cells, segment_nuclei(), [images["RNA"]])
    yield Metric("200 nuclei in 1080², size not given: s", measure_wall_time(segment_nuclei), max_value=0.3)
    yield Metric("Their cell bodies: s", measure_wall_time(segment_cells), max_value=0.2)

    paths = {channel: temporary_directory / f"{channel}.tif" for channel in images}
    for channel, path in paths.items():
        tifffile.imwrite(path, images[channel])
    seconds = measure_wall_time(partial(_measure_field_from_files, paths))
    yield Metric("Three channels of 1080², file to `full` table: s", seconds)

    phase_image = ws.simulate.colony_field(SEED, size=1000, count=25).images["Phase"]
    seconds = measure_wall_time(partial(ws.segment.colonies, phase_image))
    yield Metric("Colonies: s for a megapixel", seconds, max_value=0.5)
