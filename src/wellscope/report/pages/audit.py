"""The classifier page: the object classifier's accuracy, and the effect of the objects that it excludes."""

from functools import partial

import polars as pl

from wellscope.report.blocks import Block, build_group_selector, build_table, build_text
from wellscope.report.colors import BLUE, VERMILION, get_color
from wellscope.report.data import ReportData
from wellscope.report.plots import build_bar_chart, build_figure, build_line_trace

_MAX_SERIES_COUNT = 6
_DASH_STYLES = {"kept": "solid", "dropped": "dot"}


def build_audit_page(data: ReportData) -> list[Block]:
    """Return the classifier's cross-validation and, if it filters objects, the segmentation audit."""
    if data.manifest.classifier is None:
        return []
    classifier = data.manifest.classifier.model_dump()
    text = (
        f"The classifier ({classifier['model']}) was trained on {classifier['objects']} labels. Its cross-validated"
        f" accuracy is {classifier['accuracy']:.0%}, where always guessing the commonest class gives"
        f" {classifier['commonest_class']:.0%}."
    )
    blocks = [build_text(text)]
    if "search" in classifier:
        blocks.append(_build_search_plot(pl.DataFrame(classifier["search"])))
    if data.has("audit_dropped"):
        blocks += _build_segmentation_audit(data)
    return blocks


def _build_search_plot(trials: pl.DataFrame) -> Block:
    traces = [
        build_line_trace(rows["features"], 100 * rows["accuracy"], rows["model"][0], get_color(index))
        for index, rows in enumerate(trials.partition_by("model"))
    ]
    return build_figure("Models tried", traces, "Features", "Cross-validated accuracy (%)")


def _build_segmentation_audit(data: ReportData) -> list[Block]:
    blocks = []
    if data.has("audit_dna"):
        blocks.append(_build_dna_histogram(data.table("audit_dna")))
    features = data.table("audit_features")
    if "sensitive" in features:
        blocks += _build_sensitivity_charts(features)
    if data.has("audit_responses"):
        blocks += build_group_selector(data.table("audit_responses"), "feature", partial(_build_response_plot, data))
        title = "Dose responses of kept and dropped cells"
        blocks.append(build_table(title, data.table("audit_treatments"), link_columns=data.series_columns))
    dropped_fractions = data.table("audit_dropped").sort("dropped", descending=True)
    help_text = "A treatment that loses many cells may be losing its phenotype."
    return [
        *blocks,
        build_table("Share dropped", dropped_fractions, help_text, link_columns=data.treatment_columns),
        build_table("Features", features, "Variation is the kept cells' CV over that of all cells."),
    ]


def _build_dna_histogram(histogram: pl.DataFrame) -> Block:
    traces = [
        build_line_trace(histogram["dna_content"], histogram["kept"], "kept", BLUE),
        build_line_trace(histogram["dna_content"], histogram["dropped"], "dropped", VERMILION),
    ]
    help_text = "Split nuclei lie below 2N, and merged ones above 4N."
    return build_figure("DNA content", traces, "DNA content (N)", "Cells", help_text)


def _build_sensitivity_charts(features: pl.DataFrame) -> list[Block]:
    blocks = []
    for column_name in ("family", "channel"):
        groups = features.drop_nulls(column_name).group_by(column_name, maintain_order=True)
        percentages = groups.agg(pl.col("sensitive").mean() * 100)
        if len(percentages):
            title = f"Sensitivity to segmentation, by {column_name}"
            value_title = "Features above median discrepancy (%)"
            blocks.append(build_bar_chart(title, percentages[column_name], percentages["sensitive"], value_title))
    return blocks


def _build_response_plot(data: ReportData, responses: pl.DataFrame) -> list[Block]:
    traces = [
        build_line_trace(
            series["dose"],
            series[subset],
            f"{data.format_labels(series, data.series_columns)[0]}, {subset}",
            get_color(index),
            mode="lines+markers",
            line={"dash": dash_style},
            customdata=data.build_treatment_links(series),
        )
        for index, series in enumerate(responses.partition_by(data.series_columns)[:_MAX_SERIES_COUNT])
        for subset, dash_style in _DASH_STYLES.items()
    ]
    x_axis = {"type": "log" if (responses["dose"] > 0).all() else "linear"}
    y_title = "KS distance from the controls"
    return [build_figure(responses["feature"][0], traces, "Dose", y_title, is_wide=True, xaxis=x_axis)]
