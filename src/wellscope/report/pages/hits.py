"""The hits page: each treatment's effect, significance and viability."""

import polars as pl

from wellscope.report.blocks import Block, build_table
from wellscope.report.colors import BLUE, GRAY, VERMILION
from wellscope.report.data import ReportData
from wellscope.report.plots import Trace, build_figure, build_scatter_trace

_CALL_COLORS = {"no effect seen": GRAY, "hit": BLUE, "toxic": VERMILION}
_HIT_COLUMNS = (
    "call",
    "evidence",
    "score",
    "q_value",
    "p_value",
    "n_wells",
    "viability",
    "readout_value",
    "drivers",
    "reason",
)
_EFFECTS = ("readout_effect", "viability", "morphology_effect")
_OPTIONAL_TABLES = {
    "self_check": ("Self-check", "Shams go through the same tests as treatments. About 5% should have p < 0.05."),
    "compounds": ("Compounds over their doses", ""),
    "reagents": ("Genes and their reagents", "How many of a gene's reagents are hits, and how many in one direction."),
    "autophagy": (
        "AV fold and cytotoxicity",
        "Spot intensity over that of the controls, and cells as a percentage of theirs.",
    ),
    "classifiers": ("Classifiers of the controls", "Accuracy and kappa are on wells that were held out."),
    "overlap": ("Overlap between methods", ""),
}
"""The title and the help text, by table name."""


def build_hits_page(data: ReportData) -> list[Block]:
    """Return the volcano and viability plots and the hit tables, or no blocks if no treatment was testable."""
    hits = data.hits
    if hits.is_empty() or not hits["hit"].count():
        return []
    method = data.summary.hit_method or ""
    score_title = _get_score_title(method)

    traces = _build_call_traces(data, -pl.col("q_value").log10())
    help_text = "A point is a treatment at one dose."
    blocks = [build_figure("Effect and certainty", traces, score_title, "−log₁₀ q", help_text)]
    if hits["viability"].count():
        traces = _build_call_traces(data, 100 * pl.col("viability"))
        help_text = "A treatment that kills cells is called toxic, whatever else it does."
        blocks.append(build_figure("Effect and viability", traces, score_title, "Objects (% of controls)", help_text))

    table = hits.select(
        *data.treatment_columns, *(name for name in _HIT_COLUMNS if name in hits and hits[name].count())
    )
    help_text = f"The score is by {method}. Choose a row to see its wells."
    blocks.append(build_table("All treatments", table, help_text, link_columns=data.treatment_columns))
    if "active" in hits and hits["active"].any():
        blocks.append(_build_effect_table(data))
    link_columns = [*data.series_columns, "plate", "well"]
    for table_name, (title, help_text) in _OPTIONAL_TABLES.items():
        if data.has(table_name):
            blocks.append(build_table(title, data.table(table_name), help_text, link_columns=link_columns))
    return blocks


def _build_effect_table(data: ReportData) -> Block:
    hits = data.hits.filter("active")
    names = [f"{name}{suffix}" for name in _EFFECTS if hits[name].count() for suffix in ("", "_low", "_high")]
    help_text = (
        f"With 95% intervals. The readout's change is in its own unit ({data.summary.readout_unit or 'none'}),"
        " viability is a fraction of the controls, and a morphology effect of 1 equals a typical well's noise."
    )
    table = hits.select(*data.treatment_columns, *names)
    return build_table("How large the effects are", table, help_text, link_columns=data.treatment_columns)


def _get_score_title(hit_method: str) -> str:
    if "mahalanobis" in hit_method:
        return "Distance (× that of a typical well)"
    return "t" if hit_method == "t-test" else "Robust z"


def _build_call_traces(data: ReportData, y_expression: pl.Expr) -> list[Trace]:
    """Return a trace of `y_expression` against the score for each call that occurs."""
    traces = []
    for call, color in _CALL_COLORS.items():
        rows = data.hits.filter(call=call)
        if rows.is_empty():
            continue
        y = rows.select(y_expression).to_series()
        links = data.build_treatment_links(rows)
        traces.append(
            build_scatter_trace(rows["score"], y, call, color, text=data.format_labels(rows), customdata=links)
        )
    return traces
