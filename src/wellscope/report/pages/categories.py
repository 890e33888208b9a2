"""The voxel categories page."""

import json
import re

import polars as pl

from wellscope.report.blocks import Block, build_gallery
from wellscope.report.data import ReportData
from wellscope.report.plots import (
    build_heatmap,
)

_CATEGORY_MEASURE = re.compile(r"Category0*(\d*)")
"""The `measure` of a category's fraction. The group is its number, which is empty for the background."""


def build_categories_page(data: ReportData) -> list[Block]:
    """Return each category's channel intensities, its response to the treatments, and example patches."""
    legend_path = data.path / "calibration" / "categories.json"
    if not legend_path.exists():
        return []
    intensities: dict[str, list[float]] = json.loads(legend_path.read_bytes())
    categories = range(1, len(next(iter(intensities.values()))) + 1)
    blocks = [
        build_heatmap(
            "What each category holds",
            list(intensities.values()),
            list(map(str, categories)),
            list(intensities),
            "Scaled intensity",
            "Categories run from the dimmest to the brightest.",
        )
    ]
    if data.has("effects"):
        blocks.append(_build_effect_heatmap(data))

    items = []
    for category in categories:
        file_name = f"category{category:02d}.jpg"
        if (legend_path.parent / file_name).exists():
            levels = ", ".join(f"{channel} {values[category - 1]:.1f}" for channel, values in intensities.items())
            items.append({"src": f"images/{file_name}", "category": category, "caption": f"{category}: {levels}"})
    help_text = "Real patches nearest to each category, with its colour in the maps. Open any well to see its map."
    return [*blocks, build_gallery("Examples", items, help_text)]


def _build_effect_heatmap(data: ReportData) -> Block:
    category_labels = {
        feature.name: match[1]
        for feature in data.feature_specs.values()
        if feature.family == "Voxels" and (match := _CATEGORY_MEASURE.fullmatch(feature.measure))
    }
    effects = data.table("effects").filter(pl.col("feature").is_in(list(category_labels)))
    matrix = effects.pivot("feature", index=data.treatment_columns, values="effect_in_sd")
    feature_names = [name for name in matrix.columns if name in category_labels]
    return build_heatmap(
        "Categories that separate each treatment from the controls",
        matrix.select(feature_names).rows(),
        [category_labels[name] for name in feature_names],
        data.format_labels(matrix),
        "SD",
        is_signed=True,
        customdata=[[link] * len(feature_names) for link in data.build_treatment_links(matrix)],
    )
