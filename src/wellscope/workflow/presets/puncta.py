"""The `puncta` assay: a row for each cell with its spots, or for each field where no stain shows the nuclei."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from wellscope.core.features import IMAGE_SET
from wellscope.core.traits import AssayTraits
from wellscope.errors import SettingsError, format_list
from wellscope.imaging.rendering import ORANGE, RED
from wellscope.plates.stains import is_transmitted
from wellscope.segment.spot_detection import estimate_spot_diameter
from wellscope.workflow import parameter_estimation as estimation
from wellscope.workflow.graph import Workflow
from wellscope.workflow.presets.cells import (
    CELLS_RECORD,
    CROP_SIDE_IN_NUCLEUS_DIAMETERS,
    NUCLEI_RECORD,
    CellsPreset,
    estimate_cell_parameters,
)
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.sample import CalibrationSample, crop_center, project_sampled_planes
from wellscope.workflow.segmenters.primary import MAX_SPOT_FRACTION_OF_PARENT, SPOT_SAMPLE_SIDE_PX, SpotSegmenter
from wellscope.workflow.segmenters.secondary import InfluenceZoneSegmenter
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.step import Step
from wellscope.workflow.steps import spots
from wellscope.workflow.steps.compartments import CELLS, NUCLEI
from wellscope.workflow.steps.filters import NO_LIMITS, FilterStep, Limits
from wellscope.workflow.steps.measurement import MeasureStep
from wellscope.workflow.steps.segmentation import SegmentStep
from wellscope.workflow.steps.spots import SPOTS, TERRITORIES, ZONES

_ASSUMED_NUCLEUS_DIAMETER_PX = 40
"""It limits the spots' size where no stain shows the nuclei."""
_SPOT_SIZE_FIELD_COUNT = 12
_STRONG_NUCLEUS_FRACTION_OF_RANGE = 0.3


class PunctaPreset(CellsPreset):
    """`nuclear_channel` may be None."""

    role_settings: ClassVar[Mapping[str, str]] = {
        **CellsPreset.role_settings,
        "Spots.channels": "channels.signal",
        "Spots.diameter": "spots.diameter",
    }
    unused_settings: ClassVar[tuple[str, ...]] = ("organoids",)

    signal_channel: str
    spot_diameter: float
    """In pixels."""
    bleed_through: float = 0.0
    """The fraction of the nuclear stain that shows in `signal_channel`."""

    @classmethod
    def estimate_parameters(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the cells' parameters, and the spots' channel and size, that `settings` and `sample` give."""
        notes: list[str] = []
        nuclear_channel = estimation.select_nuclear_channel(sample, settings, notes, is_required=False)
        signal = _select_signal_channel(sample, settings, nuclear_channel)
        bleed_through = 0.0
        if nuclear_channel:
            cells = estimate_cell_parameters(sample, settings, nuclear_channel, notes)
            if signal != nuclear_channel:
                bleed_through = estimation.estimate_bleed_through(sample, nuclear_channel, signal, cells.diameter)
        else:
            notes.append("No channel shows nuclei, so spots are counted for each field.")
            projection = estimation.select_projection(sample, settings, notes)
            cells = CellsPreset(
                settings=settings,
                channels=sample.channels,
                intensity_ranges=sample.intensity_ranges,
                main_channel=signal,
                diameter=_ASSUMED_NUCLEUS_DIAMETER_PX,
                projection=projection,
                is_3d=projection == "none" and sample.fields[0].depth > 1,
            )
        spot_diameter = settings.spots.diameter
        if spot_diameter is None:
            fields = sample.fields[:_SPOT_SIZE_FIELD_COUNT]
            planes = [crop_center(project_sampled_planes(field, signal), SPOT_SAMPLE_SIDE_PX) for field in fields]
            spot_diameter = estimate_spot_diameter(planes, MAX_SPOT_FRACTION_OF_PARENT * cells.diameter)
        notes.append(f"Spots are in channel {signal}, about {spot_diameter:g} pixels across.")
        spot_parameters = {"signal_channel": signal, "spot_diameter": spot_diameter, "bleed_through": bleed_through}
        return cls.model_validate(dict(cells) | spot_parameters | {"notes": notes})

    def build_builtin_workflow(self) -> Workflow:
        """Return the steps that segment spots and count them in each cell and nucleus, or in the field."""
        if self.nuclear_channel is None:
            return self._build_field_workflow()
        compartments = (NUCLEI, CELLS)
        steps = [*self.build_nucleus_steps(), SegmentStep(ZONES, InfluenceZoneSegmenter(), (), NUCLEI)]
        if self.settings.spots.method == "isodata":
            intensity_range = self.intensity_ranges[self.nuclear_channel]
            default_intensity = np.interp(_STRONG_NUCLEUS_FRACTION_OF_RANGE, (0, 1), intensity_range)
            min_intensity = float(self.settings.spots.strong_nucleus or default_intensity)
            steps.append(spots.LocalNucleiStep(self.nuclear_channel, min_intensity))
        steps += [
            self.build_cell_step(),
            *self._build_spot_steps(),
            spots.TerritoryStep(extends_cells=not self._has_given_cells()),
            *self.build_cell_filters((*compartments, TERRITORIES)),
            self.build_measure_step(compartments),
            *self._build_summary_steps(),
        ]
        spots_record = ObjectSetRecord(name=SPOTS, parent=CELLS, has_table=True, outline_color=RED)
        traits = AssayTraits(
            object_type="cells",
            compartments=compartments,
            readout=spots.describe_spot_feature(CELLS, "Count", self.signal_channel).name,
            is_readout_fixed=True,
            well_statistic="median",
            nucleus_diameter=self.diameter,
        )
        object_sets = [NUCLEI_RECORD, CELLS_RECORD, spots_record]
        return self.assemble_workflow(steps, object_sets, CELLS, traits, CROP_SIDE_IN_NUCLEUS_DIAMETERS)

    def _has_given_cells(self) -> bool:
        """Whether the settings say where cells end. The default outline follows a stain that may not fill them."""
        return bool(self.settings.segmentation.cell_masks or self.settings.get_object_settings(CELLS).method_name)

    def _build_field_workflow(self) -> Workflow:
        segmentation = self.settings.segmentation
        if segmentation.masks or segmentation.cell_masks:
            raise SettingsError(
                "segmentation.masks and segmentation.cell_masks need a nuclear channel: set channels.nuclei. Without"
                " one, add the cells with objects.Cells.directory, and a set with the method spots as their children."
            )
        traits = AssayTraits(
            object_type="fields",
            compartments=(IMAGE_SET,),
            counts_objects=False,
            readout=spots.describe_spot_feature(IMAGE_SET, "Density", self.signal_channel).name,
            is_readout_fixed=True,
        )
        steps = [*self._build_spot_steps(), *self._build_summary_steps()]
        object_sets = [ObjectSetRecord(name=SPOTS, has_table=True, outline_color=ORANGE)]
        return self.assemble_workflow(steps, object_sets, IMAGE_SET, traits, CROP_SIDE_IN_NUCLEUS_DIAMETERS)

    def _build_spot_steps(self) -> list[Step]:
        options = self.settings.get_object_settings(SPOTS)
        parent = CELLS if self.nuclear_channel else None
        if (options.parent or "").lower() not in ("", (parent or "").lower()):
            self.reject_object_settings(SPOTS, ["parent"], "Add a set under another name with the method spots.")
        channels = self.get_object_channels(SPOTS, [self.signal_channel])
        step: Step
        if options.method_name != "spots" and (segmenter := self.override_segmenter(SPOTS, parent)):
            step = SegmentStep(SPOTS, segmenter, channels, parent)
        elif options.method_name is None and self.settings.spots.method == "isodata":
            step = spots.IsodataSpotStep(self.signal_channel, has_nuclei=parent is not None)
        else:
            threshold = options.threshold or self.settings.spots.threshold
            crosstalk_channels = (self.nuclear_channel,) if self.nuclear_channel and self.bleed_through else ()
            spot_segmenter = SpotSegmenter(threshold, self.spot_diameter, self.bleed_through)
            step = SegmentStep(SPOTS, spot_segmenter, (*channels, *crosstalk_channels))
        limits = Limits.from_settings(options)
        return [step] if limits == NO_LIMITS else [step, FilterStep(SPOTS, limits, channels)]

    def _build_summary_steps(self) -> list[Step]:
        features = self.settings.get_object_settings(SPOTS).features
        has_nuclei = self.nuclear_channel is not None
        summary = spots.SpotSummaryStep(self.signal_channel, self.spot_diameter, has_nuclei, features is None)
        if features is None:
            return [summary]
        return [summary, MeasureStep((SPOTS,), features, self.intensity_ranges)]


def _select_signal_channel(sample: CalibrationSample, settings: ImageSettings, nuclear_channel: str | None) -> str:
    if signal := estimation.find_role_channel(sample, settings.channels.signal, "signal"):
        return signal
    candidates = [channel for channel in sample.channels if channel != nuclear_channel and not is_transmitted(channel)]
    if len(candidates) != 1:
        raise SettingsError(
            f"Say which of {format_list(sample.channels)} holds the spots, with --set channels.signal=NAME"
        )
    return candidates[0]
