"""The readout: the one number for each well on which Z' and dose-response curves are computed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.measures import compute_well_distances
from wellscope.analyses.normalized import COUNT_ROLES, NormalizedProfiles
from wellscope.analyses.well_model import correct_values
from wellscope.core.arrays import Array
from wellscope.core.features import COUNT_COLUMN, find_feature
from wellscope.errors import SettingsError
from wellscope.profiles.normalization import compute_block_medians

SCORE_READOUT = "control score"
DISTANCE_READOUT = "distance"
COUNT_READOUT = "count"
COUNT_READOUT_NAMES = (COUNT_READOUT, "viability", COUNT_COLUMN.casefold(), "cell count", "cell_count")
"""The case-folded names under which a setting can ask for the object count."""


@dataclass(frozen=True, eq=False)
class Readout:
    """One value for each well, in `unit`; NaN for a well that has none."""

    name: str
    unit: str
    values: Array
    """With the differences between blocks. If the controls chose the readout, theirs are held-out values."""
    corrected_values: Array
    """Without the differences between blocks and positions."""
    measures_viability: bool = False
    weights: Mapping[str, float] = field(default_factory=dict)
    """For a linear score, the weight of each feature's z-score."""
    position_errors: Array | None = None
    """The standard error of each well's position correction, in `unit`. Wells at one position share that error."""

    def __post_init__(self) -> None:
        self.values.flags.writeable = False
        self.corrected_values.flags.writeable = False


def resolve_readout(normalized: NormalizedProfiles, name: str, setting: str) -> Readout:
    """Return the readout called `name`: a feature, the object count or the distance from the negative controls.

    Raises `SettingsError`, with the key `setting` in its message, if these wells do not have it.
    """
    dataset = normalized.dataset
    is_feature = name in dataset.feature_names
    if not is_feature and name.casefold() in COUNT_READOUT_NAMES:
        if np.isnan(dataset.density).all():
            raise SettingsError(f"{setting}={name}: these wells have no count of objects. Name a feature.")
        values = np.where(dataset.is_included, dataset.density, np.nan)
        return build_readout(dataset, COUNT_READOUT, "objects a field", values, measures_viability=True)
    if not is_feature and name.casefold() == DISTANCE_READOUT:
        if (readout := compute_distance_readout(normalized)) is None:
            raise SettingsError(f"{setting}={name} requires at least 4 negative control wells. Name a feature.")
        return readout
    index = dataset.feature_names.index(find_feature(name, dataset.feature_names, setting))
    feature = dataset.features[index]
    is_count = feature.role in COUNT_ROLES
    has_value = dataset.is_included if is_count else dataset.has_profile
    values = np.where(has_value, dataset.values[:, index].astype(float), np.nan)
    return build_readout(dataset, feature.name, feature.unit, values, measures_viability=is_count)


def build_readout(
    dataset: WellDataset, name: str, unit: str, values: Array, *, measures_viability: bool = False
) -> Readout:
    """Return the readout of the uncorrected `values`, one for each well of `dataset`, corrected by the well model."""
    corrected = correct_values(dataset, values, is_multiplicative=measures_viability)
    return Readout(name, unit, values, corrected.values, measures_viability, position_errors=corrected.position_errors)


def compute_distance_readout(normalized: NormalizedProfiles) -> Readout | None:
    """Return each well's Mahalanobis distance from the negative controls, over the median held-out control's.

    Returns `None` if no condition of `normalized` has enough negative controls.
    """
    if not normalized.feature_count:
        return None
    values = compute_well_distances(normalized.morphology)
    return Readout(DISTANCE_READOUT, "× that of a control", values, values) if np.isfinite(values).any() else None


def compute_uncorrected_readout(normalized: NormalizedProfiles, readout: Readout) -> Array:
    """Return `readout` with the effects of position, which a linear score of corrected z-scores lacks."""
    if not readout.weights:
        return readout.values
    dataset = normalized.dataset
    columns = [normalized.feature_names.index(name) for name in readout.weights]
    values = dataset.values[:, normalized.feature_indices[columns]].astype(float)
    is_reference = dataset.is_reference & dataset.has_profile
    centered = np.nan_to_num(values - compute_block_medians(values, dataset.blocks, is_reference))
    scales = normalized.scales[np.ix_(dataset.condition_ids, columns)]
    removed = np.nan_to_num(centered / scales) - normalized.z_scores[:, columns]
    return np.asarray(readout.values + removed @ list(readout.weights.values()))
