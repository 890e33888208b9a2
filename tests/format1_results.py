"""Extracting the format 1 results in `tests/format1`, and comparing tables with them."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from format1_inputs import SIMULATORS
from polars.testing import assert_frame_equal

ASSAYS = list(SIMULATORS)
ARCHIVE_NAMES = [*ASSAYS, "table"]
RELATIVE_TOLERANCE = 1e-4
"""The archives were written on one processor, and vectorized sums differ between processors."""


@contextmanager
def edit_json(path):
    """Yield the content of the JSON file `path`, and write it back."""
    content = json.loads(path.read_bytes())
    yield content
    path.write_text(json.dumps(content))


def extract_results(name, directory):
    """Extract the archive `name` into `directory / name`, and return its results directory."""
    root = directory / name
    shutil.unpack_archive(Path(__file__).with_name("format1") / f"{name}.tar.xz", root, filter="data")
    if name == "table":
        with edit_json(root / "results/run.json") as manifest:
            manifest["inputs"]["tables"] = str(root / "objects.csv")
    return root / "results"


def read_files(directory):
    """Return the bytes of every file under `directory`, by relative path."""
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_stored_tables(directory):
    """Return the tables of the results `directory` by name, without using the package's reader."""
    paths = [*directory.glob("*.parquet"), *directory.glob("tables/*.parquet")]
    return {path.stem: pl.read_parquet(path) for path in paths if path.stem != "platemap"}


def read_stored_objects(directory, subdirectory="objects"):
    """Return the table of the only plate in `subdirectory` of the results `directory`."""
    (path,) = (directory / subdirectory).glob("*.parquet")
    return pl.read_parquet(path)


def assert_columns_close(actual, expected):
    """Assert that `actual` has every column of `expected`, with the same values."""
    tolerances = {"rel_tol": RELATIVE_TOLERANCE, "abs_tol": RELATIVE_TOLERANCE}
    assert_frame_equal(actual.select(expected.columns), expected, **tolerances)
