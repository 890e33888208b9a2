"""Feature specifications for tables that have column names only. No other module parses a feature's name."""

import re
from collections.abc import Sequence

from wellscope.core.features import FeatureRole, FeatureSpec
from wellscope.readers.tables.column_names import is_count_column

IMPORTED_FAMILY = "Imported"
_ROLES_BY_FAMILY = {
    "Count": FeatureRole.COUNT,
    "Total": FeatureRole.TOTAL,
    "Neighbors": FeatureRole.NEIGHBORHOOD,
    "Class": FeatureRole.CLASS_SHARE,
    "ByClass": FeatureRole.CLASS_MEAN,
}


def parse_feature_name(name: str, family: str, unit: str, description: str, channels: Sequence[str]) -> FeatureSpec:
    """Return the specification of a feature named `ObjectSet_Family_Measure_Channels_Scale`.

    `channels` lists the channel names that `name` may contain; they may contain underscores themselves.

    >>> feature = parse_feature_name("Cells_Texture_Contrast_w_1_3", "Texture", "", "", ["w_1", "w_2"])
    >>> feature.object_set, feature.measure, feature.channels
    ('Cells', 'Contrast_3', ('w_1',))
    """
    role = _ROLES_BY_FAMILY.get(family, FeatureRole.MORPHOLOGY)
    parts = name.split("_", 2)
    if len(parts) < 3:
        return FeatureSpec(name, family, unit, description, role=role)
    if role is FeatureRole.CLASS_SHARE:
        return FeatureSpec(name, family, unit, description, measure=name.partition("_")[2], role=role)
    object_set, _, measure = parts
    matches: list[str] = []
    if channels and family not in ("AreaShape", "Neighbors", "Zernike", "Gradient"):
        alternatives = "|".join(map(re.escape, sorted(channels, key=len, reverse=True)))
        pattern = re.compile(rf"_({alternatives})(?=_|$)")
        channel_count = 2 if family == "Correlation" else 1
        matches = pattern.findall(measure)[:channel_count]
        measure = pattern.sub("", measure, channel_count)
    return FeatureSpec(name, family, unit, description, object_set, measure, tuple(matches), role)


def describe_imported_feature(name: str) -> FeatureSpec:
    """Return the specification of another program's column: CellProfiler's parts, and a unit in square brackets.

    >>> feature = describe_imported_feature("Nuclei_Intensity_MeanIntensity_DNA")
    >>> feature.object_set, feature.family, feature.measure, feature.channels
    ('Nuclei', 'Intensity', 'MeanIntensity', ('DNA',))
    >>> describe_imported_feature("Nucleus Area [µm²]").unit
    'µm²'
    """
    parts = name.split("_")
    if is_count_column(name):
        family = "Count"
    elif len(parts) > 2:
        family = parts[1]
    else:
        family = IMPORTED_FAMILY
    # The channel names are unknown, but in this family the fourth part is always one.
    channels = parts[3:] if family == "Intensity" and len(parts) == 4 else []
    unit = re.search(r"\[([^\]]+)\]", name)
    description = "As the program that exported it defines it."
    return parse_feature_name(name, family, unit[1] if unit else "", description, channels)
