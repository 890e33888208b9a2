"""Builders of small inputs, and assertions on results."""

import subprocess
import sys

import numpy as np
import polars as pl
import tifffile
from polars.testing import assert_frame_equal

import wellscope as ws
from wellscope.plates.wells import format_well_name

CLI_COMMAND = [sys.executable, "-m", "wellscope"]
FAST_SETTINGS = {"features": "basic", "segmentation": {"diameter": 18}, "analyses": ["hits"]}


def run_cli(*arguments):
    return subprocess.run([*CLI_COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)


def write_file(path, content=None, **tiff_options):
    """Write text, or an array as a TIFF (by default a constant 8 x 10 image), and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        tiff_options.setdefault("photometric", "minisblack")
        tifffile.imwrite(path, np.full((8, 10), 7, np.uint16) if content is None else content, **tiff_options)
    return path


def write_field(directory, well, seed=0, **options):
    """Write a simulated field of cells as one TIFF for each channel, and return it with its ground truth."""
    field = ws.simulate.cell_field(seed, **{"size": 192, "count": 24} | options)
    for channel, image in field.images.items():
        write_file(directory / f"{well}_{channel}.tif", image)
    return field


def write_plate(directory):
    """Write eight negative and four positive controls, and two wells each of an active and an inert compound."""
    treatments = ["DMSO"] * 8 + ["reference"] * 4 + ["active", "inert"] * 2
    wells = [format_well_name(1 + index % 4, 1 + (index // 4 + index) % 4) for index in range(16)]
    for seed, (well, treatment) in enumerate(zip(wells, treatments, strict=True)):
        write_field(directory / "images", well, seed, translocation=float(treatment in ("reference", "active")))
    roles = [{"DMSO": "negative", "reference": "positive"}.get(treatment, "sample") for treatment in treatments]
    pl.DataFrame({"well": wells, "treatment": treatments, "role": roles}).write_csv(directory / "platemap.csv")


def build_well_table(treatments, features=12, seed=0, **shifts):
    """Return a well for each of `treatments`, with normal features. `shifts` move the first half, by treatment."""
    values = np.random.default_rng(seed).normal(size=(len(treatments), features))
    values[:, : features // 2] += np.array([shifts.get(name, 0) for name in treatments])[:, None]
    well_indices = np.random.default_rng(seed).permutation(384)[: len(treatments)]
    metadata = {"well": [format_well_name(*divmod(int(index), 24)) for index in well_indices], "treatment": treatments}
    return pl.DataFrame(metadata | {f"f{index}": column for index, column in enumerate(values.T)})


def analyze_table(directory, table, platemap=None, **options):
    table.write_parquet(directory / "table.parquet")
    return ws.analyze(directory / "table.parquet", platemap, directory / "out", **options)


def assert_same_results(actual, expected):
    for name in ("wells", "profiles", "fields", "hits", "objects"):
        assert_frame_equal(getattr(actual, name), getattr(expected, name), check_exact=True)


def join_note_texts(results):
    return " ".join(note.text for note in results.notes)
