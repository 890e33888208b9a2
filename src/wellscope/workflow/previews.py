"""A field's preview images, object thumbnails and image quality measures."""

import hashlib
from collections.abc import Mapping

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import Measurements
from wellscope.imaging import quality, rendering
from wellscope.plates.fields import FieldKey
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.graph import Workflow
from wellscope.workflow.sample import IntensityRange

CROP_COLUMN = "Metadata_Crop"
"""An object's position in its field's strip of thumbnails, or -1."""
_CROPS_PER_FIELD = 6
_GLARE_IN_INTENSITY_RANGES = 1.6
_GLARE_FRACTION_OF_SATURATION = 0.9


def select_cropped_rows(row_count: int, key: FieldKey, seed: int) -> Array:
    """Return the sorted rows that get a thumbnail. They depend on `key` and `seed`, not on the order of work.

    >>> select_cropped_rows(3, FieldKey("plate", "B02"), 0).tolist()
    [0, 1, 2]
    """
    rng = np.random.default_rng([seed, *hashlib.sha256(str(key[1:]).encode()).digest()[:8]])
    return np.sort(rng.permutation(row_count)[:_CROPS_PER_FIELD])


def measure_image_quality(
    planes: Mapping[str, Array], intensity_ranges: Mapping[str, IntensityRange], data: FieldData
) -> dict[str, float]:
    """Return the `Image_Quality_*` values of `planes`, by channel. Curation judges them against the plate."""
    values = {}
    for channel, plane in planes.items():
        low, high = intensity_ranges[channel]
        saturation_level = data.plate.saturation_levels.get(channel) or np.inf
        glare_level = min(
            low + _GLARE_IN_INTENSITY_RANGES * (high - low), _GLARE_FRACTION_OF_SATURATION * saturation_level
        )
        values[f"Image_Quality_EdgeWidth_{channel}"] = quality.measure_edge_width(plane)
        values[f"Image_Quality_Contrast_{channel}"] = quality.measure_contrast(plane)
        values[f"Image_Quality_Saturated_{channel}"] = data.saturated_fractions.get(channel, 0.0)
        values[f"Image_Quality_BrightPatch_{channel}"] = quality.measure_largest_patch(plane[::2, ::2] >= glare_level)
    return values


def render_previews(
    workflow: Workflow,
    planes: Mapping[str, Array],
    label_images: Mapping[str, Array],
    primary_table: Measurements,
    cropped_rows: Array,
    category_map: Array | None,
) -> dict[str, bytes]:
    """Return `preview.jpg`, `crops.jpg` with `cropped_rows` of `primary_table`, and `map.jpg` of `category_map`."""
    traits = workflow.traits
    colors = rendering.assign_channel_colors(traits.channels, traits.nuclear_channel)
    outlines = {
        record: rendering.Outline(label_images[record.name].max(axis=0), record.outline_color)
        for record in workflow.object_sets
        if record.outline_color
    }
    preview_shape = rendering.compute_preview_shape(next(iter(planes.values())).shape)
    preview = rendering.compose_rgb_image(planes, workflow.intensity_ranges, colors, preview_shape)
    files = {}
    if category_map is not None:
        files["map.jpg"] = rendering.encode_jpeg(rendering.overlay_categories(preview, category_map))
    files["preview.jpg"] = rendering.encode_jpeg(rendering.draw_outlines(preview, list(outlines.values())))
    if not traits.counts_objects or not len(cropped_rows):
        return files

    side = workflow.crop_side
    crops = []
    for row in cropped_rows:
        center = [primary_table.metadata[f"Metadata_{traits.compartments[0]}_Center{axis}"][row] for axis in "YX"]
        cropped_planes = {channel: rendering.crop_square(plane, center, side) for channel, plane in planes.items()}
        crop = rendering.compose_rgb_image(
            cropped_planes, workflow.intensity_ranges, colors, (rendering.CROP_SIDE, rendering.CROP_SIDE)
        )
        cropped_outlines = []
        for record, outline in outlines.items():
            labels = rendering.crop_square(outline.labels, center, side)
            if record.name in traits.compartments:
                cropped_outlines.append(rendering.Outline(labels == primary_table.ids[row], outline.color))
            elif not record.is_builtin:
                cropped_outlines.append(rendering.Outline(labels, outline.color))
        crops.append(rendering.draw_outlines(crop, cropped_outlines))
    files["crops.jpg"] = rendering.encode_jpeg(np.hstack(crops))
    return files
