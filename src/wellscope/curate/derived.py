"""Specifications of the well-level features that curation derives from the classes of objects."""

from dataclasses import replace

from wellscope.core.features import TAIL_SUFFIXES, FeatureRole, FeatureSpec
from wellscope.profiles.aggregation import STATISTIC_SUFFIXES

_CLASS_SHARE_MEASURE = "Share"
_CLASS_MEAN_INFIX = "_In"
_INTENSITY_PREFIX = "_Int"
"""Starts `_Intensity` and `_IntegratedIntensity`, which contain `_CLASS_MEAN_INFIX` but are measured."""


def describe_class_share(class_name: str) -> FeatureSpec:
    """Return the specification of the fraction of a well's objects that belong to the class `class_name`.

    >>> describe_class_share("G1").name
    'Class_G1_Share'
    """
    return FeatureSpec.from_parts(
        "",
        "Class",
        f"{class_name}_{_CLASS_SHARE_MEASURE}",
        unit="share",
        description=f"Share of the objects that are in class {class_name}.",
        role=FeatureRole.CLASS_SHARE,
    )


def describe_class_mean(feature: FeatureSpec, class_name: str) -> FeatureSpec:
    """Return the specification of the mean of `feature` over a well's objects of the class `class_name`.

    >>> describe_class_mean(FeatureSpec("Nuclei_AreaShape_Area", "AreaShape", "px²", "Area."), "G1").name
    'Nuclei_AreaShape_Area_InG1'
    """
    suffix = f"{_CLASS_MEAN_INFIX}{class_name}"
    return replace(
        feature,
        name=feature.name + suffix,
        family="ByClass",
        description=f"{feature.description} Over the objects of class {class_name}.",
        measure=feature.measure + suffix,
        role=FeatureRole.CLASS_MEAN,
    )


def may_name_derived_feature(query: str) -> bool:
    """Return whether a user's `query` may name a class share, a class mean or an additional well statistic.

    These features exist only after curation, so such a query cannot be validated against one field's measurements.

    >>> [may_name_derived_feature(query) for query in ("Class_G1_Share", "Area_InG1", "Area_SD", "Cells_Intensity")]
    [True, True, True, False]
    """
    if query.endswith((*STATISTIC_SUFFIXES.values(), *TAIL_SUFFIXES, f"_{_CLASS_SHARE_MEASURE}")):
        return True
    return _CLASS_MEAN_INFIX in query.replace(_INTENSITY_PREFIX, "")
