"""A workflow: steps in an order in which each finds the object sets that it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from wellscope.core.traits import AssayTraits
from wellscope.errors import SettingsError, format_list
from wellscope.imaging.rendering import assign_channel_colors, generate_outline_colors
from wellscope.plates.fields import Field
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.record import ObjectSetRecord, StepRecord, WorkflowRecord
from wellscope.workflow.sample import IntensityRange
from wellscope.workflow.step import Scope, Step


@dataclass(frozen=True)
class Workflow:
    """The steps that measure a screen, and which of their object sets are stored. Other sets are intermediate."""

    assay: str
    steps: tuple[Step, ...]
    object_sets: tuple[ObjectSetRecord, ...]
    primary_set: str
    traits: AssayTraits
    intensity_ranges: Mapping[str, IntensityRange]
    """By channel. They fix the contrast of previews and the gray levels of texture."""
    projection: str
    is_3d: bool | None
    """Whether every field must be a stack, or a plane. None if they may differ."""
    crop_side: int
    """Of an object's thumbnail, in pixels."""
    seed: int
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        available: set[str] = set()
        for step in self.steps:
            if missing := [name for name in step.inputs if name not in available]:
                raise SettingsError(
                    f"The step {type(step).__name__} reads {format_list(missing)}, which no earlier step creates. The"
                    f" object sets are {format_list(object_set.name for object_set in self.object_sets)}."
                )
            available.update(step.outputs)

    def extend(self, steps: Sequence[Step], object_sets: Sequence[ObjectSetRecord]) -> Workflow:
        """Return a workflow that also runs `steps` and stores `object_sets`, each outlined in a new color."""
        outline_count = sum(not object_set.is_builtin for object_set in self.object_sets)
        colors = generate_outline_colors(outline_count + len(object_sets))[outline_count:]
        added_sets = (
            object_set.model_copy(update={"outline_color": color, "is_builtin": False})
            for object_set, color in zip(object_sets, colors, strict=True)
        )
        return replace(self, steps=(*self.steps, *steps), object_sets=(*self.object_sets, *added_sets))

    def open_field(self, field: Field, plate: PlateCalibration) -> FieldData:
        """Return `field` as the first step receives it, under its plate's calibration."""
        return FieldData(field, plate, self.projection, self.is_3d)

    def group_fields(self, fields: Sequence[Field]) -> list[list[Field]]:
        """Split `fields` into the smallest groups that can be processed independently of each other."""
        scopes = {Scope(step.scope) for step in self.steps}
        return [[fields[index] for index in group] for group in group_by_scope(fields, scopes)]

    def list_stages(self) -> list[tuple[Scope, list[Step]]]:
        """Return the runs of consecutive steps that have the same scope."""
        return [(scope, list(steps)) for scope, steps in groupby(self.steps, lambda step: Scope(step.scope))]

    def to_record(self) -> WorkflowRecord:
        """Return the description that is saved with the results."""
        steps = tuple(
            StepRecord(
                name=type(step).__name__,
                scope=step.scope,
                inputs=step.inputs,
                outputs=step.outputs,
                description=step.describe(),
            )
            for step in self.steps
        )
        return WorkflowRecord(
            assay=self.assay,
            traits=self.traits,
            primary_set=self.primary_set,
            object_sets=self.object_sets,
            steps=steps,
            channel_colors=assign_channel_colors(self.traits.channels, self.traits.nuclear_channel),
            notes=self.notes,
        )


def group_by_scope(fields: Sequence[Field], scopes: set[Scope]) -> list[list[int]]:
    """Return the indices of `fields` in the smallest groups that keep every unit of each of `scopes` whole."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for index, field in enumerate(fields):
        site = "" if Scope.WELL in scopes else field.key.site
        time = "" if Scope.SERIES in scopes else field.key.time
        groups.setdefault((field.key.plate, field.key.well, site, time), []).append(index)
    return list(groups.values())
