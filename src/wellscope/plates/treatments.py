"""Inference of the treatments where the plate map has no treatment column."""

import re

import polars as pl

from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import format_list

_DIRECTORY_COLUMN_PATTERN = re.compile(r"folder\d+")
_REPLICATE_NAME_PATTERN = r"(?i)^((bio(logical)?[ _-]?)?rep(licate|eat)?|exp(eriment)?|n|r|run)[ _=-]?\d+$"


def infer_treatments(table: pl.DataFrame, log: DiagnosticLog) -> pl.DataFrame:
    """Return the design `table` with an all-null `treatment` filled from the first available source.

    The sources are `reagent`, `dose` (one treatment), `cell_line`, and the outermost directory level that varies,
    which is noted in `log`. A directory level with names such as `rep1` becomes `replicate` instead.
    """
    if not table["treatment"].is_null().all():
        return table
    if not table["reagent"].is_null().all():
        return table.with_columns(treatment="reagent")
    if not table["dose"].is_null().all():
        return table.with_columns(treatment=pl.when(pl.col("dose").is_not_null()).then(pl.lit("treatment")))
    if table["cell_line"].drop_nulls().n_unique() > 1:
        return table.with_columns(treatment="cell_line")
    return _infer_from_directories(table, log)


def _infer_from_directories(table: pl.DataFrame, log: DiagnosticLog) -> pl.DataFrame:
    directory_columns = [
        name for name in table.columns if _DIRECTORY_COLUMN_PATTERN.fullmatch(name) and table[name].n_unique() > 1
    ]
    replicate_columns = [name for name in directory_columns if table[name].str.contains(_REPLICATE_NAME_PATTERN).all()]
    if replicate_columns and table["replicate"].is_null().all():
        replicate_column = replicate_columns[0]
        table = table.with_columns(replicate=replicate_column).drop(replicate_column)
        directory_columns.remove(replicate_column)
    if not directory_columns:
        return table
    treatments = table[directory_columns[0]]
    log.add_note(f"Treatments are named by the directories: {format_list(treatments.unique().sort())}.")
    return table.with_columns(treatment=treatments)
