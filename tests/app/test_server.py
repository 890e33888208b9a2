"""The app in a subprocess, driven by Chromium and by plain HTTP requests."""

import shlex
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import polars as pl
import pytest
from helpers import CLI_COMMAND, assert_same_results, run_cli

import wellscope as ws


@pytest.fixture
def app_url(tmp_path):
    arguments = [*CLI_COMMAND, "app", "--no-browser"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def press_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_selector(f"nav [aria-current]:text('{name}')")


def open_directory(page, app_url, directory):
    page.goto(app_url)
    page.get_by_label("Folder", exact=True).fill(str(directory))
    press_button(page, "Open")
    page.wait_for_selector("text=Found 16 fields")


def set_diameter(page, diameter):
    page.get_by_label("segmentation.diameter").fill(str(diameter))
    page.keyboard.press("Tab")


def test_app_run_matches_displayed_command(page, app_url, plate, tmp_path):
    open_directory(page, app_url, plate / "images")
    open_tab(page, "2 Plate map")
    page.get_by_label("Plate map").set_input_files(plate / "platemap.csv")
    page.wait_for_selector("text=8 negative and 4 positive")

    open_tab(page, "3 Settings")
    page.wait_for_selector("text=/^[1-9]\\d cells/")
    set_diameter(page, 150)
    page.wait_for_selector("text=/^\\d cells/")
    set_diameter(page, 18)
    page.wait_for_selector("text=/^[1-9]\\d cells/")

    open_tab(page, "4 Run")
    _, *arguments = shlex.split(page.inner_text("pre"))
    press_button(page, "Run")
    page.get_by_role("link", name="Read the report").click()
    assert "1 of 2" in page.frame_locator("iframe").locator(".card", has_text="Hits").first.inner_text()
    open_tab(page, "Viewer")
    page.wait_for_function("document.querySelector('.stage img').naturalWidth === 192")

    arguments[arguments.index("-o") + 1] = tmp_path / "replay"
    assert run_cli(*arguments).returncode == 0
    assert_same_results(ws.open_results(tmp_path / "replay"), ws.open_results(tmp_path / "plate-results"))


def test_painted_dilution_series_is_saved(page, app_url, plate, tmp_path):
    open_directory(page, app_url, plate / "images")
    open_tab(page, "2 Plate map")
    for well in ("B02", "B03", "C03"):
        press_button(page, well)
    for label, value in {"Treatment": "<x>", "Dose": "10", "Dilution for each column": "4"}.items():
        page.get_by_label(label, exact=True).fill(value)
    press_button(page, "Paint")
    press_button(page, "Use this map")
    page.wait_for_selector("text=In use")
    samples = ws.read_platemap(next(tmp_path.glob("plate-results/platemaps/*"))).filter(role="sample")
    expected = [("B02", "<x>", 10), ("B03", "<x>", 2.5), ("C03", "<x>", 2.5)]
    assert samples.select("well", "treatment", "dose").rows() == expected


def test_labels_and_exclusions_change_results_reproducibly(page, app_url, plate_copy, plate, tmp_path):
    results_directory = plate_copy / "results"
    open_directory(page, app_url, results_directory)
    open_tab(page, "Label objects")
    for class_name, start_index in (("well", 0), ("poor", 8)):
        press_button(page, f"{class_name} (0)")
        for offset in range(8):
            page.locator(".gallery button").nth(start_index + offset).click()
            page.wait_for_selector(f"text={class_name} ({offset + 1})")
    assert len(pl.read_csv(results_directory / "labels.csv")) == 16
    press_button(page, "Train")
    page.wait_for_selector("text=Cross-validated accuracy")
    press_button(page, "Apply to the screen")
    page.wait_for_selector("text=Finished.")

    open_tab(page, "Exclude wells")
    page.get_by_label("Reason").fill("a hair")
    press_button(page, "Exclude and refit")
    page.wait_for_selector("text=Put back")
    page.wait_for_selector("text=Finished.")
    original = ws.open_results(plate / "results")
    curated = ws.open_results(results_directory)
    assert curated.wells["Metadata_ObjectCount"].sum() < original.wells["Metadata_ObjectCount"].sum()
    assert "left out by the user: a hair" in curated.excluded["reason"]
    replayed = ws.analyze(plate / "results", out=tmp_path / "replay", settings=results_directory / "settings.toml")
    assert_same_results(replayed, curated)

    press_button(page, "Put back")
    page.wait_for_selector("text=Put back", state="detached")
    page.wait_for_selector("text=Finished.")
    assert "left out by the user: a hair" not in ws.open_results(results_directory).excluded["reason"]


def test_server_rejects_foreign_requests_and_path_traversal(app_url):
    url = urlsplit(app_url)

    def get_status(path, **headers):
        with closing(HTTPConnection(url.hostname, url.port, timeout=60)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    assert url.hostname == "127.0.0.1"
    assert get_status(url.path + "state") == 200
    assert get_status("/state") == 403
    assert get_status("/wrong/state") == 403
    assert get_status(url.path + "state", Host="example.org") == 403
    assert get_status(url.path + "state", Origin="http://example.org") == 403
    for relative_path in ("../server.py", "%2e%2e/server.py", "report/../run.json"):
        assert get_status(url.path + relative_path) == 404
