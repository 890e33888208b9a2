"""Well-level features of the tails of a distribution, in which a responding minority of the objects is visible.

A median ignores a tenth of the objects however much they change, and a mean follows a few segmentation errors. The
95th and 5th percentiles lie inside such a tenth and outside those few. As ratios to the well's median, they do not
depend on its staining gain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from wellscope.core.features import TAIL_SUFFIXES, FeatureSpec
from wellscope.profiles.aggregation import WellColumn, WellGroupBy
from wellscope.profiles.objects import ObjectTable

TAIL_FAMILY = "Tail"
_TAIL_PROBABILITY = 0.05
_MIN_OUTER_OBJECT_COUNT = 3
"""Objects beyond a tail's quantile, so that this many segmentation errors cannot set it even in a sparse well."""
_MAX_TAIL_PROBABILITY = 0.3
"""Limits the quantile in a well that has fewer than about ten objects."""
_DESCRIPTIONS = ("the 95th percentile over the median", "the median over the 5th percentile")


def select_tail_features(features: Sequence[FeatureSpec], compartments: Sequence[str]) -> list[FeatureSpec]:
    """Return the mean and integrated intensities, the intensity ratios and the sizes of `compartments`."""
    measures_by_family = {"Intensity": ("MeanIntensity", "IntegratedIntensity"), "AreaShape": ("Area", "Volume")}
    return [
        feature
        for feature in features
        if feature.object_set in compartments
        and (feature.family == "Ratio" or feature.measure in measures_by_family.get(feature.family, ()))
    ]


def summarize_tails(table: ObjectTable, features: Sequence[FeatureSpec]) -> Iterator[WellColumn]:
    """Yield the length of the upper and the lower tail of each of `features`, in log2 units, for the wells of `table`.

    Only positive values count. In a well with fewer than about 60 objects, a quantile nearer to the median is
    extrapolated as for a log-normal distribution, so that the expected value does not depend on the object count.
    """
    group_by = WellGroupBy(table.well_indices)
    columns = table.iter_columns([feature.name for feature in features])
    for feature, (_, column) in zip(features, columns, strict=True):
        values = group_by.sort_by_well(column)
        log_values = np.log2(np.where(values > 0, values, np.nan))
        counts = group_by.count_true(~np.isnan(log_values))
        max_ranks = np.maximum(counts - 1, 1)
        probabilities = np.clip(_MIN_OUTER_OBJECT_COUNT / max_ranks, _TAIL_PROBABILITY, _MAX_TAIL_PROBABILITY)
        quantile_probabilities = np.stack([probabilities, np.full(len(counts), 0.5), 1 - probabilities])
        lower, median, upper = group_by.compute_quantiles(log_values, quantile_probabilities)
        # Blom's approximation of the expected normal order statistic.
        normal_scores = ndtri((probabilities * max_ranks + 0.625) / (max_ranks + 1.25))
        scales = ndtri(_TAIL_PROBABILITY) / normal_scores
        lengths = (upper - median, median - lower)
        for suffix, description, length in zip(TAIL_SUFFIXES, _DESCRIPTIONS, lengths, strict=True):
            yield WellColumn(_describe_tail(feature, suffix, description), group_by.well_indices, scales * length)


def _describe_tail(feature: FeatureSpec, suffix: str, description: str) -> FeatureSpec:
    return replace(
        feature,
        name=feature.name + suffix,
        family=TAIL_FAMILY,
        measure=feature.measure + suffix,
        unit="log2 ratio",
        description=f"{feature.description} Among the well's objects, {description}.",
    )
