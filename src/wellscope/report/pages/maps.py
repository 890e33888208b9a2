"""The maps page: embeddings of wells or objects, with each treatment's trajectory."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wellscope.report.blocks import Block, build_selector
from wellscope.report.colors import PALETTE, get_color
from wellscope.report.data import ReportData
from wellscope.report.plots import Trace, build_bar_chart, build_figure, build_line_trace, build_scatter_trace

_EMBEDDING_TITLES = {"pca": "Principal components", "sammon": "Sammon map", "tsne": "t-SNE", "umap": "UMAP"}
_MAX_TRAJECTORY_COUNT = 20
_MIN_TRAJECTORY_POINT_COUNT = 3
_LOADING_PLOT_COUNT = 2
_TRAJECTORY_HELP = "Dots grow with dose, or with time."
_COLORABLE = {"colourable": True}
"""Gives a figure block a control that colors its first trace by a well column."""

type _Links = list[dict[str, Any]]


def load_embedded_points(data: ReportData) -> pl.DataFrame:
    """Return the `maps` table, with a `cluster` column if the points were clustered."""
    points = data.table("maps")
    return points.with_columns(data.clusters["cluster"]) if data.has("clusters") else points


def build_point_links(data: ReportData, points: pl.DataFrame) -> _Links:
    """Return the well index of each row of `points`, with its site, time point, crop and cluster where present."""
    links = points.select(pl.selectors.by_name("site", "time", "crop", "cluster", require_all=False)).to_dicts()
    well_indices = data.get_well_indices(points)
    return [link | {"well": well_index} for link, well_index in zip(links, well_indices, strict=True)]


def format_embedding_axes(data: ReportData, embedding: str) -> list[str]:
    """Return the three axis titles of `embedding`: `pca`, `sammon`, `tsne` or `umap`."""
    if embedding == "pca":
        fractions = enumerate(data.summary.explained_variance or (), start=1)
        return [f"PC{number} ({fraction:.0%} of the variance)" for number, fraction in fractions]
    return [f"{_EMBEDDING_TITLES[embedding]} {number}" for number in (1, 2, 3)]


def build_maps_page(data: ReportData) -> list[Block]:
    """Return a selector of the computed embeddings, each in 2D and 3D, and of the Kohonen map."""
    if not data.has("maps"):
        return []
    points = load_embedded_points(data)
    links = build_point_links(data, points)
    options = {}
    for embedding, title in _EMBEDDING_TITLES.items():
        if f"{embedding}_1" in points:
            options[title] = [_build_embedding_2d(data, embedding, points, links)]
            options[f"{title} in 3D"] = [_build_embedding_3d(data, embedding, points, links)]
    options[_EMBEDDING_TITLES["pca"]] += _build_pca_details(data, points, links)
    if "kohonen_1" in points:
        options["Kohonen map"] = _build_kohonen_plots(data, points, links)
    return build_selector("Map", options)


def _format_point_help(data: ReportData) -> str:
    return f"The points are {data.summary.point_type}. Choose one to see it."


def _build_embedding_2d(data: ReportData, embedding: str, points: pl.DataFrame, links: _Links) -> Block:
    title = _EMBEDDING_TITLES[embedding]
    x_title, y_title, _ = format_embedding_axes(data, embedding)
    trace = build_scatter_trace(points[f"{embedding}_1"], points[f"{embedding}_2"], customdata=links)
    figure = build_figure(title, [trace], x_title, y_title, _format_point_help(data), is_wide=True, height=560)
    return figure | _COLORABLE


def _build_embedding_3d(data: ReportData, embedding: str, points: pl.DataFrame, links: _Links) -> Block:
    # Principal components are nested; the other methods have a separate 3D fit.
    prefix = embedding if embedding == "pca" else f"{embedding}3d"
    x, y, z = (points[f"{prefix}_{number}"] for number in (1, 2, 3))
    trace = build_scatter_trace(x, y, z=z, type="scatter3d", customdata=links, marker={"size": 4})
    x_title, y_title, z_title = format_embedding_axes(data, embedding)
    scene = {
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"title": {"text": y_title}},
        "zaxis": {"title": {"text": z_title}},
        "camera": {"eye": dict.fromkeys("xyz", 1.55), "center": {"z": -0.15}},
    }
    title = f"{_EMBEDDING_TITLES[embedding]} in 3D"
    figure = build_figure(title, [trace], "", "", _format_point_help(data), is_wide=True, height=620, scene=scene)
    return figure | _COLORABLE


def _build_pca_details(data: ReportData, points: pl.DataFrame, links: _Links) -> list[Block]:
    blocks = []
    if trajectories := _build_trajectories(data, points, "pca_1", "pca_2"):
        x_title, y_title, _ = format_embedding_axes(data, "pca")
        background = build_scatter_trace(points["pca_1"], points["pca_2"], color="#D5DAE0", customdata=links)
        traces = [background, *trajectories]
        blocks.append(
            build_figure("Trajectories", traces, x_title, y_title, _TRAJECTORY_HELP, is_wide=True, height=520)
        )
    for loadings in data.table("loadings").partition_by("component")[:_LOADING_PLOT_COUNT]:
        title = f"Features of {loadings['component'][0]}"
        blocks.append(build_bar_chart(title, loadings["feature"], loadings["loading"], "Loading"))
    return blocks


def _build_kohonen_plots(data: ReportData, points: pl.DataFrame, links: _Links) -> list[Block]:
    u_matrix = {
        "type": "heatmap",
        "z": data.summary.kohonen_u_matrix,
        "showscale": False,
        "hoverinfo": "skip",
        "colorscale": [[0, "#FFFFFF"], [1, "#8793A0"]],
    }
    build_plot = partial(build_figure, x_title="Node", y_title="Node", is_wide=True, height=620)
    scatter = build_scatter_trace(points["kohonen_1"], points["kohonen_2"], customdata=links)
    help_text = "Dark ridges lie between phenotypes."
    blocks = [build_plot("Kohonen map", [scatter, u_matrix], help_text=help_text) | _COLORABLE]
    if trajectories := _build_trajectories(data, points, "kohonen_1", "kohonen_2"):
        blocks.append(build_plot("Paths on the Kohonen map", [u_matrix, *trajectories], help_text=_TRAJECTORY_HELP))
    return blocks


def _build_trajectories(data: ReportData, points: pl.DataFrame, x_column: str, y_column: str) -> list[Trace]:
    """Return lines through each treatment's mean coordinates, ordered by dose or, without a dose series, by time."""
    step_column = "dose" if points["dose"].n_unique() > 2 else "time"
    series_columns = data.series_columns
    if step_column == "dose" and points["time"].n_unique() > 1:
        series_columns.append("time")
    means = (
        points.filter(role="sample")
        .group_by(*series_columns, step_column, maintain_order=True)
        .agg(pl.col(x_column, y_column).mean())
        .sort(pl.col(step_column).cast(pl.Float64, strict=False), maintain_order=True)
    )
    trajectories = [rows for rows in means.partition_by(series_columns) if len(rows) >= _MIN_TRAJECTORY_POINT_COUNT]
    trajectories.sort(key=lambda rows: -np.ptp(rows[x_column].to_numpy()))
    trajectories = trajectories[:_MAX_TRAJECTORY_COUNT]

    # A trajectory has its treatment's color in the embedding, provided that the colors are then unique.
    all_treatments = points["treatment"].unique(maintain_order=True).to_list()
    treatments = [rows["treatment"][0] for rows in trajectories]
    if len(all_treatments) <= len(PALETTE) and len(set(treatments)) == len(treatments):
        color_indices = [all_treatments.index(treatment) for treatment in treatments]
    else:
        color_indices = list(range(len(trajectories)))
    return [
        build_line_trace(
            rows[x_column],
            rows[y_column],
            data.format_labels(rows, series_columns)[0],
            get_color(color_index),
            mode="lines+markers",
            text=data.format_labels(rows, [step_column]),
            marker={"size": np.linspace(4, 13, len(rows)).tolist()},
            customdata=data.build_treatment_links(rows),
        )
        for rows, color_index in zip(trajectories, color_indices, strict=True)
    ]
