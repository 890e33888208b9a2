"""The feature families and feature sets that the `features` setting can name."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from wellscope.core.registry import Registry
from wellscope.errors import SettingsError, suggest_name

if TYPE_CHECKING:
    from wellscope.measure.context import MeasurementContext

FAMILIES: Registry[Callable[[MeasurementContext], None]] = Registry(
    {
        "shape": "wellscope.measure.shape:measure_shape",
        "intensity": "wellscope.measure.intensity:measure_intensity",
        "texture": "wellscope.measure.texture:measure_texture",
        "granularity": "wellscope.measure.granularity:measure_granularity",
        "radial": "wellscope.measure.radial:measure_radial_distribution",
        "colocalisation": "wellscope.measure.colocalization:measure_colocalization",
        "neighbours": "wellscope.measure.neighbors:measure_neighbors",
        "zernike": "wellscope.measure.zernike:measure_zernike_moments",
        "specks": "wellscope.measure.specks:measure_specks",
    }
)
"""The function of each family, in the order of the columns. The keys are values of the `features` setting."""
FEATURE_SETS = {
    "basic": ("shape", "intensity"),
    "standard": ("shape", "intensity", "texture", "granularity", "radial", "colocalisation", "neighbours"),
    "full": tuple(FAMILIES),
}
_REDUCED_SETS = ("basic", "standard")
"""The sets that omit the slow and rarely useful features of their families."""


def resolve_families(features: str | Sequence[str]) -> dict[str, bool]:
    """Map each family that `features` selects, in column order, to whether all of its features are measured.

    `features` names sets or families. A family that is named, or selected by `full`, is measured in full.
    Raises `SettingsError` for an unknown name.

    >>> resolve_families(["texture", "basic"])
    {'shape': False, 'intensity': False, 'texture': True}
    """
    names = [features] if isinstance(features, str) else features
    is_full: dict[str, bool] = {}
    for name in names:
        if name not in FEATURE_SETS and name not in FAMILIES:
            suggestion = suggest_name(name, [*FEATURE_SETS, *FAMILIES])
            raise SettingsError(f"features: there is no set or family '{name}'. {suggestion}")
        for family in FEATURE_SETS.get(name, (name,)):
            is_full[family] = is_full.get(family, False) or name not in _REDUCED_SETS
    return {family: is_full[family] for family in FAMILIES if family in is_full}
