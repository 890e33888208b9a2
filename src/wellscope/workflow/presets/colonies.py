"""The `colonies` assay: a row for each colony in transmitted light."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.traits import AssayTraits
from wellscope.errors import SettingsError, format_list
from wellscope.imaging.labels import count_label_voxels
from wellscope.imaging.rendering import ORANGE
from wellscope.plates.fields import Field
from wellscope.plates.stains import is_transmitted
from wellscope.segment.gabor import colonies
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.graph import Workflow
from wellscope.workflow.parameter_estimation import find_role_channel
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.sample import CalibrationSample
from wellscope.workflow.segmenters.primary import GaborSegmenter
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.step import Step
from wellscope.workflow.steps.colonies import COLONIES, GradientMomentStep
from wellscope.workflow.steps.filters import FilterStep, Limits
from wellscope.workflow.steps.measurement import MeasureStep, list_optional_families
from wellscope.workflow.steps.segmentation import SegmentStep

_SIZE_FIELD_COUNT = 8
_DEFAULT_DIAMETER_PX = 40.0
_CROP_SIDE_IN_DIAMETERS = 2.2


class ColoniesPreset(Preset):
    """`main_channel` is the transmitted light, and stacks are focus-stacked."""

    streams_stacks = True
    has_large_objects = True
    role_settings: ClassVar[Mapping[str, str]] = {
        "Colonies.channels": "channels.signal",
        "Colonies.diameter": "segmentation.diameter",
    }
    unused_settings = (
        "spots",
        "segmentation.method",
        "segmentation.projection",
        "segmentation.masks",
        "segmentation.cell_masks",
        "organoids.dimmest",
        "organoids.save_crops",
    )

    projection: str = "focus"

    @classmethod
    def estimate_parameters(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the channel and the typical diameter that `settings` and `sample` give."""
        candidates = [channel for channel in sample.channels if is_transmitted(channel)] or sample.channels
        channel = find_role_channel(sample, settings.channels.signal, "signal")
        if channel is None and len(candidates) > 1:
            raise SettingsError(
                f"Say which of {format_list(candidates)} shows the colonies, with --set channels.signal=NAME"
            )
        channel = channel or candidates[0]
        diameter = settings.segmentation.diameter or _estimate_diameter(sample, channel)
        return cls(
            settings=settings,
            channels=(channel,),
            intensity_ranges=sample.intensity_ranges,
            main_channel=channel,
            diameter=diameter,
            notes=(f"Colonies are in channel {channel}, and typically {diameter:.0f} pixels across.",),
        )

    def fit_plate(self, sample: CalibrationSample, plate: str) -> PlateCalibration:
        """Return no correction for any `sample` and `plate`: texture does not depend on the illumination."""
        return PlateCalibration()

    def build_builtin_workflow(self) -> Workflow:
        """Return the steps that segment colonies and measure their shape, their gradient and any further families."""
        self.reject_object_settings(COLONIES, ["parent", "features"], "They have no parent, and use features.")
        channels = self.get_object_channels(COLONIES, self.channels)
        segmenter = self.override_segmenter(COLONIES, diameter=self.diameter)
        if segmenter is None:
            self.reject_object_settings(COLONIES, ["threshold", "width"], "Give objects.Colonies.method too.")
            segmenter = GaborSegmenter()
        limits = Limits.from_settings(self.settings.get_object_settings(COLONIES))
        if limits.min_diameter is None and isinstance(segmenter, GaborSegmenter):
            limits = replace(limits, min_diameter=self.settings.organoids.smallest * self.diameter)
        excludes_border = self.settings.segmentation.border != "keep"
        steps: list[Step] = [
            SegmentStep(COLONIES, segmenter, channels),
            FilterStep(COLONIES, limits, channels, excludes_border, relabels=isinstance(segmenter, GaborSegmenter)),
            MeasureStep((COLONIES,), ("shape",), {}, omitted_measures=("Orientation",)),
            GradientMomentStep(self.main_channel),
        ]
        if families := list_optional_families(self.settings.features, measured=("shape",)):
            intensity_ranges = {self.main_channel: self.intensity_ranges[self.main_channel]}
            steps.append(MeasureStep((COLONIES,), families, intensity_ranges))
        traits = AssayTraits(
            object_type="colonies",
            compartments=(COLONIES,),
            readout=f"{COLONIES}_AreaShape_Area",
            clustering_level="objects",
            has_subtypes=True,
        )
        object_sets = [ObjectSetRecord(name=COLONIES, outline_color=ORANGE)]
        return self.assemble_workflow(steps, object_sets, COLONIES, traits, _CROP_SIDE_IN_DIAMETERS)


def _estimate_diameter(sample: CalibrationSample, channel: str) -> float:
    """Return the median diameter in pixels. Each colony is weighted by its diameter, so that specks count little."""

    def measure_diameters(field: Field) -> Array:
        plane = FieldData(field, PlateCalibration(), "focus").get_image(channel)[0]
        return np.asarray(2 * np.sqrt(count_label_voxels(colonies(plane))[1:] / np.pi))

    diameters = np.concatenate(sample.map(measure_diameters, sample.fields[:_SIZE_FIELD_COUNT]))
    if not len(diameters):
        return _DEFAULT_DIAMETER_PX
    return round(float(np.quantile(diameters, 0.5, weights=diameters, method="inverted_cdf")), 1)
