"""The clusters page: exemplars, composition and distinguishing features of the phenotype clusters."""

from math import ceil

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.report.blocks import Block, build_gallery, build_table, build_text
from wellscope.report.colors import GRAY, PALETTE, get_color
from wellscope.report.data import ReportData
from wellscope.report.pages.maps import build_point_links, format_embedding_axes, load_embedded_points
from wellscope.report.plots import Trace, build_figure, build_heatmap, build_line_trace, build_scatter_trace

_MAX_TREATMENT_COUNT = 40
_MAX_PIE_COUNT = 30
_MAX_SLICE_COUNT = 2 * len(PALETTE)
_AXIS_PADDING_FRACTION = 0.12
_MIN_PIE_RADIUS = 0.04
"""As a fraction of the plot's extent."""
_PIE_RADIUS_RANGE = 0.07
"""The radius added for a cluster that contains every point, as a fraction of the plot's extent."""


def build_clusters_page(data: ReportData) -> list[Block]:
    """Return the description of the clusters (or a statement that there are none), their selection and members."""
    if not data.has("clusters"):
        return []
    if data.has("cluster_shares"):
        blocks = [_build_exemplar_gallery(data)]
        if data.has("maps"):
            blocks.append(_build_pie_plot(data))
        blocks += _build_cluster_descriptions(data)
    else:
        point_type = data.summary.point_type
        text = f"The {point_type} form no distinct clusters. They may still differ by degrees: see the maps."
        blocks = [build_text(text)]
    members = build_table("Members", data.clusters.drop("crop", strict=False), link_columns=["plate", "well"])
    return [*blocks, *_build_search_plots(data), members]


def _build_exemplar_gallery(data: ReportData) -> Block:
    cluster_sizes = dict(data.clusters["cluster"].value_counts().rows())
    exemplars = data.clusters.filter("exemplar").sort("cluster")
    items = []
    for link, label in zip(build_point_links(data, exemplars), data.format_labels(exemplars), strict=True):
        cluster = link["cluster"]
        caption = f"Cluster {cluster}: {cluster_sizes[cluster]} {data.summary.point_type}. {label}"
        items.append(link | {"caption": caption})
    return build_gallery("A typical member of each cluster", items)


def _build_search_plots(data: ReportData) -> list[Block]:
    search = data.summary.cluster_search or {}
    title = "The number of clusters"
    blocks = []
    if "silhouette" in search and search["clusters"]:
        trace = build_line_trace(search["clusters"], search["silhouette"], mode="lines+markers")
        blocks.append(build_figure(title, [trace], "Clusters", "Silhouette", "Higher is more distinct."))
    if "preference" in search:
        selected_counts = [data.clusters["cluster"].max()] * len(search["clusters"])
        traces = [
            build_line_trace(search["preference"], search["clusters"]),
            build_line_trace(search["preference"], selected_counts, "chosen", GRAY),
        ]
        blocks.append(build_figure(title, traces, "Preference", "Clusters", yaxis={"type": "log"}))
    return blocks


def _select_slice_column(points: pl.DataFrame) -> str:
    for column_name in ("treatment", "mechanism"):
        if 1 < points[column_name].n_unique() <= _MAX_SLICE_COUNT:
            return column_name
    return "role" if points["role"].n_unique() > 1 else "treatment"


def _build_pie_plot(data: ReportData) -> Block:
    """Return the first two principal components, with a pie chart of each cluster's composition at its centroid."""
    points = load_embedded_points(data)
    points = points.with_columns(data.well_table["mechanism"][data.get_well_indices(points)].fill_null("none"))
    slice_column = _select_slice_column(points)
    all_labels = points[slice_column].unique(maintain_order=True).to_list()
    minima, maxima = np.percentile(points.select("pca_1", "pca_2").to_numpy(), [0, 100], axis=0)
    padding = _AXIS_PADDING_FRACTION * (maxima - minima)
    lower = minima - padding - 1e-9
    upper = maxima + padding + 1e-9

    links = build_point_links(data, points)
    traces = [build_scatter_trace(points["pca_1"], points["pca_2"], color="#C9CFD6", customdata=links)]
    for members in points.sort("cluster").partition_by("cluster")[:_MAX_PIE_COUNT]:
        center = (members.select("pca_1", "pca_2").to_numpy().mean(axis=0) - lower) / (upper - lower)
        radius = _MIN_PIE_RADIUS + _PIE_RADIUS_RANGE * np.sqrt(len(members) / len(points))
        traces.append(_build_pie_trace(data, members, slice_column, all_labels, center, radius))
    x_title, y_title, _ = format_embedding_axes(data, "pca")
    return build_figure(
        f"Clusters by {slice_column}",
        traces,
        x_title,
        y_title,
        "A pie stands at each cluster's centre.",
        is_wide=True,
        height=520,
        xaxis={"range": [float(lower[0]), float(upper[0])], "fixedrange": True},
        yaxis={"range": [float(lower[1]), float(upper[1])], "fixedrange": True},
    )


def _build_pie_trace(
    data: ReportData, members: pl.DataFrame, slice_column: str, all_labels: list[str], center: Array, radius: float
) -> Trace:
    """Return one cluster's pie. `center` (x, y) and `radius` are fractions of the plot's extent."""
    counts = members[slice_column].value_counts().sort(slice_column)
    labels = counts[slice_column]
    slice_wells = [data.get_well_indices(members.filter(pl.col(slice_column) == label)) for label in labels]
    return {
        "type": "pie",
        "labels": labels,
        "values": counts["count"],
        "textinfo": "none",
        "hole": 0.35,
        "name": "",
        "marker": {"colors": [get_color(all_labels.index(label)) for label in labels]},
        "title": {"text": str(members["cluster"][0])},
        "domain": {
            axis: [max(0.0, float(coordinate - radius)), min(1.0, float(coordinate + radius))]
            for axis, coordinate in zip("xy", center, strict=True)
        },
        "customdata": [{"wells": sorted(set(well_indices))} for well_indices in slice_wells],
    }


def _build_cluster_descriptions(data: ReportData) -> list[Block]:
    fractions = data.table("cluster_shares")
    matrix = fractions.sort("cluster").pivot("cluster", index=data.treatment_columns, values="share")
    cluster_columns = [name for name in matrix.columns if name not in data.treatment_columns]
    matrix = matrix.with_columns(pl.col(cluster_columns).fill_null(0)).sort(cluster_columns, maintain_order=True)
    matrix = matrix.gather_every(ceil(len(matrix) / _MAX_TREATMENT_COUNT))
    cluster_labels = [f"Cluster {name}" for name in cluster_columns]
    subset_help = "Of many treatments, this is an even selection; cluster_shares.csv has all."
    cluster_features = data.table("cluster_features")
    feature_means = cluster_features.pivot("cluster", index="feature", values="mean")
    blocks = [
        build_heatmap(
            "Share of each treatment in each cluster",
            matrix.select(cluster_columns).rows(),
            cluster_labels,
            data.format_labels(matrix),
            "Share",
            subset_help if len(fractions) > _MAX_TREATMENT_COUNT else "",
            customdata=[[link] * len(cluster_labels) for link in data.build_treatment_links(matrix)],
        ),
        build_heatmap(
            "What sets the clusters apart",
            feature_means.drop("feature").rows(),
            cluster_labels,
            feature_means["feature"],
            "SD",
            "Large changes are compressed.",
            is_signed=True,
        ),
        build_table(
            "Features of each cluster",
            cluster_features,
            "ANOVA and Tukey-Kramer describe the clusters. They prove nothing: these features made them.",
        ),
    ]
    if data.has("cluster_agreement"):
        help_text = "Mutual information in bits, beside that of shuffled wells."
        blocks.append(build_table("What the clusters go with", data.table("cluster_agreement"), help_text))
    return blocks
