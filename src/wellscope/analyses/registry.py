"""The values of the `analyses` setting."""

from typing import TYPE_CHECKING

from wellscope.core.registry import Registry

if TYPE_CHECKING:
    from wellscope.analyses.base import Analysis

ANALYSES: Registry[Analysis] = Registry(
    {
        "quality": "wellscope.analyses.quality:QUALITY",
        "hits": "wellscope.analyses.hits:HITS",
        "classes": "wellscope.analyses.classes:CLASSES",
        "curves": "wellscope.analyses.curves:CURVES",
        "mechanisms": "wellscope.analyses.mechanisms:MECHANISMS",
        "effects": "wellscope.analyses.effects:EFFECTS",
        "times": "wellscope.analyses.times:TIMES",
        "selection": "wellscope.analyses.selection:SELECTION",
        "autophagy": "wellscope.analyses.autophagy:AUTOPHAGY",
        "audit": "wellscope.analyses.audit:AUDIT",
        "maps": "wellscope.analyses.maps:MAPS",
        "clusters": "wellscope.analyses.clusters:CLUSTERS",
        "subtypes": "wellscope.analyses.subtypes:SUBTYPES",
        "genes": "wellscope.analyses.genes:GENES",
    }
)
"""In execution order. An analysis comes after its dependencies."""
