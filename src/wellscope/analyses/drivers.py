"""The features that changed most in a treatment, on a scale that a near-constant feature cannot dominate."""

import math
from collections.abc import Sequence

import numpy as np

from wellscope.analyses.embedding_input import is_orientation
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.core.arrays import Array, compute_scaled_mad
from wellscope.core.features import FeatureSpec

_DRIVER_COUNT = 3
_MIN_INTEGER_CHANGE_SD = 10
"""A change of this many standard deviations or more is formatted without decimals."""
_MIN_SCALE_FRACTION = 0.25
"""The floor of a feature's scale, as a fraction of its standard deviation over all wells."""
_PRIOR_DEGREES_OF_FREEDOM = 2
"""The MAD of all wells is also a floor, times this over the reference wells' degrees of freedom (at most 1)."""
_AGREEING_FRACTION = 2 / 3
"""Features are ranked by the change that this fraction of the replicates reaches."""


def describe_drivers(normalized: NormalizedProfiles, well_groups: Sequence[Array]) -> list[str | None]:
    """Return text such as `"NAME +4.2 SD; ..."` for each array of well indices; `None` if no feature qualifies.

    A change is the median over the wells, in units of the largest of three standard deviations: that of the reference
    wells, that between replicates, and a fraction of that of all wells. A feature qualifies if its mean change exceeds
    its standard deviation over the group's wells.
    """
    dataset = normalized.dataset
    if not normalized.feature_count or not dataset.has_profile.any():
        return [None] * len(well_groups)
    values = normalized.morphology.z_scores
    features = [dataset.features[index] for index in normalized.feature_indices[normalized.phenotypic_columns]]
    scales_by_condition: dict[int, Array] = {}
    descriptions: list[str | None] = []
    for group in well_groups:
        indices = group[dataset.has_profile[group]]
        if not len(indices):
            descriptions.append(None)
            continue
        condition_id = int(dataset.condition_ids[indices[0]])
        if condition_id not in scales_by_condition:
            scales_by_condition[condition_id] = _compute_moderated_scales(normalized, condition_id)
        descriptions.append(_describe_changes(features, values[indices] / scales_by_condition[condition_id]))
    return descriptions


def _compute_moderated_scales(normalized: NormalizedProfiles, condition_id: int) -> Array:
    """Return the scale of each phenotypic column in one condition, in standard deviations of the reference wells."""
    dataset = normalized.dataset
    values = normalized.morphology.z_scores
    is_selected = dataset.has_profile & (dataset.condition_ids == condition_id)
    squared_residuals = np.zeros(values.shape[1])
    degrees_of_freedom = 0
    for indices in dataset.group_treatments(is_selected):
        if len(indices) > 1:
            squared_residuals += len(indices) * values[indices].var(axis=0, dtype=float)
            degrees_of_freedom += len(indices) - 1
    replicate_scales = np.sqrt(squared_residuals / max(degrees_of_freedom, 1))
    reference_blocks = dataset.blocks[is_selected & dataset.is_reference]
    reference_degrees_of_freedom = len(reference_blocks) - len(set(reference_blocks))
    # Without replicates, only the MAD shows how much a feature scatters among the samples.
    mad_fraction = 1.0
    if degrees_of_freedom and reference_degrees_of_freedom > _PRIOR_DEGREES_OF_FREEDOM:
        mad_fraction = _PRIOR_DEGREES_OF_FREEDOM / reference_degrees_of_freedom
    selected = values[is_selected]
    floors = [replicate_scales, _MIN_SCALE_FRACTION * selected.std(axis=0), mad_fraction * compute_scaled_mad(selected)]
    return np.asarray(np.max(floors, axis=0, initial=1))


def _describe_changes(features: Sequence[FeatureSpec], changes: Array) -> str | None:
    """Name the top feature of each of the top combinations of object set and family. `changes` is (wells, features)."""
    medians = np.median(changes, axis=0)
    aligned_changes = changes * np.sign(medians)
    agreeing_count = math.ceil(_AGREEING_FRACTION * len(changes))
    agreed_changes = np.sort(aligned_changes, axis=0)[-agreeing_count]
    replicate_stds = changes.std(axis=0, ddof=1) if len(changes) > 1 else 0
    columns = np.flatnonzero(aligned_changes.mean(axis=0) > replicate_stds)
    columns_by_group: dict[tuple[str, ...], int] = {}
    for column in columns[np.argsort(-agreed_changes[columns], kind="stable")]:
        feature = features[column]
        if is_orientation(feature):
            continue
        group_key = (feature.object_set, feature.family) if feature.object_set else (feature.name,)
        columns_by_group.setdefault(group_key, column)
        if len(columns_by_group) == _DRIVER_COUNT:
            break
    driver_columns = sorted(columns_by_group.values(), key=lambda column: -abs(medians[column]))
    return "; ".join(_format_change(features[column].name, medians[column]) for column in driver_columns) or None


def _format_change(feature_name: str, change: float) -> str:
    decimal_count = 1 if abs(change) < _MIN_INTEGER_CHANGE_SD else 0
    return f"{feature_name} {change:+.{decimal_count}f} SD"
