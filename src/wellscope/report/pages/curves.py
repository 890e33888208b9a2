"""The dose-response page."""

from itertools import batched
from typing import Any

import numpy as np
import polars as pl

from wellscope.report.blocks import Block, build_group_selector, build_selector, build_table
from wellscope.report.colors import GRAY, VERMILION
from wellscope.report.data import ReportData
from wellscope.report.plots import Trace, build_figure, build_line_trace, build_scatter_trace
from wellscope.stats.curves import Curve

_PLOTS_PER_OPTION = 6
_CURVE_SAMPLE_COUNT = 80


def build_curves_page(data: ReportData) -> list[Block]:
    """Return a plot of each dose series, grouped by readout, and the tables of fits."""
    if not data.has("curves"):
        return []
    points = data.table("curve_points")
    if "toxic" not in points:
        points = points.with_columns(toxic=False)
    points_by_curve = points.partition_by("curve", as_dict=True)

    def build_readout_plots(fits: pl.DataFrame) -> list[Block]:
        titles = data.format_labels(fits, data.series_columns)
        plots = [
            _build_curve_plot(data, title, fit, points_by_curve[fit["curve"],])
            for title, fit in zip(titles, fits.to_dicts(), strict=True)
            if (fit["curve"],) in points_by_curve
        ]
        options = {
            f"{number}: {batch[0]['title']} to {batch[-1]['title']}": list(batch)
            for number, batch in enumerate(batched(plots, _PLOTS_PER_OPTION, strict=False), start=1)
        }
        return build_selector("Treatments", options)

    blocks = build_group_selector(data.curves.with_row_index("curve"), "readout", build_readout_plots)
    table = data.curves.drop("start", "end", "midpoint", "rss", "readout_unit")
    help_text = (
        "An EC50 is given only within the doses tested, with its 95% interval. Toxic doses are left out of every curve"
        " but that of the count."
    )
    blocks.append(build_table("Fits", table, help_text, link_columns=data.series_columns))
    if data.has("ec50_by_condition"):
        blocks.append(build_table("EC50 by condition", data.table("ec50_by_condition"), link_columns=["treatment"]))
    return blocks


def _build_curve_plot(data: ReportData, title: str, fit: dict[str, Any], points: pl.DataFrame) -> Block:
    """Return the figure of `fit`, a row of the `curves` table, with its rows of `curve_points`."""
    treated = points.filter(pl.col("dose") > 0)
    controls = points.filter(dose=0)
    traces = [
        *_build_well_traces(data, treated.filter(outlier=False, toxic=False), "", symbol="circle"),
        *_build_well_traces(data, treated.filter("outlier"), "left out", symbol="x"),
        *_build_well_traces(data, treated.filter("toxic"), "toxic, left out", symbol="circle-open", color=VERMILION),
    ]
    if len(controls) and len(treated):
        median = controls["response"].median()
        dose_range = [min(treated["dose"]), max(treated["dose"])]
        line = build_line_trace(dose_range, [median, median], "controls", GRAY, line={"dash": "dot"}, hoverinfo="skip")
        traces.append(line)
    curve = _build_curve(fit)
    fitted_doses = treated.filter(toxic=False)["dose"]
    if curve.verdict not in ("inactive", "not testable") and np.isfinite(curve.midpoint) and len(fitted_doses):
        doses = np.geomspace(min(fitted_doses), max(fitted_doses), _CURVE_SAMPLE_COUNT)
        traces.append(build_line_trace(doses.tolist(), curve.predict(doses).tolist(), hoverinfo="skip"))

    x_title = f"Dose ({fit['unit']})" if fit["unit"] else "Dose"
    y_title = f"{fit['readout']} ({fit['readout_unit']})" if fit["readout_unit"] else str(fit["readout"])
    log_axis = {"type": "log", "dtick": 1, "tickformat": "~g"}
    return build_figure(title, traces, x_title, y_title, _describe_fit(fit), xaxis=log_axis)


def _build_well_traces(data: ReportData, points: pl.DataFrame, name: str, **marker: str) -> list[Trace]:
    if points.is_empty():
        return []
    trace = build_scatter_trace(
        points["dose"],
        points["response"],
        name,
        marker=marker,
        text=points["well"],
        customdata=data.get_well_indices(points),
    )
    return [trace]


def _build_curve(fit: dict[str, Any]) -> Curve:
    parameters = {key: fit[key] for key in ("start", "end", "midpoint", "hill") if fit[key] is not None}
    return Curve(fit["verdict"], **parameters)


def _describe_fit(fit: dict[str, Any]) -> str:
    """Return the caption of `fit`. Stored results may lack the columns `reason` and `toxic_from`."""
    verdict = f"{fit['verdict']}: {fit['reason']}" if fit.get("reason") else fit["verdict"]
    caption = f"{_format_potency(fit)}; {verdict}."
    if fit.get("toxic_from"):
        caption += f" Toxic from {_format_dose(fit['toxic_from'], fit['unit'])}."
    return caption


def _format_potency(fit: dict[str, Any]) -> str:
    if not fit["ec50"]:
        return f"EC50 {fit['bound']}" if fit["bound"] else "No EC50"
    interval = f" ({fit['ec50_low']:.3g} to {fit['ec50_high']:.3g})" if fit["ec50_low"] and fit["ec50_high"] else ""
    return f"EC50 {_format_dose(fit['ec50'], fit['unit'])}{interval}"


def _format_dose(dose: float, unit: str | None) -> str:
    return f"{dose:.3g} {unit or ''}".strip()
