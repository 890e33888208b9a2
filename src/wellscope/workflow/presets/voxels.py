"""The `voxels` assay: a row for each stack or tile, without segmentation."""

from collections.abc import Sequence
from typing import ClassVar, Self

from wellscope.core.arrays import Mapper
from wellscope.core.traits import AssayTraits
from wellscope.errors import SettingsError, format_list
from wellscope.plates.fields import Field, find_channel
from wellscope.plates.stains import is_nuclear
from wellscope.voxels.brightness import compute_reference_brightness, correct_gain, measure_brightness
from wellscope.voxels.legend import render_legend_files
from wellscope.voxels.model import VoxelModel
from wellscope.voxels.settings import VoxelProfileSettings
from wellscope.voxels.stacks import Stack, VoxelSample, estimate_intensity_bounds
from wellscope.voxels.training import train_voxel_model
from wellscope.workflow.graph import Workflow
from wellscope.workflow.object_settings import ObjectSettings
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.sample import CalibrationSample, IntensityRange
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.stacks import get_stack
from wellscope.workflow.steps.voxels import MEGAVOXELS, STACK, SUPERVOXELS, VoxelProfileStep


class VoxelsPreset(Preset):
    """`diameter` is the width of a megavoxel."""

    streams_stacks = True
    unused_settings: ClassVar[tuple[str, ...]] = ("features", "segmentation", "spots", "organoids")

    model: VoxelModel
    reference_brightness: tuple[float, ...] = ()
    """By channel: the brightness that stacks are scaled to. Empty if they are not."""

    @classmethod
    def estimate_parameters(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the voxel model that `settings` describe, trained on stacks of `sample`."""
        notes: list[str] = []
        channels = select_stack_channels(sample, settings, notes)
        stacks: list[Stack] = [get_stack(field, channels) for field in select_training_fields(sample, settings)]
        reference_brightness = []
        if settings.voxels.level and not settings.voxels.bounds_by:
            brightness_by_stack = sample.map(measure_brightness, stacks)
            reference_brightness = compute_reference_brightness(brightness_by_stack)
            background_levels = [sample.intensity_ranges[channel][0] for channel in channels]
            stacks = [
                correct_gain(stack, brightness, reference_brightness, background_levels)
                for stack, brightness in zip(stacks, brightness_by_stack, strict=True)
            ]
        model = train_model(stacks, sample, settings, notes)
        return cls(
            settings=settings,
            channels=channels,
            intensity_ranges=sample.intensity_ranges,
            main_channel=channels[0],
            nuclear_channel=next(filter(is_nuclear, channels), None),
            diameter=model.supervoxel[2] * model.megavoxel[2],
            is_3d=sample.fields[0].depth > 1,
            model=model,
            reference_brightness=tuple(reference_brightness),
            notes=tuple(notes),
        )

    def fit_plate(self, sample: CalibrationSample, plate: str) -> PlateCalibration:
        """Return the intensity bounds of each of `sample.groups`. The illumination of `plate` is not corrected."""
        bounds: dict[str, list[IntensityRange]] = {}
        for group in sample.groups:
            stacks = self.load_training_stacks(group.fields, sample.map)
            if voxel_samples := [VoxelSample.from_stack(stack, self.settings.seed) for stack in stacks]:
                group_bounds, _ = estimate_intensity_bounds(voxel_samples, self.settings.voxels.threshold)
                bounds |= dict.fromkeys(sorted(group.wells), group_bounds.tolist())
        return PlateCalibration(voxel_bounds=bounds)

    def render_legend(self, sample: CalibrationSample) -> dict[str, bytes]:
        """Return example patches of each category, from the training stacks of `sample`."""
        stacks = self.load_training_stacks(select_training_fields(sample, self.settings), sample.map)
        return render_legend_files(self.model, stacks, self.get_profiled_ranges(), self.nuclear_channel, sample.map)

    def build_builtin_workflow(self) -> Workflow:
        """Return the step that profiles each stack."""
        for name in (STACK, SUPERVOXELS, MEGAVOXELS):
            self.reject_object_settings(name, list(ObjectSettings.model_fields), "Use the voxels settings.")
        step = VoxelProfileStep(
            self.model,
            self.channels,
            self.settings.voxels.tiles,
            self.reference_brightness,
            self._list_background_levels(),
        )
        traits = AssayTraits(object_type="stacks", compartments=(STACK,), counts_objects=False)
        object_sets = [ObjectSetRecord(name=SUPERVOXELS), ObjectSetRecord(name=MEGAVOXELS)]
        return self.assemble_workflow([step], object_sets, STACK, traits, crop_side_in_diameters=1)

    def get_profiled_ranges(self) -> dict[str, IntensityRange]:
        """Return the intensity ranges of the profiled channels."""
        return {channel: self.intensity_ranges[channel] for channel in self.channels}

    def load_training_stacks(self, fields: Sequence[Field], map_function: Mapper) -> list[Stack]:
        """Return the stacks of `fields` as the model receives them. `map_function` may use several cores."""

        def load_stack(field: Field) -> Stack:
            stack = get_stack(field, self.channels)
            if not self.reference_brightness:
                return stack
            brightness = measure_brightness(stack)
            return correct_gain(stack, brightness, self.reference_brightness, self._list_background_levels())

        return map_function(load_stack, fields)

    def _list_background_levels(self) -> tuple[float, ...]:
        return tuple(low for low, _ in self.get_profiled_ranges().values())


def select_stack_channels(sample: CalibrationSample, settings: ImageSettings, notes: list[str]) -> tuple[str, ...]:
    """Return `voxels.channels`, or the channels of `sample` that have the most planes, which `notes` then says."""
    deepest_field = max(sample.fields, key=lambda field: field.depth)
    requested = tuple(find_channel(name, sample.channels, "voxels.channels") for name in settings.voxels.channels)
    if len({deepest_field.channel(channel).depth for channel in requested}) > 1:
        raise SettingsError(
            f"voxels.channels: {format_list(requested)} differ in their number of planes. Name some that do not."
        )
    if requested:
        return requested
    channels = tuple(channel.name for channel in deepest_field.channels if channel.depth == deepest_field.depth)
    if channels != sample.channels:
        notes.append(f"Only {format_list(channels)} are profiled: the other channels have fewer planes.")
    return channels


def select_training_fields(sample: CalibrationSample, settings: ImageSettings) -> Sequence[Field]:
    """Return the first `voxels.training_stacks` fields of `sample`, or all if the user's settings selected them."""
    if settings.voxels.train_wells or settings.voxels.balance_by:
        return sample.fields
    return sample.fields[: settings.voxels.training_stacks]


def train_model(
    stacks: Sequence[Stack], sample: CalibrationSample, settings: ImageSettings, notes: list[str]
) -> VoxelModel:
    """Return a model of `stacks`, which come from `sample`, under `settings`. `notes` gets its block sizes."""
    first_field = sample.fields[0]
    spacing = first_field.spacing if first_field.z_step and first_field.pixel_size else None
    options = VoxelProfileSettings(**settings.voxels.model_dump(include=set(VoxelProfileSettings.model_fields)))
    model = train_voxel_model(stacks, options, spacing, settings.seed, sample.map)
    supervoxel, megavoxel = (" × ".join(map(str, block)) for block in (model.supervoxel, model.megavoxel))
    notes.append(f"Supervoxels are {supervoxel} pixels and megavoxels {megavoxel} supervoxels (Z, Y, X).")
    return model
