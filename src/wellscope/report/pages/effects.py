"""The effects page: the features that each treatment changes."""

import polars as pl

from wellscope.plates.fields import KEY_COLUMNS
from wellscope.report.blocks import Block, build_selector, build_table
from wellscope.report.data import ReportData
from wellscope.report.pages.box_plots import build_well_box_plot

_MAX_GROUP_COUNT = 30
"""With more treatments than this, the box plots are omitted."""
_MAX_PLOT_COUNT = 12
_FEATURES_PER_TREATMENT = 50


def build_effects_page(data: ReportData) -> list[Block]:
    """Return box plots of the most significant features, and the table of effects."""
    if not data.has("effects"):
        return []
    effects = data.table("effects").sort("p_value", nulls_last=True, maintain_order=True)
    feature_names = effects["feature"].unique(maintain_order=True)[:_MAX_PLOT_COUNT].to_list()
    top_effects = effects.group_by(data.treatment_columns, maintain_order=True).head(_FEATURES_PER_TREATMENT)
    help_text = f"The {_FEATURES_PER_TREATMENT} clearest of each treatment, in standard deviations of the controls."
    return [
        *_build_feature_plots(data, feature_names),
        build_table("Effects on each feature", top_effects, help_text, link_columns=data.treatment_columns),
    ]


def _build_feature_plots(data: ReportData, feature_names: list[str]) -> list[Block]:
    measurements = data.wells.filter(pl.col("Metadata_role") != "empty").sort(
        pl.col("Metadata_role") != "negative",
        pl.selectors.by_name("Metadata_treatment", "Metadata_dose", require_all=False),
        maintain_order=True,
    )
    wells = measurements.select(**data.treatment_metadata_columns | {"plate": KEY_COLUMNS[0], "well": KEY_COLUMNS[1]})
    group_labels = data.format_labels(wells)
    if len(set(group_labels)) > _MAX_GROUP_COUNT:
        return []
    options = {
        name: [build_well_box_plot(data, name, wells, group_labels, measurements[name], name)] for name in feature_names
    }
    return build_selector("Feature", options)
