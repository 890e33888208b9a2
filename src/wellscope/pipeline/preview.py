"""A quick look at what settings do to one field."""

from dataclasses import replace

from wellscope.core.arrays import map_serially
from wellscope.errors import FieldError, format_list
from wellscope.pipeline.settings import Settings, load_settings
from wellscope.plates.fields import Field, InMemoryPlane
from wellscope.workflow.execution import run_workflow
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.presets import PRESETS
from wellscope.workflow.presets.base import Preset
from wellscope.workflow.sample import CalibrationSample, crop_center

_MIN_SIDE_PX = 640
_MIN_SIDE_IN_DIAMETERS = 8
_LARGE_OBJECT_SIDE_FACTOR = 3


def render_preview(field: Field, settings: Settings, screen_preset: Preset | None) -> tuple[bytes, str]:
    """Return a JPEG of the center of `field` under `settings`, and a description of what was found.

    `screen_preset` is an earlier calibration of the whole screen, which gives what `settings` leave open.
    """
    if field.problem:
        raise FieldError(f"{field.key}: {field.problem}")
    preset_type = PRESETS[settings.assay]
    estimates = {}
    if screen_preset and preset_type.nucleus_set and not settings.channels.nuclei:
        estimates = screen_preset.get_preview_settings()
    overrides = settings.model_dump(exclude_defaults=True)
    image_settings = load_settings(estimates, overrides, {"features": "shape"}).image_settings
    segmentation = image_settings.segmentation
    label_directories = (
        segmentation.masks,
        segmentation.cell_masks,
        *(item.directory for item in settings.objects.values()),
    )
    if not any(label_directories):
        side = max(_MIN_SIDE_PX, round(_MIN_SIDE_IN_DIAMETERS * (segmentation.diameter or 0)))
        field = _crop_field(field, _LARGE_OBJECT_SIDE_FACTOR * side if preset_type.has_large_objects else side)
    sample = CalibrationSample([field], tuple(channel.name for channel in field.channels), map_serially)
    workflow = preset_type.fit(sample, image_settings).build_workflow()
    (result,) = run_workflow(workflow, [field], PlateCalibration())
    if isinstance(result, FieldError):
        raise result
    counts = [f"{len(table)} {name}" for name, table in result.tables.items() if name != workflow.primary_set]
    if workflow.traits.counts_objects:
        counts.insert(0, f"{len(result.tables[workflow.primary_set])} {workflow.traits.object_type}")
    sentences = [f"{format_list(counts)}.", *workflow.notes] if counts else workflow.notes
    return result.files.get("map.jpg", result.files["preview.jpg"]), " ".join(sentences)


def _crop_field(field: Field, side: int) -> Field:
    channels = []
    for channel in field.channels:
        planes = tuple(
            InMemoryPlane(source.path, crop_center(pixels, side).copy())
            for source, pixels in zip(channel.planes, channel, strict=True)
        )
        height, width = planes[0].read().shape
        channels.append(replace(channel, planes=planes, shape=(height, width)))
    return replace(field, channels=tuple(channels))
