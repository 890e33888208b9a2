"""The features page: a browser of all features, their correlations and their selection."""

from wellscope.report.blocks import Block, build_table
from wellscope.report.data import ReportData
from wellscope.report.plots import Trace, build_bar_chart, build_heatmap, build_line_trace

_MAX_SELECTED_COUNT = 20


def build_features_page(data: ReportData) -> list[Block]:
    """Return the feature browser and table, with the correlation and selection plots if they were computed."""
    table = data.features.select("name", "family", "unit", "meaning")
    blocks: list[Block] = [
        {"type": "feature"},
        build_table("All features", table, "Choose a row to see it above.") | {"selects": "feature"},
    ]
    if data.has("feature_correlations"):
        blocks.append(_build_correlation_plot(data))
    if data.has("selected_features"):
        selected = data.table("selected_features").head(_MAX_SELECTED_COUNT)
        title = "Features that tell the controls apart"
        value_title = "Folds of 10 in which CFS chose it"
        blocks.append(build_bar_chart(title, selected["feature"], selected["folds_selected"], value_title))
    return blocks


def _build_correlation_plot(data: ReportData) -> Block:
    correlations = data.table("feature_correlations")
    plot = build_heatmap(
        "Correlations between features",
        correlations["correlations"],
        correlations["feature"],
        correlations["feature"],
        "r",
        "The most varied features, with their dendrogram.",
        is_signed=True,
    )
    plot["layout"]["xaxis"] |= {"showticklabels": False, "domain": [0, 0.8]}
    plot["layout"] |= {
        "xaxis2": {"domain": [0.81, 1], "visible": False},
        "yaxis2": {"overlaying": "y", "visible": False, "range": [len(correlations) - 0.5, -0.5]},
    }
    plot["data"].append(_build_dendrogram_trace(data.summary.feature_tree or []))
    return plot


def _build_dendrogram_trace(linkage: list[list[float]]) -> Trace:
    """Return the tree of a SciPy `linkage` matrix: merge height on x, leaf position on y. None separates branches."""
    leaf_count = len(linkage) + 1
    leaf_positions = iter(range(leaf_count))
    heights: list[float | None] = []
    positions: list[float | None] = []

    def visit_node(node: int) -> tuple[float, float]:
        if node < leaf_count:
            return 0.0, next(leaf_positions)
        left_child, right_child, height, _ = linkage[node - leaf_count]
        left_height, left_position = visit_node(int(left_child))
        right_height, right_position = visit_node(int(right_child))
        heights.extend([left_height, height, height, right_height, None])
        positions.extend([left_position, left_position, right_position, right_position, None])
        return height, (left_position + right_position) / 2

    root = 2 * len(linkage)
    visit_node(root)
    return build_line_trace(
        heights, positions, color="#5B6773", line={"width": 1}, xaxis="x2", yaxis="y2", hoverinfo="skip"
    )
