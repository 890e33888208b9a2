"""From `objects.NAME.*` to a segmenter."""

from wellscope.errors import SettingsError
from wellscope.workflow.object_settings import CALLABLE_METHOD, ObjectSettings
from wellscope.workflow.segmenters.base import BaseSegmenter
from wellscope.workflow.segmenters.external import CallableSegmenter, FileSegmenter
from wellscope.workflow.segmenters.primary import (
    CompactObjectSegmenter,
    FixedThresholdSegmenter,
    SpotSegmenter,
    SubstructureSegmenter,
)
from wellscope.workflow.segmenters.secondary import RingSegmenter
from wellscope.workflow.settings import SpotSettings

_MAX_SPOT_DIAMETER_PX = 200


def create_segmenter(name: str, settings: ObjectSettings, *, parent: str | None, is_3d: bool) -> BaseSegmenter:
    """Return the unfitted segmenter that `settings.method` names for the set `name`, whose parent is `parent`.

    >>> create_segmenter("Halo", ObjectSettings(method="ring", width=4), parent="Nuclei", is_3d=False).describe()
    'as a ring 4 pixels wide'
    """
    method = settings.method_name
    if method == CALLABLE_METHOD:
        return CallableSegmenter(settings.method if callable(settings.method) else None, f"objects.{name}.method")
    if method == "file":
        assert settings.directory is not None
        return FileSegmenter(settings.directory, f"objects.{name}.directory")
    if method == "ring":
        if parent is None:
            raise SettingsError(f"objects.{name} is a ring. Name the set that it surrounds with objects.{name}.parent.")
        return RingSegmenter(settings.width)
    if method == "spots":
        if (settings.diameter or 0) > _MAX_SPOT_DIAMETER_PX:
            raise SettingsError(
                f"objects.{name}.diameter is {settings.diameter:g}; spots are at most {_MAX_SPOT_DIAMETER_PX} pixels"
                " across. Use the method threshold."
            )
        return SpotSegmenter(settings.threshold or SpotSettings().threshold, settings.diameter)
    if method == "threshold" and settings.threshold is not None:
        return FixedThresholdSegmenter(settings.threshold)
    if method == "threshold" and parent is not None:
        return SubstructureSegmenter(settings.diameter)
    assert method in ("network", "threshold")
    return CompactObjectSegmenter(method, is_3d, settings.diameter)
