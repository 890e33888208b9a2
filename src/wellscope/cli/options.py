"""The arguments and options that several commands share, and their conversion to settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from wellscope.pipeline.settings import Settings

ImagesArgument = Annotated[
    str,
    typer.Argument(
        metavar="IMAGES", help="A directory of images, an image file, or an s3:// address.", show_default=False
    ),
]
PlatemapOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--platemap",
        metavar="FILE",
        help="What is in each well: CSV, TSV or Excel. Repeat it for a map per plate, or a table of compounds.",
    ),
]
AssayOption = Annotated[
    str | None,
    typer.Option("--assay", metavar="NAME", help="cells (the default), puncta, voxels, organoids or colonies."),
]
SettingsOption = Annotated[
    Path | None, typer.Option("--settings", metavar="FILE.toml", help="Settings. 'wellscope settings' lists them.")
]
AssignmentsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting. May be repeated.")
]
ExpressionOption = Annotated[
    Path | None,
    typer.Option("--expression", metavar="FILE", help="A table of genes by cell lines, to find associated genes."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Return the values of `assignments`, the `KEY=VALUE` texts of `--set`, by settings key.

    >>> parse_assignments(["hits.fdr=0.01"])
    {'hits.fdr': '0.01'}
    """
    from wellscope.pipeline.settings import parse_assignment

    return dict(map(parse_assignment, assignments or []))


def build_settings(
    settings_path: Path | None, assignments: list[str] | None, assay: str | None, expression_path: Path | None = None
) -> Settings:
    """Return the settings in `settings_path`, overridden by `assignments`, then by `assay` and `expression_path`."""
    from wellscope.pipeline.settings import load_settings

    overrides = parse_assignments(assignments)
    if assay:
        overrides["assay"] = assay
    if expression_path:
        overrides["genes.expression"] = str(expression_path)
    return load_settings(settings_path, overrides)
