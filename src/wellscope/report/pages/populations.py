"""The subpopulations page: gates and the fractions of objects in each class."""

from typing import Any

import polars as pl

from wellscope.core.features import FeatureRole
from wellscope.report.blocks import Block, build_table
from wellscope.report.colors import BLUE, GRAY
from wellscope.report.data import ReportData
from wellscope.report.plots import build_figure, build_line_trace


def build_populations_page(data: ReportData) -> list[Block]:
    """Return a histogram for each gate, and each treatment's percentage of objects in each class."""
    blocks: list[Block] = []
    if data.has("gate_histograms"):
        blocks += map(_build_gate_histogram, data.table("gate_histograms").to_dicts())
    percentages = [
        (100 * pl.col(feature.name).fill_nan(None).mean()).alias(f"% {feature.measure.removesuffix('_Share')}")
        for feature in data.feature_specs.values()
        if feature.role is FeatureRole.CLASS_SHARE
    ]
    if percentages:
        group_columns = data.treatment_metadata_columns
        means = data.wells.group_by(**group_columns, maintain_order=True).agg(percentages)
        help_text = "Means over each treatment's wells."
        blocks.append(build_table("Classes of objects", means, help_text, link_columns=list(group_columns)))
    return blocks


def _build_gate_histogram(row: dict[str, Any]) -> Block:
    traces = [
        build_line_trace(row["centres"], row["controls"], "controls", GRAY),
        build_line_trace(row["centres"], row["others"], "other wells", BLUE),
    ]
    style = {"dash": "dot", "width": 1}
    threshold_lines = [
        {"type": "line", "x0": threshold, "x1": threshold, "y0": 0, "y1": 1, "yref": "paper", "line": style}
        for threshold in row["limits"]
    ]
    help_text = "Dotted lines are the gates."
    return build_figure(row["gate"], traces, row["quantity"], "Share of objects", help_text, shapes=threshold_lines)
