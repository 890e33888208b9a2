"""Box plots of well values, for the quality and effects pages."""

import polars as pl

from wellscope.report.blocks import Block
from wellscope.report.colors import get_color
from wellscope.report.data import ReportData
from wellscope.report.plots import build_figure

_DENSE_WELL_COUNT = 200
"""Groups with at least this many wells have smaller markers."""


def build_well_box_plot(
    data: ReportData, title: str, wells: pl.DataFrame, group_labels: list[str], values: pl.Series, feature_name: str
) -> Block:
    """Return a figure with a box for each distinct group label, and a linked point for each well.

    `group_labels` and `values` have an entry for each row of `wells`. `feature_name` gives the y axis its title.
    """
    labels = pl.Series(group_labels)
    traces = []
    for index, label in enumerate(dict.fromkeys(group_labels)):
        is_member = labels == label
        traces.append(
            {
                "type": "box",
                "name": label,
                "y": values.filter(is_member),
                "boxpoints": "all",
                "jitter": 0.5,
                "pointpos": 0,
                "marker": {"color": get_color(index), "size": 6 if is_member.sum() < _DENSE_WELL_COUNT else 3},
                "line": {"width": 1},
                "fillcolor": "rgba(0,0,0,0)",
                "showlegend": False,
                "hoveron": "points",
                "customdata": data.get_well_indices(wells.filter(is_member)),
            }
        )
    y_title = data.format_axis_title(feature_name)
    return build_figure(title, traces, "", y_title, "A point is a well.", is_wide=True, xaxis={"type": "category"})
