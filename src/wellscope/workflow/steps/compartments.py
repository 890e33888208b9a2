"""Steps on the compartments of a cell."""

from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureSpec, Measurements
from wellscope.core.objects import ObjectSet
from wellscope.imaging.filters import estimate_noise_std
from wellscope.segment.secondary import compute_ring_width
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.step import BuiltinStep, StepResult

NUCLEI = "Nuclei"
CELLS = "Cells"
CYTOPLASM = "Cytoplasm"
PERINUCLEAR_RINGS = "perinuclear rings"
"""An intermediate set. The space keeps its name apart from any that a user can give."""
_RING_GAP_PX = 1
"""Between the nucleus and its ring, so that blur carries little of the nucleus into the ring."""
_MIN_INTENSITY_FRACTION_OF_MAX = 1e-6


@dataclass(frozen=True)
class CytoplasmStep(BuiltinStep):
    """Creates the cytoplasm, and the part of it that rings a nucleus of `nucleus_diameter` pixels."""

    nucleus_diameter: float
    inputs = (NUCLEI, CELLS)
    outputs = (CYTOPLASM, PERINUCLEAR_RINGS)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return both sets, under their cells' labels."""
        cytoplasm = np.where(data.get_labels(NUCLEI) > 0, 0, data.get_labels(CELLS))
        distances = data.get_distances(NUCLEI)
        outer_distance = _RING_GAP_PX + compute_ring_width(self.nucleus_diameter)
        rings = np.where((distances > _RING_GAP_PX) & (distances <= outer_distance), cytoplasm, 0)
        return StepResult([ObjectSet(CYTOPLASM, cytoplasm, parent=CELLS), ObjectSet(PERINUCLEAR_RINGS, rings)])


@dataclass(frozen=True)
class TranslocationStep(BuiltinStep):
    """Compares each of `channels` between the nucleus and the cytoplasm of each cell."""

    channels: tuple[str, ...]
    inputs = (NUCLEI, CELLS, CYTOPLASM, PERINUCLEAR_RINGS)
    outputs = (CELLS,)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the `Cells_Ratio_*` columns. Means are above the background, and at least the noise."""
        cells = data.object_sets[CELLS].table
        assert cells is not None
        table = Measurements(cells.ids)
        nuclei = _Region(data.get_labels(NUCLEI), table.ids)
        cytoplasm = _Region(data.get_labels(CYTOPLASM), table.ids)
        rings = _Region(data.get_labels(PERINUCLEAR_RINGS), table.ids)
        for channel in self.channels:
            image = data.get_image(channel)
            floor = max(estimate_noise_std(image), _MIN_INTENSITY_FRACTION_OF_MAX * float(image.max())) or 1.0
            in_nucleus, in_cytoplasm, in_ring = (
                np.maximum(region.compute_means(image) - data.get_background_level(channel), floor)
                for region in (nuclei, cytoplasm, rings)
            )
            comparison = f"mean {channel} above background in the nucleus over that in"
            for measure, values, unit, description in (
                ("NucleusToCytoplasm", np.log2(in_nucleus / in_cytoplasm), "log2 ratio", f"{comparison} the cytoplasm"),
                (
                    "NucleusToRing",
                    np.log2(in_nucleus / in_ring),
                    "log2 ratio",
                    f"{comparison} a ring of cytoplasm around it",
                ),
                (
                    "NuclearFraction",
                    in_nucleus / (in_nucleus + in_ring),
                    "share",
                    f"the nucleus's share of the mean {channel} above background in it and in a ring around it",
                ),
            ):
                feature = FeatureSpec.from_parts(
                    CELLS, "Ratio", measure, channels=[channel], unit=unit, description=f"{CELLS}: {description}."
                )
                table.add(feature, values)
        return StepResult(columns={CELLS: table})


class _Region:
    """The voxels of the objects `ids` in a label image."""

    def __init__(self, label_image: Array, ids: Array) -> None:
        self._ids = ids
        self._bin_count = int(ids.max(initial=0)) + 1
        self._indices = np.flatnonzero(label_image)
        self._labels = label_image.ravel()[self._indices]
        sizes = np.bincount(self._labels, minlength=self._bin_count)[ids]
        self._sizes = np.where(sizes > 0, sizes, np.nan)

    def compute_means(self, image: Array) -> Array:
        """Return each object's mean of `image`; NaN where the object is absent."""
        sums = np.bincount(self._labels, image.ravel()[self._indices], self._bin_count)[self._ids]
        return np.asarray(sums / self._sizes)
