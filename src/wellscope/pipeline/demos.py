"""`demo`: simulate a small screen with ground truth, and run it."""

from os import PathLike
from pathlib import Path

from wellscope.core.diagnostics import Diagnostic
from wellscope.errors import ResultsError
from wellscope.pipeline.progress import ProgressReporter, resolve_reporter
from wellscope.pipeline.running import run
from wellscope.pipeline.settings import load_settings
from wellscope.results.directory import lock_output_directory
from wellscope.results.reader import Results
from wellscope.simulate.screens import get_demo_settings, write_screen
from wellscope.workflow.presets import DEFAULT_ASSAY


def demo(
    assay: str = DEFAULT_ASSAY,
    out: str | PathLike[str] | None = None,
    *,
    progress: bool | ProgressReporter | None = None,
) -> Results:
    """Simulate a screen for `assay`, run it, and return its results.

    `out` becomes a results directory, with the images, the plate map and the ground truth in `simulated/`. It is
    `wellscope-demo` by default, with the assay's name appended for the other assays. `progress` is as in `run`.

    >>> results = getfixture("open_demo")("puncta")  # What demo("puncta") returns.
    >>> results.facts["readout"]
    'Cells_Spots_Count_LC3'
    """
    assay = load_settings({"assay": assay}).assay
    reporter = resolve_reporter(progress)
    default_name = f"wellscope-demo-{assay}".removesuffix(f"-{DEFAULT_ASSAY}")
    output_directory = Path(out or default_name).expanduser().resolve()
    input_directory = output_directory / "simulated" / assay
    with lock_output_directory(output_directory) as manifest:
        if (manifest.inputs.images or manifest.inputs.tables) and not input_directory.exists():
            raise ResultsError(
                f"{output_directory} holds other results, so it is left alone. Give a new directory with -o."
            )
        if not (input_directory / "platemap.csv").exists():
            reporter.log_message(
                Diagnostic(f"Simulating a screen in {input_directory}. Its ground truth is in planted.csv.")
            )
            write_screen(assay, input_directory)
    settings = get_demo_settings(assay, input_directory) | {"assay": assay}
    return run(
        input_directory / "images",
        input_directory / "platemap.csv",
        output_directory,
        settings=settings,
        progress=reporter,
    )
