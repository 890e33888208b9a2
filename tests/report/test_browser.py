"""The written report, opened from disk in Chromium."""

import polars as pl
import pytest
from helpers import analyze_table, build_well_table

import wellscope as ws


def visit_page(page, results, fragment):
    page.goto(f"{results.report.as_uri()}#{fragment}")
    page.wait_for_selector(f"main[data-page={fragment.partition('?')[0]}]")
    page.wait_for_function("[...document.querySelectorAll('[role=img]')].every((plot) => plot.on)")


def visit_all_pages(page, results):
    """Assert that each page renders without horizontal overflow, and return the pages' names."""
    visit_page(page, results, "overview")
    page_names = [link.get_attribute("href").removeprefix("#") for link in page.locator("nav a").all()]
    for name in page_names:
        visit_page(page, results, name)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    return page_names


def fetch_download(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


@pytest.mark.parametrize(
    ("assay", "expected_page"),
    [
        ("cells", "curves"),
        ("puncta", "populations"),
        ("voxels", "categories"),
        ("organoids", "categories"),
        ("colonies", "genes"),
    ],
)
def test_all_pages_of_assay_render(page, open_demo, assay, expected_page):
    results = open_demo(assay)
    page_names = visit_all_pages(page, results)
    assert expected_page in page_names
    assert "mechanisms" not in page_names
    assert {"Principal components", "Principal components in 3D"} <= set(ws.report.figures(results))


def test_links_open_well_images_beside_control(page, open_demo):
    link_selectors = {
        "hits": "tbody tr",
        "plates": "[data-well='14']",
        "curves": ".point",
        "clusters": ".gallery button",
    }
    for page_name, selector in link_selectors.items():
        visit_page(page, open_demo("cells"), page_name)
        page.locator(selector).first.click(force=True)
        page.wait_for_function(
            "[...document.querySelectorAll('dialog[open] img.field')].filter((img) => img.naturalWidth).length === 2"
        )
        assert "Control" in page.inner_text("dialog")
    page.reload()
    page.wait_for_selector("dialog[open] img")


def test_tables_and_figures_download(page, open_demo):
    results = open_demo("cells")
    visit_page(page, results, "hits")
    table = page.locator("section:has(table)").first
    table.get_by_label("Filter").fill("weak")
    table.get_by_role("button", name="Dose").click()
    rows = pl.read_csv(fetch_download(page, table.get_by_role("button", name="CSV")))
    assert rows["treatment"].to_list() == ["weak"] * 10
    assert rows["dose"].is_sorted()
    for page_name in ("hits", "plates"):
        visit_page(page, results, page_name)
        for format_name, signature in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
            path = fetch_download(page, page.get_by_role("button", name=format_name).first)
            assert path.read_bytes().startswith(signature)


def test_url_parameters_and_keyboard_navigation(page, open_demo):
    results = open_demo("cells")
    visit_page(page, results, "features?feature=Nuclei_AreaShape_Area")
    page.wait_for_selector("img.crop")
    values = [float(text) for text in page.locator("figcaption").all_inner_texts()]
    assert values == sorted(values)
    visit_page(page, results, "maps?Map=Principal+components+in+3D&colour=dose")
    visit_page(page, results, "plates?feature=Nuclei_AreaShape_Area&scale=normalised")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.locator(".plates svg").press(key)
    assert "B02" in page.inner_text("dialog")


def test_user_text_is_not_parsed_as_markup(page, tmp_path):
    treatments = ["</script><script>throw 1</script>", '<a href="x">"药物"</a>', "=1+1"]
    table = build_well_table(["DMSO"] * 12 + treatments * 8, **dict.fromkeys(treatments, 6))
    table = table.with_columns(dose=pl.int_range(36) % 4 + 1.0, moa="treatment", plate=pl.lit("<b>p</b>"))
    results = analyze_table(tmp_path, table.rename({"f0": "<i>f</i>"}))
    visit_all_pages(page, results)
    visit_page(page, results, "maps")
    assert set(treatments) <= set(page.locator(".legendtext").all_text_contents())
    visit_page(page, results, "hits")
    assert all(treatment in page.inner_text("main") for treatment in treatments)
    assert "<script>" not in results._repr_html_()
