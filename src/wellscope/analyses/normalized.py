"""Well profiles on a common scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.measures import Measure
from wellscope.analyses.position import PositionEffect
from wellscope.core.arrays import Array
from wellscope.core.features import FeatureRole
from wellscope.profiles.selection import find_redundant_features

COUNT_ROLES = frozenset({FeatureRole.COUNT, FeatureRole.TOTAL})
"""The roles of the features that measure how much is alive."""
_DENSITY_DEPENDENT_ROLES = COUNT_ROLES | {FeatureRole.NEIGHBORHOOD, FeatureRole.CLASS_MEAN}
"""Such features follow the object count or rest on few objects. With them, toxicity alone would be a phenotype."""
MIN_REDUNDANCY_ROW_COUNT = 12
"""With fewer rows, correlations are too noisy to call a feature redundant."""


@dataclass(frozen=True, eq=False)
class NormalizedProfiles:
    """The usable features of a dataset as z-scores. A "column" is an index into `z_scores`."""

    dataset: WellDataset
    feature_indices: Array
    """For each column, its index in `dataset.features`."""
    z_scores: Array
    """Shape (wells, columns), in standard deviations of the reference wells. Missing values are 0."""
    method: str
    """The value of `profiles.normalise` that applies to the saved profiles."""
    position: PositionEffect
    scales: Array
    """Shape (conditions, columns): one standard deviation, in each feature's own unit."""

    @cached_property
    def feature_names(self) -> list[str]:
        """The name of each column."""
        return [self.dataset.feature_names[index] for index in self.feature_indices]

    @property
    def feature_count(self) -> int:
        """The number of columns."""
        return len(self.feature_indices)

    @cached_property
    def phenotypic_columns(self) -> Array:
        """The columns that describe the objects rather than their number; all columns if none does."""
        roles = [self.dataset.features[index].role for index in self.feature_indices]
        columns = np.flatnonzero([role not in _DENSITY_DEPENDENT_ROLES for role in roles])
        return columns if len(columns) else np.arange(self.feature_count)

    @property
    def has_morphology(self) -> bool:
        """Whether any column is more than a count."""
        return any(self.dataset.features[index].role not in COUNT_ROLES for index in self.feature_indices)

    @cached_property
    def morphology(self) -> Measure:
        """The phenotypic columns, with each well's variance inflation due to a low object count."""
        dataset = self.dataset
        counts = np.zeros(len(dataset.wells))
        if dataset.traits.counts_objects:
            counts = np.nan_to_num(dataset.wells["count"].to_numpy().astype(float))
        is_reference = dataset.is_reference & dataset.has_profile
        reference_count = np.median(counts[is_reference]) if is_reference.any() else 0
        variances = np.maximum(1, reference_count / np.maximum(counts, 1))
        z_scores = self.z_scores.take(self.phenotypic_columns, axis=1)
        return Measure(dataset, z_scores, dataset.has_profile, self.position, variances)

    @cached_property
    def undefined_fractions(self) -> Array:
        """The fraction of the phenotypic columns that each well with a profile lacks; NaN for other wells."""
        is_missing = ~np.isfinite(self.dataset.values)[:, self.feature_indices[self.phenotypic_columns]]
        return np.where(self.dataset.has_profile, is_missing.sum(axis=1) / max(is_missing.shape[1], 1), np.nan)

    @cached_property
    def redundant_with(self) -> Array:
        """For each column, an earlier column with which it correlates above `profiles.redundancy`, or -1."""
        max_correlation = self.dataset.settings.profiles.redundancy
        return find_redundant_features(self.z_scores[self.dataset.has_profile], max_correlation)

    @cached_property
    def selected_columns(self) -> Array:
        """The columns that are not redundant; all columns if there are too few wells to tell."""
        if self.dataset.has_profile.sum() < MIN_REDUNDANCY_ROW_COUNT or not self.feature_count:
            return np.arange(self.feature_count)
        return np.flatnonzero(self.redundant_with < 0)
