"""Aggregation of object-level features to well-level statistics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureSpec
from wellscope.profiles.objects import ObjectTable

_MAD_TO_STD = 1.4826
"""The ratio of the standard deviation to the median absolute deviation in a normal distribution."""
_SKEWED_FAMILIES = ("AreaShape", "Intensity", "Ratio", "Texture", "Granularity", "RadialDistribution", "Correlation")
"""Feature families in which a few poorly segmented objects would bias the mean."""
_STATISTIC_DESCRIPTIONS = {
    "mean": "The well's mean.",
    "median": "The well's median.",
    "sd": "The standard deviation within the well.",
    "mad": "The scaled median absolute deviation within the well.",
    "ks": "The well's signed KS distance from the negative controls of its plate.",
}
STATISTIC_SUFFIXES = {statistic: f"_{statistic.upper()}" for statistic in _STATISTIC_DESCRIPTIONS}
"""What each statistic after the first appends to a feature's name."""


class WellGroupBy:
    """Groups objects by `wells`, the well index of each object. An object with a negative index is in no group.

    `well_indices` lists the distinct well indices in ascending order. Each statistic takes values that
    `arranged` has sorted, ignores NaN, and returns one value for each of those wells: NaN if it has too few values.

    >>> group_by = WellGroupBy(np.array([5, 2, -1, 5]))
    >>> values = group_by.sort_by_well(np.array([1.0, 7.0, 99.0, 3.0]))
    >>> group_by.well_indices.tolist(), group_by.compute_mean(values).tolist()
    ([2, 5], [7.0, 2.0])
    """

    def __init__(self, wells: Array) -> None:
        order = np.argsort(wells, kind="stable")
        order = order[np.searchsorted(wells[order], 0) :]
        self.well_indices, self._offsets, self._sizes = np.unique(wells[order], return_index=True, return_counts=True)
        is_sorted = np.array_equal(order, np.arange(len(wells)))
        self._order = None if is_sorted else order

    def sort_by_well(self, values: Array) -> Array:
        """Return `values` (one for each object) sorted by well, without the objects that are in no group."""
        return values if self._order is None else values[self._order]

    def count_true(self, mask: Array) -> Array:
        """Return the number of true entries of `mask` in each well."""
        return np.asarray(np.add.reduceat(mask, self._offsets, dtype=np.int64))

    def compute_mean(self, values: Array) -> Array:
        """Return the mean of each well's finite `values`."""
        sums = np.add.reduceat(values, self._offsets, dtype=np.float64)
        if np.isfinite(sums).all():
            return np.asarray(sums / self._sizes)
        is_finite = np.isfinite(values)
        counts = self.count_true(is_finite)
        sums = np.add.reduceat(np.where(is_finite, values, 0), self._offsets, dtype=np.float64)
        return np.asarray(sums / np.where(counts, counts, np.nan))

    def compute_std(self, values: Array) -> Array:
        """Return the sample standard deviation (ddof=1) of each well's finite `values`."""
        counts = self.count_true(np.isfinite(values))
        residuals = values - np.repeat(self.compute_mean(values), self._sizes)
        degrees_of_freedom = np.where(counts > 1, counts - 1, np.nan)
        return np.asarray(np.sqrt(self.compute_mean(residuals**2) * counts / degrees_of_freedom))

    def compute_median(self, values: Array) -> Array:
        """Return the median of each well's `values`."""
        return self.compute_quantiles(values, np.array([[0.5]])).ravel()

    def compute_quantiles(self, values: Array, probabilities: Array) -> Array:
        """Return linearly interpolated quantiles, shape (quantiles, wells), to which `probabilities` broadcasts."""
        counts = self.count_true(~np.isnan(values))
        sorted_values = values.copy()
        for well_values in self._split_by_well(sorted_values):
            well_values.sort()  # In place, with NaN last.
        ranks = probabilities * np.maximum(counts - 1, 0)
        lower_values = sorted_values[self._offsets + np.floor(ranks).astype(int)].astype(float)
        upper_values = sorted_values[self._offsets + np.ceil(ranks).astype(int)]
        upper_weights = ranks % 1
        return np.asarray((1 - upper_weights) * lower_values + upper_weights * upper_values)

    def compute_mad(self, values: Array) -> Array:
        """Return the median absolute deviation of each well's `values`, scaled to a normal standard deviation."""
        residuals = values - np.repeat(self.compute_median(values), self._sizes)
        return _MAD_TO_STD * self.compute_median(np.abs(residuals))

    def compute_ks_distances(self, values: Array, blocks: Array, is_control: Array) -> Array:
        """Return each well's signed Kolmogorov-Smirnov distance from the pooled other controls of its block.

        `blocks` (a block id) and `is_control` have one entry for each well of the design.
        """
        samples = [np.sort(well_values[np.isfinite(well_values)]) for well_values in self._split_by_well(values)]
        group_blocks = blocks[self.well_indices]
        is_control_group = is_control[self.well_indices]
        distances = np.full(len(self.well_indices), np.nan)
        for block in np.unique(group_blocks):
            group_indices = np.flatnonzero(group_blocks == block)
            control_samples = [samples[index] for index in group_indices if is_control_group[index]]
            reference = np.sort(np.concatenate([[], *control_samples]))
            for index in group_indices:
                distances[index] = compute_ks_distance(
                    samples[index], reference, is_subset=bool(is_control_group[index])
                )
        return distances

    def _split_by_well(self, values: Array) -> list[Array]:
        return [values[start:stop] for start, stop in pairwise([*self._offsets.tolist(), len(values)])]


def compute_ks_distance(sample: Array, reference: Array, *, is_subset: bool = False) -> float:
    """Return the Kolmogorov-Smirnov distance of two sorted samples, positive where `sample` is the higher.

    If `is_subset` is true, `sample` is a subset of `reference` and is compared with the remainder. The distance is NaN
    if either side is empty.

    >>> compute_ks_distance(np.array([3, 4]), np.array([1, 2, 3, 4]), is_subset=True)
    1.0
    """
    reference_count = len(reference) - len(sample) if is_subset else len(reference)
    if not len(sample) or reference_count <= 0:
        return np.nan
    cdf_differences = {}
    for side in ("left", "right"):
        sample_ranks = np.searchsorted(sample, sample, side)
        reference_ranks = np.searchsorted(reference, sample, side)
        if is_subset:
            reference_ranks -= sample_ranks
        cdf_differences[side] = reference_ranks / reference_count - sample_ranks / len(sample)
    return float(max(cdf_differences["left"].max(), cdf_differences["right"].min(), key=abs))


@dataclass(frozen=True)
class WellColumn:
    """The values of one well-level feature in the wells of one table of objects."""

    feature: FeatureSpec
    well_indices: Array
    values: Array


def aggregate_features(
    table: ObjectTable, features: Sequence[FeatureSpec], statistics: Sequence[str], blocks: Array, is_control: Array
) -> Iterator[WellColumn]:
    """Yield each of `statistics` (mean, median, sd, mad or ks) of each of `features`, for the wells of `table`.

    The first statistic keeps the feature's specification, and the others get a suffix. If `statistics` is empty,
    skewed families use the median and all others the mean. `blocks` and `is_control` are as for `WellGroupBy.ks`.
    """
    group_by = WellGroupBy(table.well_indices)
    reducers: dict[str, Callable[[Array], Array]] = {
        "mean": group_by.compute_mean,
        "median": group_by.compute_median,
        "sd": group_by.compute_std,
        "mad": group_by.compute_mad,
        "ks": partial(group_by.compute_ks_distances, blocks=blocks, is_control=is_control),
    }
    columns = table.iter_columns([feature.name for feature in features])
    for feature, (_, column) in zip(features, columns, strict=True):
        values = group_by.sort_by_well(column)
        default_statistic = "median" if feature.family in _SKEWED_FAMILIES else "mean"
        primary_statistic, *additional_statistics = statistics or [default_statistic]
        yield WellColumn(feature, group_by.well_indices, reducers[primary_statistic](values))
        for statistic in additional_statistics:
            yield WellColumn(
                _describe_statistic(feature, statistic), group_by.well_indices, reducers[statistic](values)
            )


def _describe_statistic(feature: FeatureSpec, statistic: str) -> FeatureSpec:
    suffix = STATISTIC_SUFFIXES[statistic]
    return replace(
        feature,
        name=feature.name + suffix,
        measure=feature.measure + suffix,
        unit="" if statistic == "ks" else feature.unit,
        description=f"{feature.description} {_STATISTIC_DESCRIPTIONS[statistic]}",
    )
