"""Running a workflow on a group of fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.features import PARENT_COLUMN, FeatureSpec, Measurements
from wellscope.errors import FieldError, SettingsError
from wellscope.plates.fields import Field
from wellscope.workflow.graph import Workflow, group_by_scope
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.previews import CROP_COLUMN, measure_image_quality, render_previews, select_cropped_rows
from wellscope.workflow.state import FieldState
from wellscope.workflow.step import Step


@dataclass(frozen=True)
class FieldResult:
    """What a workflow made of one field."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By object set: the primary table, and those of the sets that have their own."""
    features: dict[str, list[FeatureSpec]] = field(default_factory=dict)
    """By table. The field's totals follow the primary table's features."""
    values: dict[str, float] = field(default_factory=dict)
    """Of the field as a whole: quality measures and totals."""
    label_images: dict[str, Array] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """Previews and crops, by file name."""
    excluded_counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """By table, then by reason."""


def run_workflow(
    workflow: Workflow, fields: Sequence[Field], plate: PlateCalibration
) -> list[FieldResult | FieldError]:
    """Return a result or an error for each of `fields`, which are one group of `workflow.group_fields`.

    A field that fails takes no part in later steps. Images are held for one field at a time, except by a step of
    wider scope that asks for them.
    """
    outcomes: dict[int, FieldResult | FieldError] = {
        index: FieldError(field.problem) for index, field in enumerate(fields) if field.problem
    }
    states = [FieldState(workflow.open_field(field, plate), workflow.traits.compartments) for field in fields]
    stages = workflow.list_stages()
    for stage_index, (scope, steps) in enumerate(stages):
        for group in group_by_scope(fields, {scope}):
            indices = [index for index in group if index not in outcomes]
            try:
                for step in steps:
                    apply_step(step, [states[index] for index in indices])
                if stage_index == len(stages) - 1:
                    for index in indices:
                        outcomes[index] = _build_result(workflow, states[index])
                        states[index].data.release_images()
            except FieldError as error:
                outcomes |= {index: error for index in indices if index not in outcomes}
            for index in indices:
                states[index].data.release_images()
    return [outcomes[index] for index in range(len(fields))]


def apply_step(step: Step, states: Sequence[FieldState]) -> None:
    """Apply `step` to the fields of `states` together, and merge its results into them."""
    if not states:
        return
    results = step.apply([state.data for state in states])
    if len(results) != len(states):
        raise SettingsError(
            f"The step {type(step).__name__} returned {len(results)} results for {len(states)} fields. Return one"
            " StepResult for each field."
        )
    for state, result in zip(states, results, strict=True):
        state.merge(result)


def fit_steps(workflow: Workflow, fields: Sequence[Field], step_indices: Sequence[int]) -> Workflow:
    """Return `workflow` with the steps at `step_indices` fitted on `fields`, after the steps before each have run.

    The sample's fields are unrelated, so a step of wider scope receives each alone. A field that fails is left out.
    """
    if not step_indices:
        return workflow
    steps = list(workflow.steps)
    compartments = workflow.traits.compartments
    states = [FieldState(workflow.open_field(field, PlateCalibration()), compartments) for field in fields]
    last_index = max(step_indices)
    for index in range(last_index + 1):
        if index in step_indices:
            steps[index] = steps[index].fit([state.data for state in states])
        if index < last_index:
            states = _apply_to_sample(steps[index], states)
    return replace(workflow, steps=tuple(steps))


def _apply_to_sample(step: Step, states: Sequence[FieldState]) -> list[FieldState]:
    """Return the states on which `step` succeeds. If it fails on all, raise its error."""
    succeeded = []
    errors = []
    for state in states:
        try:
            apply_step(step, [state])
            succeeded.append(state)
        except FieldError as error:
            errors.append(error)
    if errors and not succeeded:
        raise errors[0]
    return succeeded


def _build_result(workflow: Workflow, state: FieldState) -> FieldResult:
    data = state.data
    primary_table = state.primary_table
    assert primary_table is not None
    cropped_rows = select_cropped_rows(len(primary_table.ids), data.key, workflow.seed)
    crop_indices = np.full(len(primary_table.ids), -1, np.int8)
    crop_indices[cropped_rows] = range(len(cropped_rows))
    tables = {
        workflow.primary_set: replace(primary_table, metadata=primary_table.metadata | {CROP_COLUMN: crop_indices})
    }
    label_images = {}
    for record in workflow.object_sets:
        if record.name not in data.object_sets:
            raise SettingsError(f"A step lists '{record.name}' among its outputs, but did not return that object set.")
        object_set = data.object_sets[record.name]
        label_images[record.name] = object_set.label_image
        if record.has_table:
            tables[record.name] = object_set.table or Measurements(np.setdiff1d(object_set.label_image, 0))

    display_planes = state.display_planes or {
        channel: data.get_image(channel).max(axis=0) for channel in workflow.traits.channels
    }
    features = {name: list(table.features) for name, table in tables.items()}
    features[workflow.primary_set] += state.totals.features
    totals = {name: float(column[0]) for name, column in state.totals.columns.items()}
    previews = render_previews(workflow, display_planes, label_images, primary_table, cropped_rows, state.category_map)
    return FieldResult(
        {name: _to_dataframe(table) for name, table in tables.items()},
        features,
        measure_image_quality(display_planes, workflow.intensity_ranges, data) | totals,
        label_images,
        previews | state.files,
        _group_excluded_counts(workflow, state),
    )


def _group_excluded_counts(workflow: Workflow, state: FieldState) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for (name, reason), count in state.excluded_counts.items():
        table_name = workflow.primary_set if name in workflow.traits.compartments else name
        if count:
            by_reason = counts.setdefault(table_name, {})
            by_reason[reason] = by_reason.get(reason, 0) + count
    return counts


def _to_dataframe(table: Measurements) -> pl.DataFrame:
    dataframe = table.to_dataframe(np.float32)
    if PARENT_COLUMN in table.metadata:
        return dataframe.with_columns(pl.col(PARENT_COLUMN).cast(pl.Int64).replace(0, None))
    return dataframe
