"""The subtypes page: consensus clustering of groups of wells."""

from typing import Any

import numpy as np
import polars as pl

from wellscope.report.blocks import Block, build_selector, build_table
from wellscope.report.colors import get_color
from wellscope.report.data import ReportData
from wellscope.report.plots import Trace, build_figure, build_heatmap, build_line_trace


def build_subtypes_page(data: ReportData) -> list[Block]:
    """Return the consensus matrix for each cluster count k (the selected one first), its diagnostics and the table."""
    if not data.has("subtypes"):
        return []
    subtypes = data.table("subtypes")
    matrices = data.table("consensus_matrices")
    group_column = subtypes.columns[0]
    rows = matrices.sort(pl.col("k") != subtypes["subtype"].max(), maintain_order=True).to_dicts()
    heatmaps = {str(row["k"]): [_build_consensus_heatmap(row, group_column)] for row in rows}
    distributions = sorted(map(_build_cdf_trace, rows), key=lambda trace: trace["name"])
    criteria = [
        build_line_trace(matrices["k"], matrices["silhouette"], "silhouette", get_color(0), mode="lines+markers"),
        build_line_trace(matrices["k"], matrices["area"], "area under the CDF", get_color(1), mode="lines+markers"),
    ]
    help_text = "The k with the best silhouette is taken."
    return [
        *build_selector("Clusters", heatmaps),
        build_figure("Distribution of the consensus", distributions, "Likeness", "Cumulative share of pairs"),
        build_figure("The choice of k", criteria, "k", "From 0 to 1", help_text, xaxis={"dtick": 1}),
        build_table("Subtypes", subtypes, link_columns=[group_column]),
    ]


def _build_consensus_heatmap(row: dict[str, Any], group_column: str) -> Block:
    groups = row["groups"]
    links = [[{group_column: group}] * len(groups) for group in groups]
    return build_heatmap(f"Consensus for k = {row['k']}", row["matrix"], groups, groups, "Likeness", customdata=links)


def _build_cdf_trace(row: dict[str, Any]) -> Trace:
    pair_values = np.sort(np.array(row["matrix"])[np.triu_indices(len(row["groups"]), 1)])
    fractions = np.linspace(0, 1, len(pair_values))
    return build_line_trace(pair_values.tolist(), fractions.tolist(), f"k = {row['k']}", get_color(row["k"] - 2))
