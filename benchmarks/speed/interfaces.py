"""The command line, Python, the app and the report."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from statistics import median
from urllib.request import Request, urlopen

import polars as pl

import wellscope as ws
from benchmarks.metrics import Metric
from benchmarks.speed.inputs import SEED
from benchmarks.speed.parameters import DEMO_ASSAYS
from benchmarks.speed.runs import measure_plate_run
from benchmarks.speed.timing import CLI_COMMAND, measure_cli, measure_wall_time, time_call
from wellscope.report.writing import write_report

_JOB_POLL_INTERVAL_S = 0.1
_REPORT_PLATE_COUNT = 20
_TIME_CLICK_SCRIPT = """async (well) => {
    const startTime = performance.now();
    document.querySelector(`[data-well="${well}"]`).dispatchEvent(new MouseEvent("click", {bubbles: true}));
    await Promise.all([...document.querySelectorAll("dialog img")].map((image) => image.decode()));
    await new Promise(requestAnimationFrame);
    document.querySelector("dialog").close();
    return performance.now() - startTime;
}"""


@contextmanager
def _start_app(directory):
    """Start the app in `directory`, and yield its URL."""
    command = [*CLI_COMMAND, "app", "--no-browser"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def _fetch_json(url, body=None):
    """Return the JSON response to a POST of `body`, or to a GET if `body` is None."""
    payload = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, payload, {"Content-Type": "application/json"})) as response:
        return json.load(response)


def _run_in_app(url):
    _fetch_json(f"{url}run", {})
    while (status := _fetch_json(f"{url}job"))["state"] == "running":
        time.sleep(_JOB_POLL_INTERVAL_S)
    if status["state"] != "done":
        raise RuntimeError(f"The app's run ended in state {status['state']!r}: {status['error']}")


def benchmark_interfaces(options, temporary_directory):
    """Yield, for each assay, the time of one run through each interface, and of a preview in the app."""
    for assay in DEMO_ASSAYS:
        directory = temporary_directory / assay
        ws.simulate.write_screen(assay, directory, seed=SEED)
        image_directory = directory / "images"
        platemap_path = directory / "platemap.csv"
        run_screen = partial(ws.run, image_directory, platemap_path, assay=assay)
        run_screen(directory / "warm-up")
        python_seconds = time_call(partial(run_screen, directory / "python"))
        cli = measure_cli(
            "run", image_directory, "--platemap", platemap_path, "-o", directory / "cli", "--assay", assay
        )
        platemap_rows = pl.read_csv(platemap_path, infer_schema=False).fill_null("").to_dicts()
        with _start_app(directory) as url:
            _fetch_json(f"{url}open", {"path": str(image_directory)})
            _fetch_json(f"{url}paint", {"rows": platemap_rows})
            _fetch_json(f"{url}settings", {"assignments": {"assay": assay}})
            preview_seconds = measure_wall_time(partial(_fetch_json, f"{url}preview", {"field": 1}), 3)
            app_seconds = time_call(partial(_run_in_app, url))
        label = f"Simulated {assay} screen, command line ({cli.peak_megabytes:.0f} MB): s"
        yield Metric(f"{label}; Python {python_seconds:.1f}, app {app_seconds:.1f}", cli.seconds)
        yield Metric(f"A preview of {assay} in the app: s", preview_seconds, max_value=1)


def _open_report(page, url):
    page.goto("about:blank")
    page.goto(url)
    page.wait_for_selector("[data-well]")


def benchmark_report(options, temporary_directory):
    """Yield the cost of writing a large report, and its response times in Chromium."""
    from playwright.sync_api import sync_playwright

    run_seconds = measure_plate_run(temporary_directory, _REPORT_PLATE_COUNT, size=160).seconds
    results = ws.open_results(temporary_directory / "out")
    shutil.rmtree(results.report.parent)
    run_fraction = time_call(partial(write_report, results)) / run_seconds
    yield Metric(f"Report of {_REPORT_PLATE_COUNT} plates × 384 wells: share of the run", run_fraction, max_value=0.1)
    image_megabytes = sum(path.stat().st_size for path in results.path.glob("report/images/*/*")) / 1e6
    yield Metric("Its images: MB for a plate", image_megabytes / _REPORT_PLATE_COUNT, max_value=30)

    with sync_playwright() as driver:
        chromium_path = shutil.which("chromium")
        browser = driver.chromium.launch(executable_path=chromium_path, args=["--disable-background-networking"])
        page = browser.new_page()
        open_seconds = measure_wall_time(partial(_open_report, page, results.report.as_uri()))
        yield Metric("Opening it: s", open_seconds, max_value=2)
        click_milliseconds = median(page.evaluate(_TIME_CLICK_SCRIPT, well_index) for well_index in range(40, 49))
        yield Metric("A click on a well, until its images show: ms", click_milliseconds, max_value=200)
