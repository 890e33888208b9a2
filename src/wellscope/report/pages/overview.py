"""The overview, the plates, the exclusion log and the methods."""

import polars as pl

from wellscope.report.blocks import Block, build_table, build_text
from wellscope.report.data import ReportData
from wellscope.report.methods import build_methods_paragraph, list_references
from wellscope.results.summary import summarize_results

_MAX_HIT_COUNT = 8
_HIT_COLUMNS = ("evidence", "score", "q_value", "viability", "readout_value")
_MAX_PLATE_COUNT = 2
_EXCLUSION_LEVEL_ORDER = {"field": 0, "well": 1, "object": 2, "analysis": 3, "file": 4}


def build_overview_page(data: ReportData) -> list[Block]:
    """Return the summary cards, the warnings, the strongest hits, the first plates and the inferred choices."""
    cards = [
        {"title": item.title, "value": item.value, "detail": item.detail, "page": item.page, "mood": item.severity}
        for item in summarize_results(data)
    ]
    warnings = [note.text for note in data.notes if note.warning]
    messages = [note.text for note in data.notes if not note.warning]
    return [
        {"type": "cards", "items": cards},
        {
            "type": "notes",
            "title": "What should I distrust?",
            "warning": bool(warnings),
            "items": warnings or ["Nothing was flagged."],
        },
        *_build_strongest_hits(data),
        {"type": "plates", "most": _MAX_PLATE_COUNT},
        {"type": "notes", "title": "What was found and chosen", "items": messages},
    ]


def _build_strongest_hits(data: ReportData) -> list[Block]:
    if not data.has("hits") or "call" not in data.hits:
        return []
    hits = data.hits.filter(call="hit").head(_MAX_HIT_COUNT)
    if hits.is_empty():
        return []
    hits = hits.select(*data.treatment_columns, pl.selectors.by_name(_HIT_COLUMNS, require_all=False))
    return [build_table("Strongest hits", hits, "Choose a row to see its wells.", link_columns=data.treatment_columns)]


def build_plates_page(data: ReportData) -> list[Block]:
    """Return the plate heat maps and the table of wells."""
    wells = data.well_table.drop("row", "column", "fields", "file", strict=False)
    return [{"type": "plates"}, build_table("Wells", wells, link_columns=["plate", "well"])]


def build_exclusions_page(data: ReportData) -> list[Block]:
    """Return the exclusion log sorted by level, or no blocks if it is empty."""
    if data.excluded.is_empty():
        return []
    level_rank = pl.col("level").replace_strict(_EXCLUSION_LEVEL_ORDER, default=len(_EXCLUSION_LEVEL_ORDER))
    help_text = "Every file, field, object, well, feature and analysis that was left out, and why."
    return [build_table("Left out", data.excluded.sort(level_rank, maintain_order=True), help_text)]


def build_methods_page(data: ReportData) -> list[Block]:
    """Return the methods paragraph, its references and the settings."""
    text = build_methods_paragraph(data)
    return [
        build_text(text),
        {"type": "notes", "title": "References", "items": list_references(text)},
        {"type": "code", "title": "Settings as used", "text": (data.path / "settings.toml").read_text("utf-8")},
    ]
