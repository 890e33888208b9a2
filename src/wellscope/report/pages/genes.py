"""The genes page: genes whose expression is associated with subtypes or features."""

from functools import partial

import polars as pl

from wellscope.report.blocks import Block, build_group_selector, build_table
from wellscope.report.colors import BLUE, GRAY, get_color
from wellscope.report.data import ReportData
from wellscope.report.plots import Trace, build_figure, build_scatter_trace

_MAX_Q_VALUE = 0.05
_MAX_NONSIGNIFICANT_COUNT = 4000
_GENE_PLOTS_PER_COMPARISON = 3
_ROWS_PER_COMPARISON = 200
_GENE_SET_HELP = "A set must both outscore random sets of genes and differ between the cell lines themselves."
_RANDOM_SET_HELP = "These stored p-values are against random sets of genes alone, so they are too small."


def build_genes_page(data: ReportData) -> list[Block]:
    """Return a volcano plot and the top genes' expression for each comparison, and the gene tables."""
    if not data.has("genes"):
        return []
    plotted_genes = data.genes.filter(pl.col("method") != "logistic correlation")
    top_genes = data.genes.group_by("comparison", "method", maintain_order=True).head(_ROWS_PER_COMPARISON)
    blocks = [
        *build_group_selector(plotted_genes, "comparison", partial(_build_comparison_plots, data)),
        build_table("Genes", top_genes),
    ]
    if data.has("gene_sets"):
        gene_sets = data.table("gene_sets")
        help_text = _GENE_SET_HELP if "sample_p_value" in gene_sets else _RANDOM_SET_HELP
        blocks.append(build_table("Gene sets", gene_sets, help_text))
    return blocks


def _build_comparison_plots(data: ReportData, genes: pl.DataFrame) -> list[Block]:
    gene_points = data.summary.gene_points
    assert gene_points is not None
    comparison = genes["comparison"][0]
    is_significant = pl.col("q_value") < _MAX_Q_VALUE
    traces = [
        _build_volcano_trace(genes.filter(~is_significant).head(_MAX_NONSIGNIFICANT_COUNT), "others", GRAY),
        _build_volcano_trace(genes.filter(is_significant), f"q < {_MAX_Q_VALUE}", BLUE),
    ]
    x_title = "r" if comparison in gene_points.features else "log₂ fold change"
    blocks = [build_figure(comparison, traces, x_title, "−log₁₀ p", "A point is a gene.")]
    for gene in genes["gene"].unique(maintain_order=True)[:_GENE_PLOTS_PER_COMPARISON]:
        if gene in gene_points.genes:
            blocks.append(_build_expression_plot(data, gene, comparison))
    return blocks


def _build_volcano_trace(genes: pl.DataFrame, name: str, color: str) -> Trace:
    return build_scatter_trace(genes["effect"], -genes["p_value"].log10(), name, color, text=genes["gene"])


def _build_expression_plot(data: ReportData, gene: str, comparison: str) -> Block:
    """Return each cell line's expression of `gene` against the feature `comparison`, or else against its subtype."""
    gene_points = data.summary.gene_points
    assert gene_points is not None
    cell_lines = gene_points.lines
    subtypes = gene_points.subtypes
    link_column = "cell_line" if set(cell_lines) <= set(data.well_table["cell_line"]) else "treatment"
    trace = build_scatter_trace(
        gene_points.genes[gene],
        gene_points.features.get(comparison) or [f"subtype {subtype}" for subtype in subtypes],
        color=[get_color(subtype - 1) for subtype in subtypes],
        text=cell_lines,
        customdata=[{link_column: cell_line} for cell_line in cell_lines],
    )
    y_title = data.format_axis_title(comparison) if comparison in gene_points.features else ""
    y_axis = {"categoryorder": "category descending"}
    return build_figure(gene, [trace], "Expression (log₂)", y_title, "A point is a cell line.", yaxis=y_axis)
