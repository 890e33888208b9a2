"""The command line. Each command imports its dependencies when it runs, so that `--help` is fast.

A command's docstring is its help text, and its parameters are documented by their `help` arguments.
"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

import wellscope as ws
from wellscope.cli.options import (
    AssayOption,
    AssignmentsOption,
    ExpressionOption,
    ImagesArgument,
    JsonOption,
    PlatemapOption,
    SettingsOption,
    build_settings,
    parse_assignments,
)
from wellscope.errors import WellscopeError
from wellscope.workflow.presets import DEFAULT_ASSAY

_ERROR_EXIT_CODE = 2

commands = typer.Typer(
    help="Plates of microscope images in; hits, dose responses, phenotypes and a report out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_summary(results: ws.Results) -> None:
    print(f"\n{results!r}\n\nOpen the report: {results.report}")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(ws.__version__)
        raise typer.Exit


@commands.callback()
def _define_global_options(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


@commands.command("demo")
def run_demo(
    assay: AssayOption = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="DIR", help="Default: wellscope-demo.")
    ] = None,
) -> None:
    """Simulate a small screen with known ground truth, and run it."""
    _print_summary(ws.demo(assay or DEFAULT_ASSAY, output_directory, progress=True))


@commands.command("inspect")
def inspect_screen(
    images: ImagesArgument,
    platemap_paths: PlatemapOption = None,
    assay: AssayOption = None,
    settings_path: SettingsOption = None,
    assignments: AssignmentsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what was found, skipped and inferred, and check the design."""
    inspection = ws.inspect(images, platemap_paths, settings=build_settings(settings_path, assignments, assay))
    if as_json:
        print(json.dumps(inspection.to_json(), indent=1))
        return
    for note in inspection.notes:
        print(f"Warning: {note.text}" if note.warning else note.text)


@commands.command("run")
def run_screen(
    images: ImagesArgument,
    output_directory: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The results directory.")],
    platemap_paths: PlatemapOption = None,
    assay: AssayOption = None,
    settings_path: SettingsOption = None,
    assignments: AssignmentsOption = None,
    expression_path: ExpressionOption = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Fields at a time. Default: by cores and memory.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on.")] = None,
) -> None:
    """Measure the images, analyse the wells and write the report. Run it again to resume."""
    settings = build_settings(settings_path, assignments, assay, expression_path)
    results = ws.run(
        images, platemap_paths, output_directory, settings=settings, workers=workers, scheduler=scheduler, progress=True
    )
    _print_summary(results)


@commands.command("analyze")
def analyze_measurements(
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A results directory, or another program's table or directory of tables."),
    ],
    output_directory: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="The results directory. Default: INPUT, if it is one."),
    ] = None,
    platemap_paths: PlatemapOption = None,
    settings_path: SettingsOption = None,
    assignments: AssignmentsOption = None,
    expression_path: ExpressionOption = None,
) -> None:
    """Analyse stored results again, or another program's tables. No image is read."""
    results = ws.analyze(
        source,
        platemap_paths,
        output_directory,
        settings=[settings_path, parse_assignments(assignments)],
        expression=expression_path,
        progress=True,
    )
    _print_summary(results)


@commands.command("export")
def export_results(
    results_directory: Annotated[Path, typer.Argument(metavar="DIR", help="A results directory.")],
    format_name: Annotated[
        str, typer.Option("--to", metavar="FORMAT", help="csv, xlsx, anndata, ome-zarr or tiff (the masks).")
    ],
    output_directory: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="DIR", help="Default: DIR/export.")
    ] = None,
) -> None:
    """Write the results for other programs."""
    for path in ws.export(results_directory, format_name, output_directory):
        print(path)


@commands.command("app")
def start_app(
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A directory of images or of results to start with.")
    ] = None,
    port: Annotated[int, typer.Option(help="Default: any free one.", show_default=False)] = 0,
    open_browser: Annotated[bool, typer.Option("--browser/--no-browser", help="Open the page.")] = True,
) -> None:
    """Do all of this in a browser."""
    from wellscope.app.server import serve_app

    serve_app(directory, port, open_browser)


@commands.command("score")
def score_segmentation(
    predicted_path: Annotated[Path, typer.Argument(metavar="MASKS", help="A label image, or a directory of them.")],
    truth_path: Annotated[Path, typer.Argument(metavar="TRUTH", help="The true labels, under the same names.")],
    segment: Annotated[bool, typer.Option("--segment", help="MASKS are images of nuclei: segment them first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Compare masks with the truth: F1 by IoU, splits and merges, and pixel measures."""
    from wellscope.pipeline.tools import score_files

    metrics = score_files(predicted_path, truth_path, segment=segment)
    if as_json:
        print(json.dumps(metrics, indent=1))
        return
    for name, value in metrics.items():
        print(f"{name:18}{value:.4g}")


@commands.command("train")
def train_object_classifier(
    table_path: Annotated[Path, typer.Argument(metavar="TABLE", help="Objects with their features and a label.")],
    output_path: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE.npz", help="The classifier, for curate.labels.")
    ],
    label_column: Annotated[
        str | None, typer.Option("--label", metavar="COLUMN", help="Default: label or class.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="ensemble, hill or hill-published.")] = "ensemble",
    test_filter: Annotated[
        str | None, typer.Option("--test", metavar="COLUMN=VALUE", help="Rows to keep out of training, and score once.")
    ] = None,
    seed: int = 0,
) -> None:
    """Train a segmentation filter, or any classifier of objects."""
    from wellscope.pipeline.tools import train_from_file

    print("\n".join(train_from_file(table_path, output_path, label_column, method, test_filter, seed)))


@commands.command("settings")
def list_settings() -> None:
    """List every setting with its default and description."""
    from wellscope.pipeline.settings import describe_settings

    for key, default, description in describe_settings():
        print(f"{key} = {default}" if default else key)
        print(f"    {description}")


def main() -> None:
    """Run the command in `sys.argv`. A `WellscopeError` is printed without a traceback, with exit code 2."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        commands()
    except WellscopeError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_ERROR_EXIT_CODE)
