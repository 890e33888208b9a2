"""The registry of pages, and access to their figures from Python."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from wellscope.report.blocks import Block
from wellscope.report.data import ReportData
from wellscope.report.pages.audit import build_audit_page
from wellscope.report.pages.categories import build_categories_page
from wellscope.report.pages.clusters import build_clusters_page
from wellscope.report.pages.curves import build_curves_page
from wellscope.report.pages.effects import build_effects_page
from wellscope.report.pages.features import build_features_page
from wellscope.report.pages.genes import build_genes_page
from wellscope.report.pages.hits import build_hits_page
from wellscope.report.pages.maps import build_maps_page
from wellscope.report.pages.mechanisms import build_mechanisms_page
from wellscope.report.pages.overview import (
    build_exclusions_page,
    build_methods_page,
    build_overview_page,
    build_plates_page,
)
from wellscope.report.pages.populations import build_populations_page
from wellscope.report.pages.quality import build_quality_page
from wellscope.report.pages.subtypes import build_subtypes_page
from wellscope.report.pages.time_courses import build_time_courses_page
from wellscope.results.reader import Results


@dataclass(frozen=True, slots=True)
class Page:
    """A page's title in the navigation bar, and the function that builds its content."""

    title: str
    build_blocks: Callable[[ReportData], list[Block]]


PAGES = {
    "overview": Page("Overview", build_overview_page),
    "plates": Page("Plates", build_plates_page),
    "quality": Page("Quality", build_quality_page),
    "hits": Page("Hits", build_hits_page),
    "curves": Page("Dose responses", build_curves_page),
    "times": Page("Time courses", build_time_courses_page),
    "effects": Page("Effects", build_effects_page),
    "mechanisms": Page("Mechanisms", build_mechanisms_page),
    "maps": Page("Maps", build_maps_page),
    "clusters": Page("Clusters", build_clusters_page),
    "subtypes": Page("Subtypes", build_subtypes_page),
    "genes": Page("Genes", build_genes_page),
    "populations": Page("Subpopulations", build_populations_page),
    "audit": Page("Classifier", build_audit_page),
    "categories": Page("Voxel categories", build_categories_page),
    "features": Page("Features", build_features_page),
    "ledger": Page("Left out", build_exclusions_page),
    "methods": Page("Methods", build_methods_page),
}
"""In navigation order. The keys are public: they are the URL fragments, and the values of `page` in `figures`."""


def _iter_figure_blocks(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        if block["type"] == "figure":
            yield block
        for _, option_blocks in block.get("options", ()):
            yield from _iter_figure_blocks(option_blocks)


def figures(results: Results, page: str | None = None) -> dict[str, Any]:
    """Return the report's figures, for use in a notebook.

    Parameters
    ----------
    results
        From `run`, `analyze` or `open_results`.
    page
        A page's URL fragment, such as `"curves"`. Default: all pages. An unknown page has no figures.

    Returns
    -------
    dict
        Plotly figures by title. A repeated title gets a number in parentheses.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import wellscope as ws
    >>> rows = [f"A{column:02d},{'DMSO' if column < 9 else 'drug'},{column % 5}" for column in range(1, 13)]
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "wells.csv")
    ...     _ = path.write_text("\\n".join(["well,treatment,area", *rows]))
    ...     results = ws.analyze(path, out=Path(directory, "results"))
    ...     list(ws.report.figures(results, "quality"))
    ['Controls and samples']
    """
    from plotly.graph_objects import Figure

    data = ReportData.from_results(results)
    selected_pages = [PAGES[name] for name in PAGES if page in (None, name)]
    figures_by_title: dict[str, Any] = {}
    for selected_page in selected_pages:
        for block in _iter_figure_blocks(selected_page.build_blocks(data)):
            traces = [{key: value for key, value in trace.items() if key != "customdata"} for trace in block["data"]]
            title = block["title"]
            if title in figures_by_title:
                title = f"{title} ({len(figures_by_title)})"
            figures_by_title[title] = Figure(traces, block["layout"])
    return figures_by_title
