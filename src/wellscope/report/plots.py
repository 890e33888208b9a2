"""Builders of Plotly traces, and of the blocks that display them."""

from collections.abc import Iterable
from html import escape
from textwrap import wrap
from typing import Any

import polars as pl

from wellscope.report.blocks import Block
from wellscope.report.colors import BLUE, DIVERGING_SCALE, PALETTE, SEQUENTIAL_SCALE

type Trace = dict[str, Any]

_AXIS_STYLE = {"gridcolor": "#ECEFF2", "linecolor": "#C5CCD3", "zeroline": False, "automargin": True}
_UNESCAPED_KEYS = ("customdata", "hovertemplate")
_MAX_AXIS_TITLE_CHARACTERS = 40
_MAX_NARROW_LABEL_CHARACTERS = 32
_DENSE_POINT_COUNT = 300
"""Scatter traces with at least this many points have smaller markers."""


def _escape_markup(value: Any) -> Any:
    """Escape every string nested in `value`, because Plotly interprets some HTML tags in any text."""
    if isinstance(value, str):
        return escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, dict):
        return {key: item if key in _UNESCAPED_KEYS else _escape_markup(item) for key, item in value.items()}
    if isinstance(value, pl.Series):
        return _escape_markup(value.to_list())
    if isinstance(value, list | tuple):
        return [_escape_markup(item) for item in value]
    return value


def _build_axis(title: str, options: dict[str, Any]) -> dict[str, Any]:
    return _AXIS_STYLE | {"title": {"text": title, "standoff": 8}} | options


def _wrap_axis_title(title: str) -> str:
    """Break `title` into lines at spaces and after underscores."""
    lines = wrap(title.replace("_", "_ "), _MAX_AXIS_TITLE_CHARACTERS)
    return "\n".join(lines).replace("_ ", "_")


def build_figure(
    title: str,
    traces: Iterable[Trace],
    x_title: str,
    y_title: str,
    help_text: str = "",
    *,
    is_wide: bool = False,
    **layout: Any,
) -> Block:
    """Return a figure block, with all its text escaped. `is_wide` gives it the full page width.

    `layout` overrides keys of Plotly's layout; `xaxis` and `yaxis` are merged with the defaults. A point's
    `customdata` identifies the wells that it opens, by a well index or by column values.

    >>> build_figure("Area", [], "<b>", "y")["layout"]["xaxis"]["title"]["text"]
    '&lt;b&gt;'
    """
    default_layout = {
        "xaxis": _build_axis(x_title, layout.pop("xaxis", {})),
        "yaxis": _build_axis(_wrap_axis_title(y_title), layout.pop("yaxis", {})),
        "height": 380,
        "margin": {"l": 56, "r": 16, "t": 16, "b": 48},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#28323C"},
        "colorway": PALETTE,
        "hovermode": "closest",
        "legend": {} if is_wide else {"orientation": "h", "y": 1.01, "yanchor": "bottom"},
        "plot_bgcolor": "#FFFFFF",
    }
    return {
        "type": "figure",
        "title": title,
        "help": help_text,
        "wide": is_wide,
        "data": _escape_markup(list(traces)),
        "layout": _escape_markup(default_layout | layout),
    }


def _build_xy_trace(mode: str, x: Any, y: Any, name: str) -> Trace:
    return {"type": "scatter", "mode": mode, "x": x, "y": y, "name": name, "showlegend": bool(name)}


def build_scatter_trace(x: Any, y: Any, name: str = "", color: str | list[str] = BLUE, **options: Any) -> Trace:
    """Return markers at `x`, `y`, with one `color` or one for each point. An empty `name` has no legend entry.

    `options` override keys of the trace; `marker` is merged with the default style.
    """
    size = 8 if len(x) < _DENSE_POINT_COUNT else 5
    marker = {"color": color, "size": size, "opacity": 0.8} | options.pop("marker", {})
    return _build_xy_trace("markers", x, y, name) | {"marker": marker} | options


def build_line_trace(x: Any, y: Any, name: str = "", color: str = BLUE, **options: Any) -> Trace:
    """Return a line through `x`, `y`. An empty `name` has no legend entry.

    `options` override keys of the trace; `line` is merged with the default style.
    """
    line = {"color": color, "width": 2} | options.pop("line", {})
    return _build_xy_trace("lines", x, y, name) | {"line": line} | options


def build_bar_chart(title: str, labels: pl.Series, values: pl.Series, value_title: str) -> Block:
    """Return a figure with a horizontal bar for each of `labels`, from the top. `value_title` names the x axis."""
    trace = {"type": "bar", "orientation": "h", "y": labels, "x": values, "marker": {"color": BLUE}}
    return build_figure(
        title,
        [trace],
        value_title,
        "",
        is_wide=max(map(len, labels), default=0) > _MAX_NARROW_LABEL_CHARACTERS,
        yaxis={"type": "category", "autorange": "reversed"},
        height=max(200, 90 + 22 * len(labels)),
    )


def build_heatmap(
    title: str,
    matrix: Any,
    column_labels: Any,
    row_labels: Any,
    value_title: str,
    help_text: str = "",
    *,
    is_signed: bool = False,
    **options: Any,
) -> Block:
    """Return a figure of `matrix`, a sequence of rows, with a color bar named `value_title`.

    `is_signed` selects a diverging color scale centered on 0. `options` override keys of the trace.
    """
    color_scale = {"colorscale": DIVERGING_SCALE, "zmid": 0} if is_signed else {"colorscale": SEQUENTIAL_SCALE}
    trace = {
        "type": "heatmap",
        "z": matrix,
        "x": column_labels,
        "y": row_labels,
        "colorbar": {"title": {"text": value_title, "side": "right"}, "thickness": 12},
    }
    return build_figure(
        title,
        [trace | color_scale | options],
        "",
        "",
        help_text,
        is_wide=True,
        xaxis={"type": "category", "showgrid": False},
        yaxis={"type": "category", "autorange": "reversed", "showgrid": False},
        height=min(1200, 200 + 18 * len(row_labels)),
    )
