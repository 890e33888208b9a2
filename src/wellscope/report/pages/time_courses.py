"""The time-course page."""

from functools import partial

import polars as pl

from wellscope.report.blocks import Block, build_group_selector, build_table, build_text
from wellscope.report.colors import PALETTE, get_color
from wellscope.report.data import ReportData
from wellscope.report.plots import build_figure, build_line_trace

_DASH_STYLES = ("solid", "dash", "dot")
_MAX_SERIES_COUNT = len(_DASH_STYLES) * len(PALETTE)


def build_time_courses_page(data: ReportData) -> list[Block]:
    """Return each treatment's mean against time for each readout, and the time points that separate best."""
    if not data.has("time_course"):
        return []
    blocks = [
        build_text("Time points are not replicates: each treatment is tested once, on its wells' last time point."),
        *build_group_selector(data.table("time_course"), "readout", partial(_build_readout_plot, data)),
    ]
    if data.has("best_times"):
        title = "Times that separate best"
        table = data.table("best_times")
        blocks.append(build_table(title, table, "As description only.", link_columns=data.treatment_columns))
    if data.has("transients"):
        help_text = "Significant changes of which less than half remains at the last time point."
        table = data.table("transients")
        blocks.append(build_table("Transient responses", table, help_text, link_columns=data.treatment_columns))
    return blocks


def _build_readout_plot(data: ReportData, means: pl.DataFrame) -> list[Block]:
    readout = means["readout"][0]
    means = means.sort(pl.col("time").cast(pl.Float64, strict=False), maintain_order=True)
    traces = [
        build_line_trace(
            series["time"],
            series["mean"],
            data.format_labels(series)[0],
            get_color(index),
            mode="lines+markers",
            customdata=data.build_treatment_links(series),
            line={"dash": _DASH_STYLES[index // len(PALETTE)]},
        )
        for index, series in enumerate(means.partition_by(data.treatment_columns)[:_MAX_SERIES_COUNT])
    ]
    y_title = data.format_axis_title(readout)
    return [build_figure(readout, traces, "Time point", y_title, "Means over wells.", is_wide=True, height=480)]
