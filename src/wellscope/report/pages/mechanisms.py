"""The mechanisms page: predicted mechanisms of action and each treatment's nearest neighbors."""

import polars as pl
import polars.selectors as cs

from wellscope.report.blocks import Block, build_selector, build_table
from wellscope.report.data import ReportData
from wellscope.report.plots import build_heatmap

_PREDICTION_COLUMNS = ("mechanism", "predicted", "certainty", "active", "assessment", "predicted_other_batch")


def build_mechanisms_page(data: ReportData) -> list[Block]:
    """Return the accuracy, the confusion matrix (if any mechanism is annotated), the predictions and the neighbors."""
    if not data.has("mechanisms"):
        return []
    help_text = (
        "No prediction uses another dose of the same compound. An annotated treatment that is unlike any reference,"
        " as an inactive one is, counts as wrong."
    )
    blocks = [build_table("Accuracy", data.table("mechanism_accuracy"), help_text)]
    annotated = data.mechanisms.drop_nulls("correct")
    if len(annotated):
        blocks.append(_build_confusion_matrix(annotated))
    predictions = data.mechanisms.select(*data.treatment_columns, cs.by_name(_PREDICTION_COLUMNS, require_all=False))
    blocks.append(build_table("Predictions", predictions, link_columns=data.treatment_columns))
    return blocks + _build_neighbor_tables(data)


def _build_confusion_matrix(predictions: pl.DataFrame) -> Block:
    true_classes = sorted(predictions["mechanism"].unique())
    predicted_classes = true_classes + sorted(set(predictions["predicted"]) - set(true_classes))
    pair_counts = predictions.group_by("mechanism", "predicted").len()
    counts = {(true_class, predicted): count for true_class, predicted, count in pair_counts.rows()}
    matrix = [[counts.get((true_class, predicted)) for predicted in predicted_classes] for true_class in true_classes]
    return build_heatmap(
        "Given and predicted",
        matrix,
        predicted_classes,
        true_classes,
        "Treatments",
        "Rows are the mechanisms given, and columns those predicted.",
        customdata=[[{"mechanism": true_class}] * len(predicted_classes) for true_class in true_classes],
        texttemplate="%{z}",
        hoverongaps=False,
        zmin=0,
    )


def _build_neighbor_tables(data: ReportData) -> list[Block]:
    neighbors = data.table("neighbours")
    neighbors = neighbors.with_columns(pl.Series("label", data.format_labels(neighbors)))
    options = {}
    for (label,), rows in neighbors.group_by("label", maintain_order=True):
        table = rows.select(
            "rank", "similarity", treatment="neighbour", dose="neighbour_dose", mechanism="neighbour_mechanism"
        )
        options[str(label)] = [build_table(f"Nearest to {label}", table, link_columns=["treatment", "dose"])]
    return build_selector("Neighbours of", options)
