"""Fixtures that all tests and doctests share."""

import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import write_plate
from hypothesis import HealthCheck, settings

import wellscope as ws

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of public data sets. A test that uses it is skipped where it is absent."""
    directory = Path(os.environ.get("WELLSCOPE_DATA", Path(__file__).parents[1] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("The public data sets are absent. Set WELLSCOPE_DATA to their directory.")
    return directory


@pytest.fixture(scope="session")
def shared_directory_factory(tmp_path_factory):
    """A function of `name` and `build` that calls `build(directory)` once for all the test processes."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def get_directory(name, build):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                build(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return get_directory


@pytest.fixture(scope="session")
def open_demo(shared_directory_factory):
    """A function that returns the results of an assay's demo. A test must not change them."""
    return lambda assay: ws.open_results(shared_directory_factory(f"demo-{assay}", lambda out: ws.demo(assay, out)))


@pytest.fixture(scope="session")
def plate(shared_directory_factory):
    """A small simulated plate in `images/`, with `platemap.csv` and its `results/`. A test must not change it."""

    def build_plate(directory):
        write_plate(directory)
        ws.run(directory / "images", directory / "platemap.csv", directory / "results", features="basic", workers=1)

    return shared_directory_factory("plate", build_plate)


@pytest.fixture(scope="session")
def example_results(plate):
    """The results of `plate`, which the docstrings' examples use."""
    return ws.open_results(plate / "results")


@pytest.fixture
def plate_copy(plate, tmp_path):
    """A copy of `plate` that a test may change."""
    return Path(shutil.copytree(plate, tmp_path / "plate"))


@pytest.fixture
def page():
    """A Chromium page. A console error, or a request to another host, fails the test."""
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on the PATH.")
    errors = []

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def record_remote_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            errors.append(request.url)

    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.set_default_timeout(90_000)
        page.on("console", record_console_error)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", record_remote_request)
        yield page
        browser.close()
    assert not errors
