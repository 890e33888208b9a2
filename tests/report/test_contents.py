"""The page registry, and the figures and tables that pages derive from feature specifications."""

import numpy as np
import polars as pl

import wellscope as ws
from wellscope.report.contents import PAGES
from wellscope.report.data import ReportData

PUBLISHED_URL_FRAGMENTS = """
overview plates quality hits curves times effects mechanisms maps clusters subtypes genes populations audit categories
features ledger methods
"""


def test_published_page_urls_exist():
    assert set(PUBLISHED_URL_FRAGMENTS.split()) <= set(PAGES)


def test_figures_are_selected_by_page(open_demo):
    figures = ws.report.figures(open_demo("cells"), "curves")
    assert "potent" in figures
    assert "Principal components" not in figures


def test_class_table_has_percentage_for_each_class(open_demo):
    results = open_demo("cells")
    blocks = PAGES["populations"].build_blocks(ReportData.from_results(results))
    table = pl.DataFrame(blocks[-1]["columns"])
    actual = table.filter(treatment="DMSO")["% G1"].item()
    expected = 100 * results.wells.filter(Metadata_treatment="DMSO")["Class_G1_Share"].mean()
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_category_heatmap_shows_effect_of_each_category(open_demo):
    results = open_demo("voxels")
    figures = ws.report.figures(results, "categories")
    (heatmap,) = figures["Categories that separate each treatment from the controls"].data
    for column, category in enumerate(heatmap.x):
        effects = results.table("effects").filter(feature=f"Stack_Voxels_Category{int(category):02d}")
        np.testing.assert_allclose(sorted(row[column] for row in heatmap.z), effects["effect_in_sd"].sort())
    assert len(heatmap.x) > 1
