"""`run`: from a directory of images to results."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from wellscope.core.arrays import Array
from wellscope.core.diagnostics import Diagnostic
from wellscope.curate.gates import validate_percentile_gates
from wellscope.errors import ResultsError, SettingsError, format_list
from wellscope.pipeline.analysis import analyze_and_write_results, load_auxiliary_tables
from wellscope.pipeline.calibration import Calibrator, adopt_calibration_settings
from wellscope.pipeline.checks import validate_feature_names
from wellscope.pipeline.executor import create_executor
from wellscope.pipeline.inspection import open_inputs
from wellscope.pipeline.measurement import MeasurementRunner
from wellscope.pipeline.progress import ProgressReporter, report_compilation, resolve_reporter
from wellscope.pipeline.sampling import FieldSampler, fingerprint_field
from wellscope.pipeline.settings import Settings, SettingsSource, load_settings
from wellscope.pipeline.sources import load_measurements
from wellscope.plates.design import NEGATIVE
from wellscope.plates.fields import Screen
from wellscope.readers.locations import resolve_location
from wellscope.readers.platemaps.loading import PlatemapSource, list_platemap_files
from wellscope.results.directory import lock_output_directory, validate_output_directory, write_manifest
from wellscope.results.manifest import RunInputs, RunManifest
from wellscope.results.reader import Results
from wellscope.results.serialization import FINGERPRINT_COLUMN
from wellscope.results.store import PlateStore, iter_plate_stores
from wellscope.workflow.custom_steps import append_custom_steps
from wellscope.workflow.graph import Workflow
from wellscope.workflow.presets import PRESETS
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.step import Step


def run(
    images: str | PathLike[str],
    platemap: PlatemapSource | None = None,
    out: str | PathLike[str] = "results",
    *,
    settings: SettingsSource = None,
    workers: int | None = None,
    scheduler: Any = None,
    segmenter: Callable[[Array], Array] | None = None,
    steps: Sequence[Step] = (),
    progress: bool | ProgressReporter | None = None,
    **options: Any,
) -> Results:
    """Measure images, analyze the wells, and write the results and the report.

    Running again measures only the fields that are new, changed or failed.

    Parameters
    ----------
    images : a directory of images, an image file, a list of images, or an `s3://` address.
    platemap : one or more CSV, TSV or Excel files, or a Polars frame.
    out : the results directory: new, empty, or from an earlier run on these images.
    settings : a TOML file, a mapping such as `{"channels.nuclei": "DAPI"}`, a `Settings`, or a list of these.
    workers : how many fields are processed at a time. Default: by cores and memory.
    scheduler : a Dask client or a scheduler's address.
    segmenter : a function from the nuclear channel, (Y, X) or (Z, Y, X), to a label image.
    steps : further workflow steps, which run after the assay's. See `ws.workflow.BaseStep`.
    progress : whether to print progress. Default: on a terminal.
    options : further settings, such as `assay="puncta"`.

    Examples
    --------
    >>> plate = getfixture("plate")
    >>> results = run(plate / "images", plate / "platemap.csv", getfixture("tmp_path"), features="basic")
    >>> results.hits.filter("hit")["treatment"].to_list()
    ['active']
    """
    reporter = resolve_reporter(progress)
    output_directory = Path(out).expanduser().resolve()
    resolved_settings, replaced_keys = adopt_calibration_settings(load_settings(settings, options))
    removed_sets = resolved_settings.objects.keys() - load_settings(resolved_settings, settings, options).objects.keys()
    replaced_keys += [f"objects.{name}" for name in sorted(removed_sets)]
    if segmenter:
        resolved_settings = _set_nucleus_function(resolved_settings, segmenter)
    validate_output_directory(output_directory)
    inspection = open_inputs(images, platemap, resolved_settings)
    validate_percentile_gates(resolved_settings.gates, has_controls=NEGATIVE in inspection.design.table["role"])
    auxiliary_tables = load_auxiliary_tables(resolved_settings)
    input_notes = inspection.input_notes
    if replaced_keys:
        text = f"The calibration's own values replace those given for {format_list(replaced_keys)}."
        input_notes.append(Diagnostic(text, warning=True))
    for note in (*input_notes, *inspection.notes):
        reporter.log_message(note)

    with (
        report_compilation(reporter),
        create_executor(inspection.estimate_worker_count() if workers is None else workers, scheduler) as executor,
        lock_output_directory(output_directory) as previous_manifest,
    ):
        renamed_stores = _find_renamed_plates(output_directory, previous_manifest.inputs, inspection.screen)
        sampler = FieldSampler(inspection.screen, resolved_settings, inspection.design.table, executor.map)
        calibrator = Calibrator(sampler, resolved_settings)

        def build_valid_workflow(preset: Preset) -> Workflow:
            workflow = append_custom_steps(preset.build_workflow(), steps, sampler.fields)
            validate_feature_names(workflow, sampler.fields, resolved_settings)
            return workflow

        preset, workflow = calibrator.load_or_fit_preset(output_directory, build_valid_workflow)
        for text in workflow.notes:
            reporter.log_message(Diagnostic(text))
        inputs = RunInputs(
            images=inspection.screen.root,
            images_argument="/".join(filter(None, resolve_location(images))),
            platemap=tuple(list_platemap_files(platemap)),
        )
        manifest = RunManifest(
            inputs=inputs,
            settings=resolved_settings.dump_overrides(),
            workflow=workflow.to_record(),
            input_notes=tuple(input_notes),
            skipped_files=inspection.screen.skipped,
        )
        write_manifest(output_directory, manifest)
        MeasurementRunner(output_directory, calibrator, preset, workflow, executor, reporter).run()
        for store in renamed_stores:
            store.remove()
        source = load_measurements(output_directory, manifest)
        return analyze_and_write_results(
            output_directory, manifest, source, inspection.platemap, resolved_settings, auxiliary_tables, reporter
        )


def _set_nucleus_function(settings: Settings, segmenter: Callable[[Array], Array]) -> Settings:
    nucleus_set = PRESETS[settings.assay].nucleus_set
    if nucleus_set is None:
        raise SettingsError(
            f"segmenter= finds nuclei, which the {settings.assay} assay does not have. Pass the function as"
            " objects.NAME.method."
        )
    name = next((name for name in settings.objects if name.lower() == nucleus_set.lower()), nucleus_set)
    return load_settings(settings, {f"objects.{name}.method": segmenter})


def _find_renamed_plates(directory: Path, inputs: RunInputs, screen: Screen) -> list[PlateStore]:
    """Return the stored plates whose images `screen` has under another name.

    Raises `ResultsError` if `directory`, which was made from `inputs`, holds the results of any other images.
    """
    if inputs.tables:
        raise ResultsError(
            f"{directory} holds the results of {inputs.tables}, so it is left alone. Give a new directory."
        )
    stores = list(iter_plate_stores(directory))
    absent_stores = [store for store in stores if store.plate not in screen.plates]
    doubtful_stores = absent_stores if inputs.images == screen.root else stores
    if not doubtful_stores:
        return []
    fingerprints = {fingerprint_field(field) for field in screen.fields} - {""}
    for store in doubtful_stores:
        # A copy has new file times, but the directory that it replaces is then usually gone.
        is_copy = store.plate in screen.plates and not Path(inputs.images or "").exists()
        if fingerprints.isdisjoint(store.read_fields()[FINGERPRINT_COLUMN]) and not is_copy:
            raise ResultsError(
                f"{directory} holds plate {store.plate} from {inputs.images}, which is not among these images, so it"
                " is left alone. Give a new directory, or put that plate back beside these."
            )
    return absent_stores
