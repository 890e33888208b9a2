"""Rendering of a field at full resolution, from the original images."""

from typing import Annotated, Any

import cv2
import numpy as np
import pydantic

from wellscope.core.arrays import Array
from wellscope.imaging import rendering
from wellscope.imaging.filters import sample_pixels, to_stack
from wellscope.imaging.focus import project_maximum
from wellscope.plates.fields import Field

_DISPLAY_PERCENTILES = (1, 99.8)
_MIN_INTENSITY_RANGE = 1e-6
"""In camera counts. It prevents a division by zero."""


class ChannelDisplay(pydantic.BaseModel):
    """A channel's color as `#rrggbb`, and the intensities (camera counts) that map to black and to that color."""

    color: Annotated[str, pydantic.Field(alias="colour", pattern="^#[0-9a-fA-F]{6}$")]
    low: float
    high: float

    @property
    def rgb(self) -> tuple[int, int, int]:
        """The components of `color`, from 0 to 255."""
        red, green, blue = bytes.fromhex(self.color.removeprefix("#"))
        return red, green, blue

    @property
    def intensity_range(self) -> tuple[float, float]:
        """`low` and `high`, made strictly increasing."""
        return self.low, max(self.high, self.low + _MIN_INTENSITY_RANGE)


class RenderRequest(pydantic.BaseModel):
    """A field, the channels to display, and the overlays."""

    field_index: Annotated[int, pydantic.Field(alias="field")]
    channels: dict[str, ChannelDisplay]
    z: int | None = None
    """The plane's index, which is clipped to the stack. Default: the maximum projection."""
    outlines: bool = True
    categories: bool = False


def build_initial_display(field: Field, nuclear_channel: str | None) -> dict[str, Any]:
    """Return the depth of `field`, and each channel's color, display range and slider limit from its middle plane.

    `nuclear_channel` is the channel that gets the nuclear color, if any.
    """
    colors = rendering.assign_channel_colors([channel.name for channel in field.channels], nuclear_channel)
    displays = {}
    for channel in field.channels:
        pixels = sample_pixels(channel[channel.depth // 2])
        low, high, maximum = np.percentile(pixels, [*_DISPLAY_PERCENTILES, 100]).tolist()
        color = "#{:02x}{:02x}{:02x}".format(*colors[channel.name])
        displays[channel.name] = {"colour": color, "low": low, "high": high, "top": 2 * maximum or 1}
    return {"channels": displays, "depth": field.depth}


def render_png(
    field: Field, request: RenderRequest, label_images: dict[str, Array], outline_colors: dict[str, rendering.Color]
) -> bytes:
    """Return `field` as a PNG, as `request` specifies. `label_images` may be empty.

    The sets in `outline_colors` are outlined.
    """

    def select_plane(planes: Any) -> Array:
        if request.z is None:
            return project_maximum(planes)
        # A channel or a label image may have fewer planes than the field.
        plane_index = max(request.z, 0) * len(planes) // field.depth
        return np.asarray(planes[min(plane_index, len(planes) - 1)])

    planes = {channel.name: select_plane(channel) for channel in field.channels if channel.name in request.channels}
    intensity_ranges = {name: display.intensity_range for name, display in request.channels.items()}
    colors = {name: display.rgb for name, display in request.channels.items()}
    rgb_image = rendering.compose_rgb_image(planes, intensity_ranges, colors, field.shape)
    if request.categories and "Megavoxels" in label_images:
        rgb_image = rendering.overlay_categories(rgb_image, select_plane(to_stack(label_images["Megavoxels"])))
    if request.outlines:
        outlines = [
            rendering.Outline(select_plane(to_stack(label_images[name])), color)
            for name, color in outline_colors.items()
            if name in label_images
        ]
        rgb_image = rendering.draw_outlines(rgb_image, outlines)
    _, buffer = cv2.imencode(".png", cv2.cvtColor(rgb_image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_PNG_COMPRESSION, 1])
    return buffer.tobytes()
