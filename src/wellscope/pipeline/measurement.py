"""Measuring the fields that are not stored yet, plate by plate."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import chain, groupby
from pathlib import Path
from uuid import uuid4

from wellscope.core.diagnostics import Diagnostic
from wellscope.errors import FieldError, InputError
from wellscope.pipeline.calibration import Calibrator
from wellscope.pipeline.executor import TaskExecutor, run_in_subprocess
from wellscope.pipeline.progress import ProgressReporter
from wellscope.pipeline.sampling import fingerprint_field, get_read_error
from wellscope.pipeline.tasks import Task
from wellscope.plates.fields import Field, FieldKey
from wellscope.readers.locations import is_reachable
from wellscope.results.calibration import read_workflow_key, write_measured_features
from wellscope.results.files import hash_values
from wellscope.results.serialization import SerializedFieldResult
from wellscope.results.store import PlateStore
from wellscope.workflow.graph import Workflow
from wellscope.workflow.presets.base import Preset

_PROBED_FIELD_COUNT = 16
_MAX_UNREADABLE_FRACTION = 0.75
_MARKER_SUFFIX = "flight"


class MeasurementRunner:
    """Runs `workflow`, which `preset` built, on the screen of `calibrator`, and stores the results in `directory`."""

    def __init__(
        self,
        directory: Path,
        calibrator: Calibrator,
        preset: Preset,
        workflow: Workflow,
        executor: TaskExecutor,
        reporter: ProgressReporter,
    ) -> None:
        self._directory = directory
        self._calibrator = calibrator
        self._preset = preset
        self._workflow = workflow
        self._executor = executor
        self._reporter = reporter
        self._screen = calibrator.sampler.screen
        record = workflow.to_record()
        self._table_names = [record.primary_set, *record.table_names]
        self._workflow_key = hash_values(version("wellscope"), preset.model_dump_json(), record.model_dump_json())
        self._has_stored_features = read_workflow_key(directory) == self._workflow_key
        self._has_written_features = False
        self._complete_keys = {field.key for field in calibrator.sampler.fields}
        self._error_messages: list[str] = []

    def run(self) -> None:
        """Measure every field that is new, changed or failed. Raises `InputError` if most fields fail."""
        reused_count = 0
        with self._reporter.track_fields(len(self._screen.fields), 0):
            for plate, fields in groupby(self._screen.fields, lambda field: field.key.plate):
                reused_count += self._measure_plate(PlateStore(self._directory, plate), list(fields))
        if reused_count:
            text = f"{reused_count} of {len(self._screen.fields)} fields were already measured."
            self._reporter.log_message(Diagnostic(text))
        if len(self._error_messages) > len(self._complete_keys) / 2:
            raise self._build_failure_error()

    def _measure_plate(self, store: PlateStore, fields: Sequence[Field]) -> int:
        """Return how many of `fields` were already measured."""
        plate = self._calibrator.load_or_fit_plate(self._preset, store)
        plate_key = hash_values(self._workflow_key, plate.model_dump_json())
        groups = self._workflow.group_fields(fields)
        group_keys = {group[0].key: self._compute_cache_key(group, plate_key) for group in groups}
        keys_by_field = {field.key: group_keys[group[0].key] for group in groups for field in group}
        cache_keys = {field.key: keys_by_field[field.key] for field in fields}
        finished_keys = store.find_finished(cache_keys, self._table_names) if self._has_stored_features else set()
        open_groups = [group for group in groups if not all(field.key in finished_keys for field in group)]
        reused_count = len(fields) - sum(map(len, open_groups))
        for _ in range(reused_count):
            self._reporter.advance()

        def get_marker_path(key: FieldKey) -> Path:
            return store.get_pending_path(key, "in", _MARKER_SUFFIX)

        def iter_tasks(selected_groups: Sequence[Sequence[Field]]) -> Iterator[Task]:
            for group in selected_groups:
                get_marker_path(group[0].key).touch()
                fingerprints = [fingerprint_field(field) for field in group]
                cache_key = group_keys[group[0].key]
                yield Task(group, fingerprints, cache_key, self._workflow, plate, not self._has_written_features)

        # A marker that is still there shows that its task was running when an earlier run died.
        suspect_keys = {group[0].key for group in open_groups if get_marker_path(group[0].key).exists()}
        suspect_groups = [group for group in open_groups if group[0].key in suspect_keys]
        other_groups = [group for group in open_groups if group[0].key not in suspect_keys]
        store.pending_directory.mkdir(parents=True, exist_ok=True)
        try:
            isolated_results = map(run_in_subprocess, iter_tasks(suspect_groups))
            for results in chain(isolated_results, self._executor.run_tasks(iter_tasks(other_groups))):
                for result in results:
                    self._store_result(store, result)
                    cache_keys[result.key] = result.cache_key
                get_marker_path(results[0].key).unlink(missing_ok=True)
                for result in results:
                    self._count_result(result)
        except BaseException:
            for marker_path in store.pending_directory.glob(f"*.{_MARKER_SUFFIX}"):
                marker_path.unlink()
            raise
        store.commit(cache_keys, self._table_names)
        return reused_count

    def _compute_cache_key(self, group: Sequence[Field], plate_key: str) -> str:
        """Return the key of all fields of `group`, since each one's result may depend on the others."""
        parts: list[object] = [plate_key]
        for field in group:
            try:
                fingerprints = [] if field.problem else [step.fingerprint(field) for step in self._workflow.steps]
            except FieldError as error:
                fingerprints = [str(error)]
            if None in fingerprints:
                return hash_values(uuid4())
            parts += [
                field.key[2:],
                field.problem,
                field.pixel_size,
                field.z_step,
                fingerprint_field(field),
                *fingerprints,
            ]
        return hash_values(*parts)

    def _store_result(self, store: PlateStore, result: SerializedFieldResult) -> None:
        if result.error_message and not is_reachable(self._screen.root):
            raise InputError(
                f"{self._screen.root} can no longer be reached. Reconnect it and run the same command again: finished"
                " fields are kept."
            )
        if result.features and not self._has_written_features:
            write_measured_features(self._directory, result.features, self._workflow_key)
            self._has_written_features = True
            self._has_stored_features = True
        store.put(result)

    def _count_result(self, result: SerializedFieldResult) -> None:
        if result.error_message and result.key in self._complete_keys:
            self._error_messages.append(f"{result.key}: {result.error_message}")
            # Consecutive failures may be one bad row of a plate. A random sample says whether most of the screen is.
            if len(self._error_messages) % (2 * _PROBED_FIELD_COUNT) == 0:
                read_errors = self._executor.map(get_read_error, self._calibrator.sampler.fields[-_PROBED_FIELD_COUNT:])
                if sum(map(bool, read_errors)) > _MAX_UNREADABLE_FRACTION * _PROBED_FIELD_COUNT:
                    raise self._build_failure_error()
        self._reporter.advance()

    def _build_failure_error(self) -> InputError:
        return InputError(
            f"Most fields cannot be measured, so the run stops. {self._error_messages[-1]} Finished fields are kept:"
            " correct this and run the same command again."
        )
