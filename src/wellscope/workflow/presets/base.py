"""What every preset is: parameters fitted on a sample of the screen, from which a workflow is built."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from wellscope.core.settings import flatten_keys
from wellscope.core.traits import AssayTraits
from wellscope.errors import SettingsError, format_list
from wellscope.plates.fields import Field, find_channel
from wellscope.segment.segmenter import Segmenter
from wellscope.workflow.added_objects import add_object_sets
from wellscope.workflow.execution import fit_steps
from wellscope.workflow.graph import Workflow
from wellscope.workflow.plate_calibration import PlateCalibration, calibrate_illumination
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.sample import CalibrationSample, IntensityRange
from wellscope.workflow.segmenters.base import BaseSegmenter
from wellscope.workflow.segmenters.factory import create_segmenter
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.step import Step
from wellscope.workflow.steps.segmentation import SegmentStep

_FIT_FIELD_COUNT = 8
_FIT_STACK_COUNT = 3


class Preset(BaseModel, ABC):
    """The screen's part of the calibration. It is saved as JSON."""

    model_config = ConfigDict(frozen=True)

    streams_stacks: ClassVar[bool] = False
    """Whether its own steps read stacks a plane at a time."""
    is_quick_to_fit: ClassVar[bool] = False
    """Whether `inspect` fits it."""
    has_large_objects: ClassVar[bool] = False
    """Whether a preview needs a larger part of the field."""
    nucleus_set: ClassVar[str | None] = None
    """The set that `segmenter=` segments, if there is one."""
    role_settings: ClassVar[Mapping[str, str]] = {}
    """The keys under `objects` that the estimation reads, with the setting that each stands for."""
    unused_settings: ClassVar[tuple[str, ...]] = ()
    """Keys, or groups of them, that have no effect on it."""

    settings: ImageSettings
    channels: tuple[str, ...]
    """Those that are measured."""
    intensity_ranges: dict[str, IntensityRange]
    """For every channel of the screen."""
    main_channel: str
    nuclear_channel: str | None = None
    diameter: float
    """Of a typical object, in pixels."""
    projection: str = "none"
    is_3d: bool = False
    segmenter_parameters: dict[str, dict[str, float | None]] = {}
    """By object set: what was estimated for the methods that `objects` names."""
    notes: tuple[str, ...] = ()
    """What was inferred, in words."""

    @classmethod
    def fit(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the calibration for `settings`, with everything that they leave open estimated from `sample`."""
        preset = cls.estimate_parameters(sample, cls._apply_role_settings(settings))
        return preset.model_copy(update={"settings": settings}).fit_segmenters(sample.fields)

    @classmethod
    @abstractmethod
    def estimate_parameters(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the parameters of the preset's own steps, from `sample` and `settings`."""

    @abstractmethod
    def build_builtin_workflow(self) -> Workflow:
        """Return the preset's own steps, with any changes that `objects` makes to its own sets."""

    def fit_segmenters(self, fields: Sequence[Field]) -> Self:
        """Return a copy in which the open parameters of every segmenter are estimated from the first of `fields`."""
        workflow = self.build_workflow()
        open_indices = [
            index for index, step in enumerate(workflow.steps) if None in _get_fitted_parameters(step).values()
        ]
        fitted = fit_steps(workflow, fields[: _FIT_STACK_COUNT if self.is_3d else _FIT_FIELD_COUNT], open_indices)
        steps = [fitted.steps[index] for index in open_indices]
        parameters = self.segmenter_parameters | {step.outputs[0]: _get_fitted_parameters(step) for step in steps}
        notes = (*self.notes, *(step.describe() for step in steps))
        return self.model_copy(update={"segmenter_parameters": parameters, "notes": notes})

    def fit_plate(self, sample: CalibrationSample, plate: str) -> PlateCalibration:
        """Return the calibration of the plate named `plate`, from a `sample` of its fields."""
        return calibrate_illumination(sample, plate, corrects_flat_field=self.settings.flat_field)

    def build_workflow(self) -> Workflow:
        """Return the preset's steps, followed by those of the sets that `objects` adds."""
        workflow = add_object_sets(self.build_builtin_workflow(), self.settings, is_3d=self.is_3d)
        steps = tuple(map(self._restore_parameters, workflow.steps))
        return replace(workflow, steps=steps, notes=(*self.notes, *self._describe_unused_settings()))

    def get_preview_settings(self) -> dict[str, object]:
        """Return the settings that spare a preview of one field from estimating these parameters again."""
        return {}

    def render_legend(self, sample: CalibrationSample) -> dict[str, bytes]:
        """Return files, by name, that explain this calibration in the report with examples from `sample`."""
        return {}

    def assemble_workflow(
        self,
        steps: Sequence[Step],
        object_sets: Sequence[ObjectSetRecord],
        primary_set: str,
        traits: AssayTraits,
        crop_side_in_diameters: float,
    ) -> Workflow:
        """Return a workflow of `steps` and `object_sets`, with this calibration's channels added to `traits`."""
        roles = {"channels": self.channels, "main_channel": self.main_channel, "nuclear_channel": self.nuclear_channel}
        return Workflow(
            assay=self.settings.assay,
            steps=tuple(steps),
            object_sets=tuple(object_sets),
            primary_set=primary_set,
            traits=traits.model_copy(update=roles),
            intensity_ranges=self.intensity_ranges,
            projection=self.projection,
            is_3d=None if self.streams_stacks else self.is_3d,
            crop_side=round(crop_side_in_diameters * self.diameter),
            seed=self.settings.seed,
        )

    def override_segmenter(
        self, name: str, parent: str | None = None, diameter: float | None = None
    ) -> Segmenter | None:
        """Return the segmenter that `objects.NAME.method` sets for the preset's own set `name`, if it sets one.

        The segmenter works within `parent`, and `diameter` is the set's typical size in pixels, if it is known.
        """
        settings = self.settings.get_object_settings(name)
        if settings.method_name is None:
            return None
        sized = settings.model_copy(update={"diameter": settings.diameter or diameter})
        return create_segmenter(name, sized, parent=parent, is_3d=self.is_3d)

    def get_object_channels(self, name: str, default: Sequence[str]) -> tuple[str, ...]:
        """Return the channels that `objects.NAME.channels` gives for the set `name`, or `default`."""
        names = self.settings.get_object_settings(name).channels
        channels = [find_channel(channel, list(self.intensity_ranges), f"objects.{name}.channels") for channel in names]
        return tuple(channels or default)

    def reject_object_settings(self, name: str, keys: Sequence[str], remedy: str) -> None:
        """Raise `SettingsError` with `remedy` if any of `keys` is set for the preset's own set `name`."""
        overrides = self.settings.get_object_settings(name).model_dump(exclude_defaults=True)
        if rejected := [key for key in keys if key in overrides]:
            raise SettingsError(
                f"objects.{name}.{rejected[0]} cannot be set like this in the {self.settings.assay} assay. {remedy}"
            )

    @classmethod
    def _apply_role_settings(cls, settings: ImageSettings) -> ImageSettings:
        overrides: dict[str, object] = {}
        for source_key, target_key in cls.role_settings.items():
            name, _, key = source_key.partition(".")
            if value := dict(settings.get_object_settings(name))[key]:
                overrides[target_key] = value[0] if isinstance(value, tuple) else value
        return ImageSettings.from_mapping(overrides, base=settings)

    def _restore_parameters(self, step: Step) -> Step:
        if not isinstance(step, SegmentStep) or not isinstance(step.segmenter, BaseSegmenter):
            return step
        saved = self.segmenter_parameters.get(step.name, {})
        open_names = [name for name, value in step.segmenter.get_fitted_parameters().items() if value is None]
        parameters: dict[str, Any] = {name: saved[name] for name in open_names if name in saved}
        return replace(step, segmenter=replace(step.segmenter, **parameters))

    def _describe_unused_settings(self) -> list[str]:
        keys = [key for key, _ in flatten_keys(self.settings.model_dump(mode="json", exclude_defaults=True))]
        prefixes = tuple(f"{setting}." for setting in self.unused_settings)
        unused = [key for key in keys if f"{key}.".startswith(prefixes)]
        return [f"The {self.settings.assay} assay does not use {format_list(unused)}."] if unused else []


def _get_fitted_parameters(step: Step) -> dict[str, float | None]:
    if isinstance(step, SegmentStep) and isinstance(step.segmenter, BaseSegmenter):
        return step.segmenter.get_fitted_parameters()
    return {}
