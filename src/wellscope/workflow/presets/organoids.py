"""The `organoids` assay: a row for each organoid, with its voxel profile and its shape."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import ClassVar, Self

import numpy as np

from wellscope.core.arrays import Mapper
from wellscope.core.traits import AssayTraits
from wellscope.errors import InputError
from wellscope.imaging.rendering import ORANGE
from wellscope.plates.fields import Field
from wellscope.plates.stains import is_nuclear
from wellscope.segment.contours import estimate_organoid_diameter
from wellscope.voxels.stacks import Stack
from wellscope.workflow.graph import Workflow
from wellscope.workflow.organoid_detection import OrganoidDetector, average_scaled_planes
from wellscope.workflow.parameter_estimation import find_role_channel
from wellscope.workflow.presets.voxels import VoxelsPreset, select_stack_channels, select_training_fields, train_model
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.sample import CalibrationSample, IntensityRange, project_sampled_planes
from wellscope.workflow.segmenters.factory import create_segmenter
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.stacks import get_stack
from wellscope.workflow.step import Step
from wellscope.workflow.steps.measurement import MeasureStep, list_optional_families
from wellscope.workflow.steps.organoids import ORGANOIDS, TOTAL_VOLUME_FEATURE, OrganoidStep

_TRAINING_CROP_COUNT = 60
_CROP_SIDE_IN_DIAMETERS = 1.8


class OrganoidsPreset(VoxelsPreset):
    """`diameter` is that of an organoid."""

    has_large_objects = True
    role_settings: ClassVar[Mapping[str, str]] = {"Organoids.diameter": "segmentation.diameter"}
    unused_settings = (
        "spots",
        "segmentation.method",
        "segmentation.projection",
        "segmentation.masks",
        "segmentation.cell_masks",
        "voxels.tiles",
        "voxels.level",
    )

    outline_channels: tuple[str, ...]
    """The channels whose mean outlines an organoid."""

    @classmethod
    def estimate_parameters(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the typical diameter, and a voxel model trained on organoids of `sample` under `settings`."""
        notes: list[str] = []
        channels = select_stack_channels(sample, settings, notes)
        signal_names = settings.get_object_settings(ORGANOIDS).channels or (settings.channels.signal,)
        signals = list(filter(None, (find_role_channel(sample, name, "signal") for name in signal_names)))
        outline_ranges = {channel: sample.intensity_ranges[channel] for channel in signals or channels}
        fields = select_training_fields(sample, settings)
        diameter = settings.segmentation.diameter or _estimate_diameter(fields, outline_ranges, sample.map)
        crops = []
        if diameter:
            crops = _crop_organoids(_create_detector(channels, outline_ranges, diameter, settings), fields, sample.map)
        if not crops:
            keys = ["channels.signal", "segmentation.diameter"]
            overrides = settings.get_object_settings(ORGANOIDS).model_dump(exclude_defaults=True)
            keys = [*(f"objects.{ORGANOIDS}.{key}" for key in overrides), *keys]
            raise InputError(
                f"No whole organoid was detected in {len(fields)} sampled fields. Check {', '.join(keys)}, or set"
                " segmentation.border=keep."
            )
        notes.append(f"A typical organoid is {diameter:.0f} pixels across.")
        model = train_model(crops, sample, settings, notes)
        return cls(
            settings=settings,
            channels=channels,
            intensity_ranges=sample.intensity_ranges,
            main_channel=next((channel for channel in signals if channel in channels), channels[0]),
            nuclear_channel=next(filter(is_nuclear, channels), None),
            diameter=diameter,
            is_3d=sample.fields[0].depth > 1,
            model=model,
            outline_channels=tuple(outline_ranges),
            notes=tuple(notes),
        )

    def build_builtin_workflow(self) -> Workflow:
        """Return the step that finds and profiles organoids. Further families are measured on the projection."""
        self.reject_object_settings(ORGANOIDS, ["parent", "features"], "They have no parent, and use features.")
        detector = self._get_detector()
        if detector.segmenter is None:
            self.reject_object_settings(ORGANOIDS, ["threshold", "width"], "Give objects.Organoids.method too.")
        intensity_ranges = self.get_profiled_ranges()
        steps: list[Step] = [OrganoidStep(detector, self.model, intensity_ranges, self.settings.organoids.save_crops)]
        if families := list_optional_families(self.settings.features, measured=("shape", "intensity")):
            steps.append(MeasureStep((ORGANOIDS,), families, intensity_ranges))
        traits = AssayTraits(
            object_type="organoids",
            compartments=(ORGANOIDS,),
            readout=TOTAL_VOLUME_FEATURE,
            survival_readout=TOTAL_VOLUME_FEATURE,
            clustering_level="objects",
        )
        object_sets = [ObjectSetRecord(name=ORGANOIDS, outline_color=ORANGE)]
        return self.assemble_workflow(steps, object_sets, ORGANOIDS, traits, _CROP_SIDE_IN_DIAMETERS)

    def load_training_stacks(self, fields: Sequence[Field], map_function: Mapper) -> list[Stack]:
        """Return crops of some of the organoids of `fields`. `map_function` may use several cores."""
        return _crop_organoids(self._get_detector(), fields, map_function)

    def _get_detector(self) -> OrganoidDetector:
        outline_ranges = {channel: self.intensity_ranges[channel] for channel in self.outline_channels}
        return _create_detector(self.channels, outline_ranges, self.diameter, self.settings)


def _create_detector(
    channels: Sequence[str], outline_ranges: Mapping[str, IntensityRange], diameter: float, settings: ImageSettings
) -> OrganoidDetector:
    options = settings.get_object_settings(ORGANOIDS).model_copy(update={"diameter": diameter})
    segmenter = create_segmenter(ORGANOIDS, options, parent=None, is_3d=False) if options.method_name else None
    return OrganoidDetector(channels, outline_ranges, diameter, settings, segmenter)


def _estimate_diameter(
    fields: Sequence[Field], outline_ranges: Mapping[str, IntensityRange], map_function: Mapper
) -> float:
    """Return the median over `fields` in pixels, or 0 if none has an organoid."""

    def estimate_field_diameter(field: Field) -> float | None:
        planes = {channel: project_sampled_planes(field, channel) for channel in outline_ranges}
        return estimate_organoid_diameter(average_scaled_planes(planes, outline_ranges))

    diameters = [diameter for diameter in map_function(estimate_field_diameter, fields) if diameter]
    return round(float(np.median(diameters)), 1) if diameters else 0.0


def _crop_organoids(detector: OrganoidDetector, fields: Sequence[Field], map_function: Mapper) -> list[Stack]:
    def crop_field(field: Field) -> list[Stack]:
        crops = detector.detect(field).crop(get_stack(field, detector.channels))
        return [crop.mask_background() for crop in crops[: ceil(_TRAINING_CROP_COUNT / len(fields))]]

    return [crop for crops in map_function(crop_field, fields) for crop in crops]
