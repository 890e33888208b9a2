"""`analyze`: from stored measurements or another program's tables to findings and a report."""

import shutil
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from wellscope.analyses.design_index import DesignIndex
from wellscope.analyses.running import analyze_wells
from wellscope.analyses.verdicts import NOT_TESTABLE
from wellscope.core.diagnostics import Diagnostic, DiagnosticLog
from wellscope.curate.result import CurationResult
from wellscope.errors import ResultsError, SettingsError, format_list
from wellscope.pipeline.curation import curate_measurements, resolve_design
from wellscope.pipeline.imported import load_imported_tables
from wellscope.pipeline.progress import ProgressReporter, resolve_reporter
from wellscope.pipeline.settings import Settings, SettingsSource, load_settings
from wellscope.pipeline.sources import MeasurementSource, load_measurements
from wellscope.plates.design import Design
from wellscope.plates.unmeasured import list_unmeasured_treatments
from wellscope.readers.platemaps.loading import PlatemapSource, list_platemap_files, read_platemap
from wellscope.readers.tables.expression import read_expression, read_gene_sets
from wellscope.report.writing import write_report
from wellscope.results.directory import (
    is_results_directory,
    lock_output_directory,
    read_manifest,
    validate_output_directory,
    write_manifest,
)
from wellscope.results.files import build_file_name, write_atomically, write_bytes, write_parquet
from wellscope.results.manifest import FORMAT_VERSION, ClassifierRecord, RunInputs, RunManifest
from wellscope.results.reader import Results, open_results
from wellscope.results.store import OBJECT_SETS_DIRECTORY
from wellscope.results.tables import write_tables
from wellscope.workflow.settings import ImageSettings

PLATEMAP_FILE = "platemap.parquet"
_MEASUREMENT_DIRECTORIES = ("calibration", "measured", "objects", OBJECT_SETS_DIRECTORY, "masks", "pictures")


def analyze(
    source: str | PathLike[str],
    platemap: PlatemapSource | None = None,
    out: str | PathLike[str] | None = None,
    *,
    settings: SettingsSource = None,
    expression: str | PathLike[str] | None = None,
    progress: bool | ProgressReporter | None = None,
    **options: Any,
) -> Results:
    """Analyze a results directory again, or another program's tables. No image is read.

    Parameters
    ----------
    source : a results directory, which brings its own plate map and settings; or a table, or a directory of tables.
    platemap : replaces the stored plate map.
    out : the results directory to write. Default: `source`, if that is one.
    settings, options : as in `run`. They override the stored settings; the value None restores a default.
    expression : a table of genes by cell lines; short for the setting `genes.expression`.
    progress : whether to print messages. Default: on a terminal.

    Examples
    --------
    >>> results = analyze(getfixture("plate") / "results", out=getfixture("tmp_path"), readout="NucleusToRing_GFP")
    >>> results.facts["readout"]
    'Cells_Ratio_NucleusToRing_GFP'
    """
    source_path = Path(source).expanduser().resolve()
    is_stored = is_results_directory(source_path)
    if out is None and not is_stored:
        raise SettingsError("Give a directory for the results, with out= or -o.")
    manifest = read_manifest(source_path) if is_stored else RunManifest(inputs=RunInputs(tables=str(source_path)))
    output_directory = Path(out or source_path).expanduser().resolve()
    overrides = {"genes.expression": str(expression)} if expression else {}
    resolved_settings = _relocate_labels(load_settings(manifest.settings, settings, options, overrides), source_path)
    platemap_table = None
    if platemap is not None:
        platemap_table = read_platemap(platemap, resolved_settings.platemap)
    elif is_stored and (source_path / PLATEMAP_FILE).is_file():
        platemap_table = pl.read_parquet(source_path / PLATEMAP_FILE, glob=False)
    auxiliary_tables = load_auxiliary_tables(resolved_settings)
    _validate_destination(output_directory, manifest)
    reporter = resolve_reporter(progress)

    def write_results(measurements: MeasurementSource) -> Results:
        return analyze_and_write_results(
            output_directory, manifest, measurements, platemap_table, resolved_settings, auxiliary_tables, reporter
        )

    if manifest.inputs.tables:
        ignored_paths = tuple(map(Path, list_platemap_files(platemap)))
        with TemporaryDirectory() as scratch_directory:
            imported = load_imported_tables(
                Path(manifest.inputs.tables), resolved_settings.platemap, ignored_paths, Path(scratch_directory)
            )
            # A plate map that does not match is refused before the output directory is created.
            resolve_design(imported.wells, platemap_table, resolved_settings)
            with lock_output_directory(output_directory):
                return write_results(imported)
    _validate_same_measurements(load_settings(manifest.settings), resolved_settings)
    with lock_output_directory(output_directory):
        if output_directory != source_path:
            _copy_measurements(source_path, output_directory, manifest)
        return write_results(load_measurements(output_directory, manifest))


def load_auxiliary_tables(settings: Settings) -> dict[str, pl.DataFrame]:
    """Return the tables that `settings` name, by the setting. They are read first, so a mistake costs no waiting."""
    tables = {}
    if settings.hits.primary:
        tables["hits.primary"] = open_results(settings.hits.primary).hits
    if settings.genes.expression:
        tables["genes.expression"] = read_expression(Path(settings.genes.expression))
    if settings.genes.sets:
        tables["genes.sets"] = read_gene_sets(Path(settings.genes.sets))
    return tables


def analyze_and_write_results(
    directory: Path,
    manifest: RunManifest,
    source: MeasurementSource,
    platemap: pl.DataFrame | None,
    settings: Settings,
    auxiliary_tables: Mapping[str, pl.DataFrame],
    reporter: ProgressReporter,
) -> Results:
    """Curate and analyze `source`, then write the tables, the report and `manifest` into `directory`.

    Nothing is written until every analysis has returned.
    """
    design = resolve_design(source.wells, platemap, settings)
    # One thread, so that sums are taken in the same order on any machine.
    with threadpool_limits(1):
        curated = curate_measurements(source, design, settings)
        result = analyze_wells(
            curated,
            design.group_by,
            settings,
            source.traits,
            dict(auxiliary_tables),
            seed=settings.seed,
            factors=design.factors,
        )
    tables = {**source.tables, **curated.tables, **result.tables}
    if platemap is not None and "hits" in tables:
        tables["hits"] = _append_unmeasured_treatments(tables["hits"], platemap, design, settings)
    calibration_notes = map(Diagnostic, manifest.workflow.notes if manifest.workflow else ())
    diagnostics = DiagnosticLog(
        [*manifest.input_notes, *calibration_notes, *design.notes], [*manifest.skipped_files, *design.excluded]
    )
    diagnostics += source.diagnostics + curated.diagnostics + result.diagnostics
    classifier = None
    if curated.classifier:
        classifier = ClassifierRecord(**curated.classifier.summary, classes=list(curated.classifier.classes))
    updates = {
        "settings": settings.dump_overrides(),
        "classifier": classifier,
        "summary": result.summary,
        "notes": tuple(dict.fromkeys(diagnostics.notes)),
    }
    manifest = write_manifest(directory, manifest.model_copy(update=updates | {"complete": False}))
    _write_curation(directory, curated, has_stored_objects=manifest.workflow is not None)
    write_tables(directory, tables, diagnostics.exclusions)
    write_bytes(directory / "settings.toml", settings.to_toml())
    if platemap is None:
        (directory / PLATEMAP_FILE).unlink(missing_ok=True)
    else:
        write_parquet(directory / PLATEMAP_FILE, platemap)
    write_report(Results(directory, manifest))
    write_manifest(directory, manifest.model_copy(update={"complete": True}))
    for note in manifest.notes:
        reporter.log_message(note)
    return open_results(directory)


def _append_unmeasured_treatments(
    hits: pl.DataFrame, platemap: pl.DataFrame, design: Design, settings: Settings
) -> pl.DataFrame:
    """Return `hits` with a row, without wells or statistics, for each treatment of `platemap` that has no data."""
    identity_columns = DesignIndex(design.table, design.group_by, settings, factors=design.factors).treatment_columns
    rows = list_unmeasured_treatments(platemap, design, identity_columns)
    not_testable = pl.lit(NOT_TESTABLE)
    rows = rows.with_columns(n_wells=0, method=not_testable, call=not_testable, reason=pl.lit("not measured"))
    return pl.concat([hits, rows], how="diagonal_relaxed")


def _write_curation(directory: Path, curated: CurationResult, *, has_stored_objects: bool) -> None:
    shutil.rmtree(directory / "curated", ignore_errors=True)
    for name, annotation in curated.annotations.items():
        # A stored table is named after its file; an imported one after its plate.
        file_name = name if has_stored_objects else build_file_name(name)
        write_parquet(directory / "curated" / f"{file_name}.parquet", annotation)
    if curated.classifier and curated.is_classifier_trained:
        with write_atomically(directory / "classifier.npz") as temporary_path:
            curated.classifier.save(temporary_path)


def _relocate_labels(settings: Settings, source_path: Path) -> Settings:
    """Return `settings` with the new path of labels that have moved with their results directory."""
    if not settings.curate.labels or Path(settings.curate.labels).exists():
        return settings
    moved_path = source_path / Path(settings.curate.labels).name
    return load_settings(settings, {"curate.labels": str(moved_path)}) if moved_path.is_file() else settings


def _validate_destination(directory: Path, source_manifest: RunManifest) -> None:
    validate_output_directory(directory)
    stored_images = read_manifest(directory).inputs.images if is_results_directory(directory) else None
    if stored_images not in (None, source_manifest.inputs.images):
        raise ResultsError(
            f"{directory} holds the measurements of other images, so it is left alone. Give a new directory."
        )


def _validate_same_measurements(stored: Settings, requested: Settings) -> None:
    keys = {*ImageSettings.model_fields, "input"} - {"seed"}
    stored_values, requested_values = (
        settings.model_dump(mode="json", include=keys) for settings in (stored, requested)
    )
    if changed_keys := [key for key, value in requested_values.items() if value != stored_values[key]]:
        raise SettingsError(
            f"Changing {format_list(changed_keys)} changes what is measured. Use wellscope run, which reads the images"
            " again."
        )


def _copy_measurements(source_directory: Path, directory: Path, manifest: RunManifest) -> None:
    incomplete_manifest = write_manifest(directory, manifest.model_copy(update={"complete": False}))
    try:
        for name in _MEASUREMENT_DIRECTORIES:
            shutil.rmtree(directory / name, ignore_errors=True)
            if (source_directory / name).exists():
                shutil.copytree(source_directory / name, directory / name, copy_function=shutil.copyfile)
    except OSError as error:
        raise ResultsError(
            f"The measurements cannot be copied from {source_directory} to {directory} ({error}). Free some space, or"
            " analyze in place."
        ) from error
    if manifest.format_version < FORMAT_VERSION:
        from wellscope.results.migration import migrate_directory

        migrate_directory(directory, incomplete_manifest)
