"""Writing the tables of curation and the analyses."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from pathlib import Path

import polars as pl

from wellscope.core.diagnostics import Exclusion
from wellscope.results.files import write_csv, write_parquet

ROOT_TABLES = ("wells", "profiles", "fields")
"""Tables that are in the root directory as Parquet. All others are in `tables/`, and in the root as CSV."""
_FIGURE_TABLES = ("consensus", "curve_points", "gate_histograms", "feature_correlations", "consensus_matrices", "crops")
"""Tables for the report alone, which have no CSV."""
REQUIRED_SCHEMAS: dict[str, dict[str, type[pl.DataType]]] = {
    "hits": {
        "treatment": pl.String,
        "dose": pl.Float64,
        "unit": pl.String,
        "n_wells": pl.Int64,
        "method": pl.String,
        "score": pl.Float64,
        "p_value": pl.Float64,
        "q_value": pl.Float64,
        "viability": pl.Float64,
        "hit": pl.Boolean,
    },
    "quality": {"plate": pl.String, "control": pl.String, "readout": pl.String, "z_prime": pl.Float64},
    "curves": {
        "treatment": pl.String,
        "readout": pl.String,
        "ec50": pl.Float64,
        "ec50_low": pl.Float64,
        "ec50_high": pl.Float64,
        "unit": pl.String,
        "verdict": pl.String,
    },
    "mechanisms": {
        "treatment": pl.String,
        "dose": pl.Float64,
        "mechanism": pl.String,
        "predicted": pl.String,
        "certainty": pl.Float64,
    },
    "clusters": {"plate": pl.String, "well": pl.String, "cluster": pl.Int64},
    "genes": {"gene": pl.String, "comparison": pl.String, "p_value": pl.Float64, "q_value": pl.Float64},
}
"""Tables that exist, with no rows, even when their analysis was skipped."""


def get_table_path(directory: Path, name: str) -> Path:
    """Return the Parquet file of the table `name` in the results `directory`.

    >>> get_table_path(Path("results"), "hits").as_posix()
    'results/tables/hits.parquet'
    """
    return directory / f"{name}.parquet" if name in ROOT_TABLES else directory / "tables" / f"{name}.parquet"


def write_tables(directory: Path, tables: Mapping[str, pl.DataFrame], exclusions: Iterable[Exclusion]) -> None:
    """Write `tables` and the log of `exclusions` into `directory`, and delete the tables of earlier analyses."""
    exclusion_log = pl.DataFrame(
        [astuple(exclusion) for exclusion in dict.fromkeys(exclusions)],
        schema=dict.fromkeys(("level", "name", "reason"), pl.String),
        orient="row",
    )
    empty_tables = {name: pl.DataFrame(schema=schema) for name, schema in REQUIRED_SCHEMAS.items()}
    all_tables = {**empty_tables, **tables, "excluded": exclusion_log}
    for path in (directory / "tables").glob("*.parquet"):
        if path.stem not in all_tables:
            (directory / f"{path.stem}.csv").unlink(missing_ok=True)
            path.unlink()
    for name, table in all_tables.items():
        if name in (*ROOT_TABLES, *_FIGURE_TABLES):
            write_parquet(get_table_path(directory, name), table)
        else:
            with_nulls = table.fill_nan(None)
            write_parquet(get_table_path(directory, name), with_nulls)
            write_csv(directory / f"{name}.csv", with_nulls)
