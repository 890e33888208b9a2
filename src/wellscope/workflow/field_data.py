"""What a step reads: one field's corrected images, and the object sets of the steps before it."""

from collections.abc import Iterator

import numpy as np

from wellscope.core.arrays import Array, Spacing
from wellscope.core.objects import ObjectSet
from wellscope.errors import FieldError
from wellscope.imaging.filters import sample_pixels, to_float32
from wellscope.imaging.focus import project_best_focus, project_maximum
from wellscope.imaging.quality import estimate_saturation_level
from wellscope.plates.fields import Field, FieldKey
from wellscope.segment.secondary import compute_distance_to_labels
from wellscope.workflow.plate_calibration import PlateCalibration


class FieldData:
    """One field during a workflow. Steps read it and return a `StepResult`; only the executor changes it.

    `projection` is `none`, `max` or `focus`. If `is_3d` is given, a field of the other dimensionality is an error.

    >>> from wellscope.plates.fields import Channel, InMemoryPlane
    >>> plane = InMemoryPlane("", np.full((4, 6), 7, np.uint16))
    >>> field = Field(FieldKey("plate", "B02"), (Channel("DNA", (plane, plane), (4, 6), "uint16"),))
    >>> FieldData(field, PlateCalibration(), "max").get_image("DNA").shape
    (1, 4, 6)
    """

    def __init__(self, field: Field, plate: PlateCalibration, projection: str, is_3d: bool | None = None) -> None:
        self.field = field
        self.plate = plate
        self.object_sets: dict[str, ObjectSet] = {}
        self.saturated_fractions: dict[str, float] = {}
        """By channel: the largest fraction of saturated pixels in any plane read so far."""
        self._projection = projection
        self._is_3d = is_3d
        self._images: dict[str, Array] = {}
        self._distances: tuple[Array, Array] | None = None

    @property
    def key(self) -> FieldKey:
        """The plate, well, site and time point."""
        return self.field.key

    @property
    def physical_spacing(self) -> Spacing | None:
        """The voxel size (Z, Y, X) in µm, or None if the pixel size is unknown."""
        return self.field.spacing if self.field.pixel_size else None

    def get_image(self, channel: str) -> Array:
        """Return `channel` as (Z, Y, X) float32 camera counts, corrected for illumination and projected.

        The array is shared between steps and must not be changed.
        """
        if channel not in self._images:
            self._images[channel] = self._load_image(channel)
        return self._images[channel]

    def get_labels(self, name: str) -> Array:
        """Return the (Z, Y, X) label image of the object set `name`. It must not be changed."""
        return self.object_sets[name].label_image

    def get_distances(self, name: str) -> Array:
        """Return each voxel's distance from the nearest object of the set `name`, in pixels along X."""
        label_image = self.get_labels(name)
        if self._distances is None or self._distances[0] is not label_image:
            self._distances = label_image, compute_distance_to_labels(label_image, self.field.spacing)
        return self._distances[1]

    def get_background_level(self, channel: str) -> float:
        """Return the plate's background in `channel`, in camera counts; 0 if it was not calibrated."""
        return self.plate.background_levels.get(channel, 0.0)

    def record_saturation(self, channel: str, raw_pixels: Array) -> None:
        """Update `saturated_fractions` from a sample of one uncorrected plane of `channel`."""
        maximum = raw_pixels.max()
        level = self.plate.saturation_levels.get(channel) or estimate_saturation_level(maximum, raw_pixels.dtype.name)
        if level is not None and maximum >= level:
            fraction = float(np.mean(raw_pixels == level))
            self.saturated_fractions[channel] = max(self.saturated_fractions.get(channel, 0.0), fraction)

    def release_images(self) -> None:
        """Free the cached images. They are read again on request."""
        self._images.clear()
        self._distances = None

    def _iter_corrected_planes(self, channel: str) -> Iterator[Array]:
        flat_field = self.plate.flat_fields.get(channel)
        for plane in self.field.channel(channel):
            self.record_saturation(channel, sample_pixels(plane))
            yield flat_field.correct_plane(plane) if flat_field else plane

    def _load_image(self, channel: str) -> Array:
        depth = self.field.channel(channel).depth
        planes = self._iter_corrected_planes(channel)
        if self._projection == "max" and depth > 1:
            return to_float32(project_maximum(planes))[None]
        if self._projection == "focus" and depth > 1:
            return to_float32(project_best_focus(planes)[0])[None]
        has_other_depth = depth != self.field.depth or (depth > 1) != self._is_3d
        if self._projection == "none" and self._is_3d is not None and has_other_depth:
            raise FieldError(
                f"Channel {channel} has {depth} planes, unlike the other images. Set segmentation.projection=max."
            )
        return np.array(list(planes), np.float32)
