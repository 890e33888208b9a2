"""The measured wells of a screen, with the masks that select wells for each purpose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from wellscope.analyses.design_index import DesignIndex
from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code
from wellscope.core.features import FeatureSpec
from wellscope.core.traits import AssayTraits
from wellscope.plates.design import EMPTY, NEGATIVE, POSITIVE, SAMPLE
from wellscope.profiles.normalization import compute_block_medians
from wellscope.profiles.objects import ObjectTable

_TYPICAL_COUNT_PERCENTILE = 75
"""The percentile of the wells' object counts that represents a healthy well."""
_MIN_OBJECT_COUNT_DIVISOR = 10
"""By default, a profile requires a healthy well's object count over this, within `_MIN_OBJECT_COUNT_RANGE`."""
_MIN_OBJECT_COUNT_RANGE = (1, 20)


def compute_group_means(values: Array, groups: Sequence[Array]) -> Array:
    """Return the mean of the rows of `values` for each array of row indices in `groups`, ignoring NaN.

    >>> compute_group_means(np.array([1.0, 3.0, np.nan]), [np.array([0, 1, 2]), np.array([2])]).tolist()
    [2.0, nan]
    """
    if values.ndim > 1 or not len(groups):
        return np.array([compute_nanmean(values[indices]) for indices in groups])
    members = values[np.concatenate(groups)].astype(float)
    codes = np.repeat(np.arange(len(groups)), [len(indices) for indices in groups])[~np.isnan(members)]
    counts = np.bincount(codes, minlength=len(groups))
    return np.asarray(np.bincount(codes, members[~np.isnan(members)], len(groups)) / np.where(counts, counts, np.nan))


@dataclass(frozen=True, eq=False)
class WellDataset(DesignIndex):
    """A design with its measurements.

    `wells` also has the columns `fields`, `found` (objects, if known) and `count` (objects that no filter dropped).
    """

    features: list[FeatureSpec]
    values: Array
    """Shape (wells, features), each feature in its own unit."""
    seed: int = 0
    traits: AssayTraits = field(default_factory=AssayTraits)
    object_tables: Sequence[ObjectTable] = ()
    object_features: Sequence[FeatureSpec] = ()
    excluded_indices: Array = field(default_factory=lambda: np.empty(0, int))
    """The rows that no analysis uses."""
    outlying_indices: Array = field(default_factory=lambda: np.empty(0, int))
    """The negative controls that are no reference, but count as controls in every other way."""
    count_factors: Array | float = 1.0
    """The factor by which each well's position changes its object count."""

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the columns of `values`."""
        return [feature.name for feature in self.features]

    @cached_property
    def density(self) -> Array:
        """Objects per field; NaN where they are not counted."""
        if not self.traits.counts_objects:
            return np.full(len(self.wells), np.nan)
        return (self.wells["found"] / self.wells["fields"]).cast(pl.Float64).to_numpy()

    @cached_property
    def is_included(self) -> Array:
        """Whether each well is measured, and neither empty nor excluded."""
        is_included: Array = ~self.has_role(EMPTY) & (self.wells["fields"] > 0).to_numpy()
        is_included[self.excluded_indices] = False
        return is_included

    @cached_property
    def has_profile(self) -> Array:
        """Whether each well is included and has enough objects. An unknown count is enough."""
        counts = self.wells["count"].cast(pl.Float64).to_numpy()
        min_count = self.settings.profiles.fewest_objects
        if min_count is None:
            min_count = _estimate_min_object_count(counts[self.is_included & (counts > 0)])
        return np.asarray(self.is_included & ~(counts < min_count) & np.isfinite(self.values).any(axis=1))

    @cached_property
    def is_negative(self) -> Array:
        """Whether each well is an included negative control."""
        return np.asarray(self.has_role(NEGATIVE) & self.is_included)

    @cached_property
    def is_positive(self) -> Array:
        """Whether each well is an included positive control."""
        return np.asarray(self.has_role(POSITIVE) & self.is_included)

    @cached_property
    def is_reference(self) -> Array:
        """Whether each well sets its block's center: a library's samples, else the negative controls, else all."""
        if self.is_library:
            return np.asarray(self.has_role(SAMPLE) & self.is_included)
        is_reference = (self.is_negative if self.is_negative.any() else self.is_included).copy()
        is_reference[self.outlying_indices] = False
        return is_reference

    @cached_property
    def has_reference(self) -> Array:
        """Whether each well is included and its block has a reference well."""
        reference_counts = np.bincount(self.blocks, self.is_reference)
        return np.asarray(self.is_included & (reference_counts[self.blocks] > 0))

    @cached_property
    def viability(self) -> Array:
        """`density`, free of position, over the block's negative controls' mean; without any, a library's samples'."""
        is_baseline = self.is_negative if self.is_negative.any() else self.is_reference & self.is_library
        is_baseline = is_baseline & np.isfinite(self.density)
        density = self.density / self.count_factors
        totals = np.bincount(self.blocks, np.where(is_baseline, density, 0))[self.blocks]
        well_counts = np.bincount(self.blocks, is_baseline)[self.blocks]
        return np.asarray(density * well_counts / np.where(totals > 0, totals, np.nan))

    def group_treatments(self, is_selected: Array) -> list[Array]:
        """Return the row indices of each treatment's wells where `is_selected` is true. No array is empty."""
        return group_indices_by_code(np.where(is_selected, self.treatment_ids, -1))

    def find_profiled_controls(self) -> tuple[Array, Array]:
        """Return the row indices of the negative and positive controls with a profile, and whether each is positive."""
        indices = np.flatnonzero((self.is_positive | self.is_negative) & self.has_profile)
        return indices, self.is_positive[indices]

    def compute_fold_changes(self, values: Array) -> Array:
        """Return `values`, one for each well, over the median of the block's negative controls; NaN unless positive."""
        centers = compute_block_medians(values[:, None], self.blocks, self.is_negative)[:, 0]
        return np.asarray(values / np.where(centers > 0, centers, np.nan))

    def get_well_names(self, indices: Array) -> list[str]:
        """Return the distinct `"plate well"` names of the rows `indices`."""
        keys = self.wells.select("plate", "well")[indices].rows()
        return list(dict.fromkeys(f"{plate} {well}" for plate, well in keys))

    def describe_groups(self, groups: Sequence[Array], columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Return `columns` (by default `treatment_columns`) of the first well of each array of row indices."""
        first_indices = np.array([indices[0] for indices in groups], np.int64)
        return self.wells.select(columns or self.treatment_columns)[first_indices]

    def describe_wells(self) -> pl.DataFrame:
        """Return the plate, well, treatment columns and role of every row."""
        return self.wells.select("plate", "well", *self.treatment_columns, "role")


def _estimate_min_object_count(positive_counts: Array) -> int:
    if not len(positive_counts):
        return _MIN_OBJECT_COUNT_RANGE[0]
    typical_count = np.percentile(positive_counts, _TYPICAL_COUNT_PERCENTILE)
    return int(np.clip(typical_count / _MIN_OBJECT_COUNT_DIVISOR, *_MIN_OBJECT_COUNT_RANGE))
