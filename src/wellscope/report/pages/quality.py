"""The quality page: separation of the controls, plate statistics and excluded fields."""

import polars as pl

from wellscope.plates.fields import KEY_COLUMNS
from wellscope.report.blocks import Block, build_gallery, build_table
from wellscope.report.data import ReportData
from wellscope.report.pages.box_plots import build_well_box_plot
from wellscope.report.plots import build_bar_chart

_MAX_WEIGHT_COUNT = 16
_MAX_GALLERY_FIELD_COUNT = 24
_MAX_REASON_CHARACTERS = 60


def build_quality_page(data: ReportData) -> list[Block]:
    """Return the readout by role, and those quality tables that the results have."""
    blocks = []
    wells = data.well_table.filter(pl.col("readout").is_not_null(), pl.col("role") != "empty")
    if len(wells):
        group_labels = data.format_labels(wells, [*(data.summary.group_by or ()), "role"])
        readout = data.summary.readout or ""
        blocks.append(build_well_box_plot(data, "Controls and samples", wells, group_labels, wells["readout"], readout))
    if data.has("quality"):
        help_text = "Z′ above 0.5 is excellent, and below 0 the controls overlap. Its interval is 95%."
        help_text += " It uses every control as measured; the corrected Z′ is free of position."
        blocks.append(build_table("Separation of the controls", data.quality, help_text, link_columns=["plate"]))
    if data.has("readout_weights"):
        weights = data.table("readout_weights").sort(pl.col("weight").abs(), descending=True).head(_MAX_WEIGHT_COUNT)
        title = "What the control score is made of"
        blocks.append(build_bar_chart(title, weights["feature"], weights["weight"], "Weight for each SD"))
    if data.has("plates"):
        help_text = "Agreement is the cosine between replicate profiles. A small p shows a raw position effect."
        blocks.append(build_table("Plates", data.table("plates"), help_text, link_columns=["plate"]))
    return blocks + _build_excluded_fields(data)


def _build_excluded_fields(data: ReportData) -> list[Block]:
    if not data.has("fields"):
        return []
    key_columns = dict(zip(("plate", "well", "site", "time"), KEY_COLUMNS, strict=True))
    fields = data.fields.filter(pl.col("Metadata_Status") != "ok").select(**key_columns, reason="Metadata_Reason")
    if fields.is_empty():
        return []
    examples = fields.head(_MAX_GALLERY_FIELD_COUNT)
    items = [
        {
            "well": well_index,
            "site": row["site"],
            "time": row["time"],
            "caption": f"{row['well']}: {row['reason'][:_MAX_REASON_CHARACTERS]}",
        }
        for well_index, row in zip(data.get_well_indices(examples), examples.to_dicts(), strict=True)
    ]
    return [
        build_gallery("Fields left out", items),
        build_table("All fields left out", fields, link_columns=["plate", "well"]),
    ]
