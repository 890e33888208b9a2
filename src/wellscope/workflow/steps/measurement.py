"""The step that measures feature families."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wellscope.core.features import Measurements
from wellscope.measure.context import ChannelImage
from wellscope.measure.families import resolve_families
from wellscope.measure.table import measure_objects
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.sample import IntensityRange
from wellscope.workflow.step import BuiltinStep, StepResult
from wellscope.workflow.steps.segmentation import extrude_plane

_TEXTURE_MARGIN_BELOW = 0.05
"""In intensity ranges. Gray level 0 is not counted, so the background must lie above it."""
_TEXTURE_MARGIN_ABOVE = 0.5
"""In intensity ranges, for wells that are brighter than the calibration's sample."""


@dataclass(frozen=True)
class MeasureStep(BuiltinStep):
    """Measures `features` of the sets `names`, in which equal labels are parts of one object."""

    names: tuple[str, ...]
    features: tuple[str, ...]
    intensity_ranges: Mapping[str, IntensityRange]
    """The channels to measure, each with the range that texture's gray levels span."""
    neighbor_distances: Mapping[str, int | None] = field(default_factory=dict)
    """By set, in pixels; None for no neighbor features. Default: objects that touch are neighbors."""
    omitted_measures: tuple[str, ...] = ()

    @property
    def inputs(self) -> tuple[str, ...]:
        """The measured sets."""
        return self.names

    @property
    def outputs(self) -> tuple[str, ...]:
        """The same sets."""
        return self.names

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return each set's columns. All have the same rows, with NaN where a set lacks an object."""
        label_images = {name: data.get_labels(name) for name in self.names}
        first_labels = label_images[self.names[0]]
        images = [
            ChannelImage(channel, extrude_plane(data.get_image(channel), first_labels.shape), _widen_range(low, high))
            for channel, (low, high) in self.intensity_ranges.items()
        ]
        table = measure_objects(
            label_images, images, self.features, data.physical_spacing, neighbor_distances=self.neighbor_distances
        )
        columns = {name: Measurements(table.ids) for name in self.names}
        for name, part in columns.items():
            center_columns = (f"Metadata_{name}_Center{axis}" for axis in "ZYX")
            part.metadata = {column: table.metadata[column] for column in center_columns if column in table.metadata}
        for feature in table.features:
            if feature.measure not in self.omitted_measures:
                columns[feature.object_set].add(feature, table.columns[feature.name])
        return StepResult(columns=columns)

    def describe(self) -> str:
        """Cite the source of the features' definitions."""
        return "Features follow CellProfiler's definitions (Carpenter et al. 2006)."


def _widen_range(low: float, high: float) -> IntensityRange:
    return low - _TEXTURE_MARGIN_BELOW * (high - low), high + _TEXTURE_MARGIN_ABOVE * (high - low)


def list_optional_families(features: Sequence[str], measured: Sequence[str]) -> tuple[str, ...]:
    """Return the families that `features` asks for by `full` or by name, less those that a preset has `measured`.

    `basic` and `standard` leave an assay that has its own features as it is.

    >>> list_optional_families(["standard", "zernike", "shape"], measured=["shape"])
    ('zernike',)
    """
    return tuple(family for family, is_full in resolve_families(features).items() if is_full and family not in measured)
