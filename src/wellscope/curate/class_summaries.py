"""Well-level summaries of the classes of objects: the fraction in each class, and means within it."""

from collections.abc import Iterator, Sequence

import numpy as np

from wellscope.core.features import FeatureSpec, find_feature
from wellscope.curate.derived import describe_class_mean, describe_class_share
from wellscope.profiles.aggregation import WellColumn, WellGroupBy
from wellscope.profiles.objects import ObjectTable

_MIN_CLASS_SIZE = 3
"""The number of objects that a class needs in a well for its means to be defined."""
_IMPORTED_COMPARTMENTS = ("Cells", "Nuclei", "Organoids", "Colonies")
"""Stands in for `AssayTraits.compartments` where a table was imported."""
_DERIVED_COMPARTMENTS = ("Cytoplasm",)
"""The difference of two other compartments, whose class means it would repeat."""


def select_class_features(
    features: Sequence[FeatureSpec], queries: Sequence[str], compartments: Sequence[str]
) -> list[FeatureSpec]:
    """Return those of `features` that are averaged within each class, in their order.

    `queries` is the setting `curate.class_features`. If it is empty, the result is the areas, volumes and mean
    intensities of `compartments` other than the cytoplasm. Raises `SettingsError` if a query names no feature.
    """
    if queries:
        feature_names = [feature.name for feature in features]
        selected_names = {find_feature(query, feature_names, "curate.class_features") for query in queries}
        return [feature for feature in features if feature.name in selected_names]
    object_sets = set(compartments or _IMPORTED_COMPARTMENTS).difference(_DERIVED_COMPARTMENTS)
    return [feature for feature in features if feature.object_set in object_sets and _is_default_measure(feature)]


def _is_default_measure(feature: FeatureSpec) -> bool:
    if feature.family == "AreaShape":
        return feature.measure in ("Area", "Volume")
    return feature.family == "Intensity" and feature.measure == "MeanIntensity" and len(feature.channels) == 1


def summarize_classes(table: ObjectTable, features: Sequence[FeatureSpec]) -> Iterator[WellColumn]:
    """Yield each class's fraction of the objects in each well of `table`, then its mean of each of `features`.

    A mean is NaN in a well where the class has fewer than 3 objects.
    """
    if not table.classes:
        return
    group_by = WellGroupBy(table.well_indices)
    masks = {name: group_by.sort_by_well(is_member) for name, is_member in table.classes.items()}
    for name, is_member in masks.items():
        yield WellColumn(
            describe_class_share(name), group_by.well_indices, group_by.compute_mean(is_member.astype(np.float32))
        )
    class_sizes = {name: group_by.count_true(is_member) for name, is_member in masks.items()}
    columns = table.iter_columns([feature.name for feature in features])
    for feature, (_, column) in zip(features, columns, strict=True):
        values = group_by.sort_by_well(column)
        for name, is_member in masks.items():
            means = group_by.compute_mean(np.where(is_member, values, np.nan))
            means[class_sizes[name] < _MIN_CLASS_SIZE] = np.nan
            yield WellColumn(describe_class_mean(feature, name), group_by.well_indices, means)
