"""Matching of the samples of an expression table to the cell lines of a screen."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from wellscope.core.arrays import Array, compute_nanmean
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import InputError, format_list

_MIN_LINE_COUNT = 4
_MAX_LOG_EXPRESSION = 100
"""Non-negative values whose 99th percentile exceeds this are on a linear scale."""
_REPLICATE_SUFFIX = re.compile(r"(?i)([\s._-]+(rep(licate)?|r)?[\s._-]*\d{1,2}|[\s._-]+[a-d]|rep\d)$")


@dataclass(frozen=True, eq=False)
class LineExpression:
    """The genes that vary and are measured in every line that has samples."""

    genes: list[str]
    lines: list[str]
    values: Array
    """Shape (genes, lines): the mean of each line's samples, on a log scale."""


def match_expression_samples(table: pl.DataFrame, lines: list[str]) -> tuple[LineExpression, DiagnosticLog]:
    """Average the sample columns of `table`, whose first column is `gene`, for each of `lines`.

    Names match regardless of case, punctuation and a replicate suffix. The log lists what did not match. Raises
    `InputError` if fewer than four lines have a sample.
    """
    sample_names = table.columns[1:]
    lines_by_key = {_normalize_name(line): line for line in lines}
    sample_indices: dict[str, list[int]] = {}
    unmatched_samples = []
    for index, name in enumerate(sample_names):
        stem = _REPLICATE_SUFFIX.sub("", name)
        if line := lines_by_key.get(_normalize_name(name)) or lines_by_key.get(_normalize_name(stem)):
            sample_indices.setdefault(line, []).append(index)
        else:
            unmatched_samples.append(name)
    if len(sample_indices) < _MIN_LINE_COUNT:
        raise InputError(
            f"Only {len(sample_indices)} cell lines have expression data, and {_MIN_LINE_COUNT} are needed. The columns"
            f" of genes.expression are {format_list(sample_names, 5)}, and the lines are {format_list(lines, 5)}. Give"
            " a column for each line, with the line's name."
        )
    log = DiagnosticLog()
    if unmatched_samples:
        log.add_note(f"Expression samples that match no cell line: {format_list(unmatched_samples, 8)}.", warning=True)
    if unmatched_lines := [line for line in lines if line not in sample_indices]:
        log.add_note(f"Lines without expression data: {format_list(unmatched_lines, 8)}.", warning=True)

    values = table.drop("gene").to_numpy()
    if np.nanmin(values) >= 0 and np.nanpercentile(values, 99) > _MAX_LOG_EXPRESSION:
        values = np.log2(values + 1)
        log.add_note("The expression values are not on a log scale, so log2(value + 1) is taken.")
    means = np.column_stack([compute_nanmean(values[:, indices].T) for indices in sample_indices.values()])
    is_usable = np.isfinite(means).all(axis=1) & (np.ptp(means, axis=1) > 0)
    if not is_usable.all():
        log.exclude("feature", [f"{(~is_usable).sum()} genes"], "missing in some line, or the same in all")
    return LineExpression(table["gene"].filter(is_usable).to_list(), list(sample_indices), means[is_usable]), log


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
