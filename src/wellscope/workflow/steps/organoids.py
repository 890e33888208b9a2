"""The step that finds organoids and profiles each in 3D."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import tifffile

from wellscope.core.arrays import Array, Spacing
from wellscope.core.features import IMAGE_SET, FeatureSpec, Measurements
from wellscope.core.objects import ObjectSet
from wellscope.imaging.filters import blur, resize_labels, sample_pixels
from wellscope.imaging.labels import fill_holes
from wellscope.imaging.thresholds import compute_otsu_threshold
from wellscope.imaging.watershed import compute_plane_distance
from wellscope.measure.table import measure_objects
from wellscope.plates.fields import Field
from wellscope.voxels.model import VoxelModel
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.organoid_detection import OrganoidCrop, OrganoidDetector
from wellscope.workflow.sample import IntensityRange
from wellscope.workflow.stacks import ProjectionAccumulator, get_stack
from wellscope.workflow.step import BuiltinStep, StepResult
from wellscope.workflow.steps.voxels import CategoryMaps, add_profiles, get_plate_model, project_categories

ORGANOIDS = "Organoids"
TOTAL_VOLUME_FEATURE = "Image_Organoids_TotalVolume"
_SMOOTHING_FRACTION_OF_SIDE = 1 / 25
"""The sigma that closes the gaps between cells, over the square root of the organoid's area."""
_BODY_FRACTION_OF_OTSU = 0.8
_MIN_CORE_INTENSITY = 1e-12


@dataclass(frozen=True)
class _Body:
    """An organoid's 3D measurements. The arrays have one entry for each channel."""

    voxel_count: int
    sums: Array
    means: Array
    hollowness: Array


@dataclass(frozen=True)
class OrganoidStep(BuiltinStep):
    """Creates `Organoids`, outlined in one plane, with their shape, voxel profile, volume and intensities."""

    detector: OrganoidDetector
    model: VoxelModel
    intensity_ranges: Mapping[str, IntensityRange]
    """Of the profiled channels."""
    saves_crops: bool
    outputs = (ORGANOIDS,)

    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the organoids and the field's total volume. Only their bounding boxes are held in memory."""
        channels = list(self.intensity_ranges)
        detection = self.detector.detect(data.field)
        stack = [ProjectionAccumulator(data, planes, is_full_size=True) for planes in get_stack(data.field, channels)]
        crops = detection.crop(stack)
        label_image = detection.label_image[None]
        table = measure_objects({ORGANOIDS: label_image}, [], ["shape"], data.physical_spacing)
        table.remove(next(feature.name for feature in table.features if feature.measure == "Orientation"))
        plane_ranges = np.array(detection.plane_ranges, np.int32).reshape(-1, 2)
        table.metadata["Metadata_FirstPlane"] = plane_ranges[:, 0]
        table.metadata["Metadata_LastPlane"] = plane_ranges[:, 1]

        model = get_plate_model(self.model, data)
        maps = [CategoryMaps.from_stack(model, crop.mask_background()) for crop in crops]
        add_profiles(table, ORGANOIDS, model, maps)
        category_map = np.zeros(detection.label_image.shape, np.uint8)
        for crop, object_maps in zip(crops, maps, strict=True):
            categories = project_categories(object_maps.megavoxels, model, crop.mask.shape)
            category_map[crop.window][crop.mask] = resize_labels(categories, crop.mask.shape)[crop.mask]
        totals = self._add_body_features(table, [self._measure_body(crop) for crop in crops], data)

        files = {}
        if self.saves_crops:
            for label, crop in zip(table.ids, crops, strict=True):
                files[f"organoid{label}.ome.tif"] = _encode_ome_tiff(crop.voxels, channels, data.physical_spacing)
        return StepResult(
            [ObjectSet(ORGANOIDS, label_image)],
            {ORGANOIDS: table},
            totals,
            {(ORGANOIDS, reason): count for reason, count in detection.excluded_counts.items()},
            {channel: planes.projection for channel, planes in zip(channels, stack, strict=True)},
            category_map,
            files,
        )

    def fingerprint(self, field: Field) -> str | None:
        """Return the fingerprint for `field` of a segmenter that replaces the built-in outlines."""
        return self.detector.segmenter.fingerprint(field) if self.detector.segmenter else ""

    def describe(self) -> str:
        """Name the methods."""
        method = self.detector.segmenter.describe() if self.detector.segmenter else "on focus-stacked images"
        return f"Organoids were outlined {method} and profiled by their categories of voxel (Mergenthaler et al. 2021)."

    def _measure_body(self, crop: OrganoidCrop) -> _Body:
        scaled = [
            (voxels - np.float32(low)) / np.float32(high - low)
            for (low, high), voxels in zip(self.intensity_ranges.values(), crop.voxels, strict=True)
        ]
        sigma = max(1, _SMOOTHING_FRACTION_OF_SIDE * np.sqrt(crop.mask.sum()))
        smoothed = blur(np.sum(scaled, axis=0), (0, sigma, sigma))
        threshold = _BODY_FRACTION_OF_OTSU * compute_otsu_threshold(sample_pixels(smoothed))
        is_body = fill_holes(smoothed > threshold) & crop.mask
        undefined = np.full(len(crop.voxels), np.nan)
        if not is_body.any():
            return _Body(0, undefined, undefined, undefined)
        sums = crop.voxels[:, is_body].sum(axis=1, dtype=float)
        middle_z = round(float(np.average(range(len(is_body)), weights=is_body.sum(axis=(1, 2)))))
        middle_plane = crop.voxels[:, middle_z]
        depths = compute_plane_distance(np.pad(crop.mask, 1))[1:-1, 1:-1]
        is_core = depths >= depths.max() / 2
        is_shell = crop.mask & ~is_core
        hollowness = undefined
        if is_shell.any():
            core_means = np.maximum(middle_plane[:, is_core].mean(axis=1), _MIN_CORE_INTENSITY)
            hollowness = middle_plane[:, is_shell].mean(axis=1) / core_means
        return _Body(int(is_body.sum()), sums, sums / is_body.sum(), hollowness)

    def _add_body_features(self, table: Measurements, bodies: Sequence[_Body], data: FieldData) -> Measurements:
        """Append the columns of `bodies` to `table`, and return the field's totals."""
        unit = "µm³" if data.physical_spacing else "px³"
        volumes = np.array([body.voxel_count for body in bodies], float) * np.prod(data.field.spacing)
        description = f"{ORGANOIDS}: volume, with any lumen."
        table.add(FeatureSpec.from_parts(ORGANOIDS, "AreaShape", "Volume", unit=unit, description=description), volumes)
        for index, channel in enumerate(self.intensity_ranges):
            shell_to_core = f"mean {channel} in the outer half of its radius over that within, in its middle plane"
            for measure, values, measure_unit, text in (
                ("MeanIntensity", [body.means[index] for body in bodies], "counts", f"mean of {channel}"),
                ("IntegratedIntensity", [body.sums[index] for body in bodies], "counts", f"sum of {channel}"),
                ("Hollowness", [body.hollowness[index] for body in bodies], "ratio", shell_to_core),
            ):
                description = f"{ORGANOIDS}: {text}."
                feature = FeatureSpec.from_parts(
                    ORGANOIDS, "Intensity", measure, channels=[channel], unit=measure_unit, description=description
                )
                table.add(feature, np.array(values, float))
        totals = Measurements(np.array([1]))
        description = "Volume of all organoids, for each field."
        total_volume = FeatureSpec(TOTAL_VOLUME_FEATURE, "Total", unit, description, IMAGE_SET, "TotalVolume")
        totals.add(total_volume, np.array([volumes.sum()]))
        return totals


def _encode_ome_tiff(voxels: Array, channels: Sequence[str], spacing: Spacing | None) -> bytes:
    metadata: dict[str, object] = {"axes": "CZYX", "Channel": {"Name": list(channels)}}
    if spacing:
        metadata |= {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", spacing, strict=True)}
    file = io.BytesIO()
    tifffile.imwrite(file, voxels, ome=True, photometric="minisblack", compression="zlib", metadata=metadata)
    return file.getvalue()
