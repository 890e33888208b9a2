"""The `cells` assay: a row for each cell, with its nucleus, cytoplasm and whole body."""

from collections.abc import Mapping
from typing import ClassVar, Self

from wellscope.core.traits import AssayTraits
from wellscope.errors import SettingsError, format_list
from wellscope.imaging.rendering import ORANGE, WHITE
from wellscope.measure.table import STANDARD_NEIGHBOR_DISTANCES
from wellscope.plates.fields import find_channel
from wellscope.plates.stains import is_transmitted
from wellscope.segment.segmenter import Segmenter
from wellscope.workflow import parameter_estimation as estimation
from wellscope.workflow.graph import Workflow
from wellscope.workflow.object_settings import ObjectSettings
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.record import ObjectSetRecord
from wellscope.workflow.sample import CalibrationSample
from wellscope.workflow.segmenters.external import FileSegmenter
from wellscope.workflow.segmenters.primary import CompactObjectSegmenter
from wellscope.workflow.segmenters.secondary import PropagationSegmenter, RingSegmenter, ThresholdPropagationSegmenter
from wellscope.workflow.settings import ImageSettings
from wellscope.workflow.step import Step
from wellscope.workflow.steps.compartments import (
    CELLS,
    CYTOPLASM,
    NUCLEI,
    PERINUCLEAR_RINGS,
    CytoplasmStep,
    TranslocationStep,
)
from wellscope.workflow.steps.filters import NO_LIMITS, FilterStep, Limits
from wellscope.workflow.steps.measurement import MeasureStep
from wellscope.workflow.steps.segmentation import SegmentStep

CROP_SIDE_IN_NUCLEUS_DIAMETERS = 3
NUCLEI_RECORD = ObjectSetRecord(name=NUCLEI, parent=CELLS, outline_color=WHITE)
CELLS_RECORD = ObjectSetRecord(name=CELLS, outline_color=ORANGE)
_FEATURES_REMEDY = "Use the setting features, which applies to all compartments."


class CellsPreset(Preset):
    """`diameter` is that of a nucleus."""

    is_quick_to_fit = True
    nucleus_set = NUCLEI
    role_settings: ClassVar[Mapping[str, str]] = {
        "Nuclei.channels": "channels.nuclei",
        "Nuclei.diameter": "segmentation.diameter",
    }
    unused_settings: ClassVar[tuple[str, ...]] = ("spots", "organoids")

    cytoplasm_channels: tuple[str, ...] = ()
    membrane_channel: str | None = None

    @classmethod
    def estimate_parameters(cls, sample: CalibrationSample, settings: ImageSettings) -> Self:
        """Return the channel roles, the nuclear diameter and the projection that `settings` and `sample` give."""
        notes: list[str] = []
        nuclear_channel = estimation.select_nuclear_channel(sample, settings, notes, is_required=True)
        if nuclear_channel is None:
            raise SettingsError(
                f"The cells assay needs a nuclear stain, and {format_list(sample.channels)} seem to hold none. "
                "Name it with channels.nuclei, or use --assay puncta, voxels or colonies."
            )
        return cls.model_validate(dict(estimate_cell_parameters(sample, settings, nuclear_channel, notes)))

    def get_preview_settings(self) -> dict[str, object]:
        """Return the channel roles and the diameter."""
        if self.nuclear_channel is None:
            return {}
        return {
            "channels.nuclei": self.nuclear_channel,
            "channels.cytoplasm": self.cytoplasm_channels,
            "segmentation.diameter": self.diameter,
        }

    def build_builtin_workflow(self) -> Workflow:
        """Return the steps that segment and measure nuclei, cells and cytoplasm."""
        self.reject_object_settings(CYTOPLASM, list(ObjectSettings.model_fields), "It is Cells less Nuclei.")
        compartments = (NUCLEI, CELLS, CYTOPLASM)
        steps = [
            *self.build_nucleus_steps(),
            self.build_cell_step(),
            CytoplasmStep(self.diameter),
            *self.build_cell_filters((*compartments, PERINUCLEAR_RINGS)),
            self.build_measure_step(compartments),
            TranslocationStep(self.channels),
        ]
        object_sets = [NUCLEI_RECORD, CELLS_RECORD, ObjectSetRecord(name=CYTOPLASM, parent=CELLS)]
        traits = AssayTraits(
            object_type="cells", compartments=compartments, well_statistic="median", nucleus_diameter=self.diameter
        )
        return self.assemble_workflow(steps, object_sets, CELLS, traits, CROP_SIDE_IN_NUCLEUS_DIAMETERS)

    def build_nucleus_steps(self) -> list[Step]:
        """Return the steps that create `Nuclei`. Those outside their limits are removed before cells are grown."""
        self.reject_object_settings(NUCLEI, ["parent"], "Cells are grown from Nuclei.")
        self.reject_object_settings(NUCLEI, ["features"], _FEATURES_REMEDY)
        segmentation = self.settings.segmentation
        segmenter = self._select_segmenter(NUCLEI, segmentation.masks, "segmentation.masks", self.diameter)
        if segmenter is None:
            self.reject_object_settings(NUCLEI, ["threshold", "width"], "Give objects.Nuclei.method too.")
            segmenter = CompactObjectSegmenter(segmentation.method, self.is_3d, self.diameter)
        channels = self.get_object_channels(NUCLEI, [self.main_channel])
        limits = Limits.from_settings(self.settings.get_object_settings(NUCLEI))
        filters = [] if limits == NO_LIMITS else [FilterStep(NUCLEI, limits, channels)]
        return [SegmentStep(NUCLEI, segmenter, channels), *filters]

    def build_cell_step(self) -> Step:
        """Return the step that creates `Cells`, each under the label of its nucleus."""
        options = self.settings.get_object_settings(CELLS)
        if (options.parent or NUCLEI).lower() != NUCLEI.lower():
            self.reject_object_settings(CELLS, ["parent"], "Cells are grown from Nuclei.")
        self.reject_object_settings(CELLS, ["features"], _FEATURES_REMEDY)
        channels = self.get_object_channels(CELLS, self.cytoplasm_channels)
        segmenter: Segmenter | None
        if options.method_name == "ring":
            segmenter = RingSegmenter(options.width, includes_parent=True)
        elif options.method_name == "threshold" and options.threshold is not None:
            segmenter = ThresholdPropagationSegmenter(options.threshold)
        else:
            segmenter = self._select_segmenter(CELLS, self.settings.segmentation.cell_masks, "segmentation.cell_masks")
        if segmenter:
            return SegmentStep(CELLS, segmenter, channels or (self.main_channel,), NUCLEI, encloses_parent=True)
        self.reject_object_settings(CELLS, ["diameter", "threshold", "width"], "Give objects.Cells.method too.")
        if self.membrane_channel:
            channels = (*channels, self.membrane_channel)
        segmenter = PropagationSegmenter(self.diameter, has_membrane=self.membrane_channel is not None)
        return SegmentStep(CELLS, segmenter, channels, NUCLEI, encloses_parent=True)

    def build_cell_filters(self, linked_sets: tuple[str, ...]) -> list[Step]:
        """Return the steps that remove cells on the border or outside their limits from all of `linked_sets`."""

        def list_others(name: str) -> tuple[str, ...]:
            return tuple(other for other in linked_sets if other != name)

        steps: list[Step] = []
        if self.settings.segmentation.border != "keep":
            tested_set = NUCLEI if self.settings.segmentation.border == "nuclei" else CELLS
            steps.append(FilterStep(tested_set, excludes_border=True, linked_sets=list_others(tested_set)))
        if (limits := Limits.from_settings(self.settings.get_object_settings(CELLS))) != NO_LIMITS:
            channels = self.get_object_channels(CELLS, self.cytoplasm_channels or [self.main_channel])
            steps.append(FilterStep(CELLS, limits, channels, linked_sets=list_others(CELLS)))
        return steps

    def build_measure_step(self, compartments: tuple[str, ...]) -> Step:
        """Return the step that measures `features` on `compartments`, in every channel."""
        intensity_ranges = {channel: self.intensity_ranges[channel] for channel in self.channels}
        return MeasureStep(compartments, self.settings.features, intensity_ranges, dict(STANDARD_NEIGHBOR_DISTANCES))

    def _select_segmenter(
        self, name: str, directory: str | None, setting: str, diameter: float | None = None
    ) -> Segmenter | None:
        """Return the method of `objects.NAME`, or the label images in `directory`, which `setting` names."""
        segmenter = self.override_segmenter(name, diameter=diameter)
        if segmenter and directory:
            raise SettingsError(f"Both {setting} and a method or function are given for {name}. Remove one.")
        return FileSegmenter(directory, setting) if directory else segmenter


def estimate_cell_parameters(
    sample: CalibrationSample, settings: ImageSettings, nuclear_channel: str, notes: list[str]
) -> CellsPreset:
    """Return the calibration of cells whose nuclei are in `nuclear_channel`. `notes` gets what is inferred."""
    diameter = estimation.estimate_nucleus_diameter(sample, nuclear_channel, settings, notes)
    projection = estimation.select_projection(sample, settings, notes)
    membrane_channel = estimation.find_role_channel(sample, settings.channels.membrane, "membrane")
    if settings.channels.membrane is None:
        membrane_channel = next((channel for channel in sample.channels if "membrane" in channel.lower()), None)
    cell_settings = settings.get_object_settings(CELLS)
    if cell_settings.channels:
        cytoplasm = [find_channel(name, sample.channels, "objects.Cells.channels") for name in cell_settings.channels]
    elif settings.channels.cytoplasm is not None:
        cytoplasm = [find_channel(name, sample.channels, "channels.cytoplasm") for name in settings.channels.cytoplasm]
    else:
        candidates = [
            channel
            for channel in sample.channels
            if channel not in (nuclear_channel, membrane_channel) and not is_transmitted(channel)
        ]
        method = settings.segmentation.method
        cytoplasm = estimation.select_cytoplasm_channels(sample, candidates, nuclear_channel, diameter, method)
    if not settings.segmentation.cell_masks and cell_settings.method_name is None:
        if body_channels := [*cytoplasm, *filter(None, [membrane_channel])]:
            notes.append(f"Cell bodies follow {format_list(body_channels)}.")
        else:
            notes.append("No stain fills the cells, so each is a ring around its nucleus.")
    return CellsPreset(
        settings=settings,
        channels=sample.channels,
        intensity_ranges=sample.intensity_ranges,
        main_channel=nuclear_channel,
        nuclear_channel=nuclear_channel,
        diameter=diameter,
        projection=projection,
        is_3d=projection == "none" and sample.fields[0].depth > 1,
        cytoplasm_channels=tuple(cytoplasm),
        membrane_channel=membrane_channel,
        notes=tuple(notes),
    )
