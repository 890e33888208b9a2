"""The public data sets that several benchmarks read. Paths are relative to the data directory."""

import polars as pl

BBBC013_DIRECTORY = "images/screen-bbbc013-translocation"
DATA_HELP = "the directory of public data sets; see docs/accuracy.md"


def read_csv(path, **options):
    """Read a CSV file, and infer each column's type from all of its rows."""
    return pl.read_csv(path, infer_schema_length=None, **options)
