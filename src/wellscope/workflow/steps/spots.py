"""The steps of the `puncta` assay."""

from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import IMAGE_SET, PARENT_COLUMN, FeatureSpec, Measurements
from wellscope.core.objects import ObjectSet
from wellscope.imaging.filters import blur, estimate_background, estimate_noise_std, sample_pixels
from wellscope.imaging.labels import label_components
from wellscope.imaging.thresholds import compute_otsu_threshold
from wellscope.measure.regions import Regions
from wellscope.segment.zones import local_nuclei, local_vesicles
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.step import BuiltinStep, StepResult
from wellscope.workflow.steps.compartments import CELLS, NUCLEI

SPOTS = "Spots"
ZONES = "influence zones"
TERRITORIES = "cell territories"
_DENSITY_AREA_PX = 10_000
_MIN_COVERED_FRACTION = 0.01


@dataclass(frozen=True)
class LocalNucleiStep(BuiltinStep):
    """Redraws each nucleus by k-means within its zone. A class above `min_intensity` counts is nucleus."""

    channel: str
    min_intensity: float
    inputs = (NUCLEI, ZONES)
    outputs = (NUCLEI,)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the nuclei. A zone in which none is found keeps the one that it had."""
        zones = data.get_labels(ZONES)
        redrawn = local_nuclei(data.get_image(self.channel), zones, self.min_intensity)
        return StepResult([ObjectSet(NUCLEI, np.where(np.isin(zones, redrawn), redrawn, data.get_labels(NUCLEI)))])

    def describe(self) -> str:
        """Name the method."""
        return "Each nucleus was redrawn by k-means within its zone."


@dataclass(frozen=True)
class IsodataSpotStep(BuiltinStep):
    """Finds spots in `channel` by an Isodata threshold for each zone or, without nuclei, for the field."""

    channel: str
    has_nuclei: bool
    outputs = (SPOTS,)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The nuclei and their zones, if there are any."""
        return (NUCLEI, ZONES) if self.has_nuclei else ()

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the spots."""
        image = data.get_image(self.channel)
        zones = data.get_labels(ZONES) if self.has_nuclei else np.ones(image.shape, np.int32)
        nuclei = data.get_labels(NUCLEI) if self.has_nuclei else np.zeros(image.shape, np.int32)
        return StepResult([ObjectSet(SPOTS, label_components(local_vesicles(image, zones, nuclei)))])

    def describe(self) -> str:
        """Name the method."""
        return "Spots were segmented by an Isodata threshold in each cell's zone (Kriston-Vizi et al. 2010)."


@dataclass(frozen=True)
class TerritoryStep(BuiltinStep):
    """Gives every voxel the label of the cell that covers it, else, if `extends_cells`, of the nearest nucleus."""

    extends_cells: bool
    inputs = (CELLS, ZONES)
    outputs = (TERRITORIES,)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the territories."""
        cells = data.get_labels(CELLS)
        territories = np.where(cells > 0, cells, data.get_labels(ZONES)) if self.extends_cells else cells
        return StepResult([ObjectSet(TERRITORIES, territories)])


@dataclass(frozen=True)
class SpotSummaryStep(BuiltinStep):
    """Gives each spot a row, and each cell and nucleus the count, size and intensity of its spots in `channel`.

    A spot belongs to the territory at its center. Without nuclei, the field has one row with the spots' density.
    """

    channel: str
    spot_diameter: float
    has_nuclei: bool
    adds_spot_features: bool = True
    """False if a `MeasureStep` measures the spots, which includes the same size and intensities."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The spots, and the sets that they are counted in."""
        return (SPOTS, NUCLEI, CELLS, TERRITORIES) if self.has_nuclei else (SPOTS,)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The spots, and the sets that get their summary."""
        return (SPOTS, CELLS, NUCLEI) if self.has_nuclei else (SPOTS, IMAGE_SET)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the columns. A spot in the territory of an excluded cell has no parent."""
        spots = _SpotMeasurements(data, self.channel)
        rows = spots.build_rows() if self.adds_spot_features else Measurements(spots.regions.ids)
        if not self.has_nuclei:
            table = spots.summarize(IMAGE_SET, np.array([1]), np.ones(len(spots.regions), int))
            self._add_density(table, data.get_image(self.channel), len(spots.regions))
            return StepResult(columns={SPOTS: rows, IMAGE_SET: table})
        cells = data.object_sets[CELLS].table
        assert cells is not None
        centers = tuple(np.rint(spots.regions.centroids).astype(int).T)
        parent_ids = data.get_labels(TERRITORIES)[centers]
        rows.metadata = {PARENT_COLUMN: parent_ids} | rows.metadata
        return StepResult(
            columns={
                SPOTS: rows,
                CELLS: spots.summarize(CELLS, cells.ids, parent_ids),
                NUCLEI: spots.summarize(NUCLEI, cells.ids, data.get_labels(NUCLEI)[centers]),
            }
        )

    def _add_density(self, table: Measurements, image: Array, spot_count: int) -> None:
        smoothed = blur(image.max(axis=0), self.spot_diameter)
        amplitude = np.sqrt(np.maximum(smoothed - estimate_background(smoothed, max(smoothed.shape) / 3), 0))
        threshold = max(compute_otsu_threshold(sample_pixels(amplitude)), np.sqrt(estimate_noise_std(image)))
        covered_fraction = float(np.mean(amplitude > threshold))
        density = _DENSITY_AREA_PX * spot_count / (max(covered_fraction, _MIN_COVERED_FRACTION) * amplitude.size)
        cover_feature = describe_spot_feature(IMAGE_SET, "Cover", self.channel, "share", "share under cells")
        table.add(cover_feature, np.array([covered_fraction]))
        description = "spots for each 10,000 pixels under cells"
        table.add(describe_spot_feature(IMAGE_SET, "Density", self.channel, "count", description), np.array([density]))


def describe_spot_feature(owner: str, measure: str, channel: str, unit: str = "", description: str = "") -> FeatureSpec:
    """Return the feature `measure` of the spots in `channel` that belong to an object of the set `owner`."""
    return FeatureSpec.from_parts(
        owner, "Spots", measure, channels=[channel], unit=unit, description=f"{owner}: {description}."
    )


class _SpotMeasurements:
    """The size and intensity of one field's spots in `channel`."""

    def __init__(self, data: FieldData, channel: str) -> None:
        label_image = data.get_labels(SPOTS)
        self.regions = Regions(label_image)
        self._channel = channel
        self._sums = self.regions.sum_values(self.regions.gather_values(data.get_image(channel)))
        self._sums_above_background = self._sums - data.get_background_level(channel) * self.regions.voxel_counts
        length_unit = "µm" if data.physical_spacing else "px"
        is_3d = len(label_image) > 1
        self._axes = "ZYX" if is_3d else "YX"
        self._size_measure = "Volume" if is_3d else "Area"
        self._size_unit = f"{length_unit}³" if is_3d else f"{length_unit}²"
        self._voxel_size = float(np.prod(data.field.spacing[-len(self._axes) :]))

    def build_rows(self) -> Measurements:
        """Return a row for each spot."""
        sizes = self.regions.voxel_counts
        table = Measurements(self.regions.ids)
        for axis, coordinates in zip(self._axes, self.regions.centroids.T[-len(self._axes) :], strict=True):
            table.metadata[f"Metadata_{SPOTS}_Center{axis}"] = coordinates
        size_feature = FeatureSpec.from_parts(
            SPOTS,
            "AreaShape",
            self._size_measure,
            unit=self._size_unit,
            description=f"{SPOTS}: {self._size_measure.lower()}.",
        )
        table.add(size_feature, sizes * self._voxel_size)
        for measure, values, statistic in (
            ("MeanIntensity", self._sums / sizes, "mean"),
            ("IntegratedIntensity", self._sums, "sum"),
        ):
            description = f"{SPOTS}: {statistic} of {self._channel}."
            feature = FeatureSpec.from_parts(
                SPOTS, "Intensity", measure, channels=[self._channel], unit="counts", description=description
            )
            table.add(feature, values)
        return table

    def summarize(self, owner: str, owner_ids: Array, spot_owner_ids: Array) -> Measurements:
        """Return a row for each of `owner_ids` in the set `owner`, from the spots that `spot_owner_ids` gives it."""
        bin_count = int(owner_ids.max(initial=0)) + 1
        counts, sizes, sums = (
            np.bincount(spot_owner_ids, weights, bin_count)[owner_ids]
            for weights in (None, self.regions.voxel_counts, self._sums_above_background)
        )
        total_sizes = sizes * self._voxel_size
        size_word = self._size_measure.lower()
        table = Measurements(owner_ids)
        for measure, values, unit, description in (
            ("Count", counts, "count", "number of spots"),
            (f"Total{self._size_measure}", total_sizes, self._size_unit, f"{size_word} of all its spots"),
            (
                f"Mean{self._size_measure}",
                total_sizes / np.where(counts, counts, np.nan),
                self._size_unit,
                f"mean {size_word} of a spot",
            ),
            ("IntegratedIntensity", sums, "counts", "sum over its spots, above the background"),
            (
                "MeanIntensity",
                sums / np.where(counts, sizes, np.nan),
                "counts",
                "mean over its spots, above the background",
            ),
        ):
            table.add(describe_spot_feature(owner, measure, self._channel, unit, description), values)
        return table
