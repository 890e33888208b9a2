"""The part of the calibration that is fitted for each plate."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from wellscope.core.arrays import Array
from wellscope.imaging.filters import blur, sample_pixels
from wellscope.imaging.illumination import MIN_FIELD_COUNT, FlatField, compute_block_statistics, estimate_illumination
from wellscope.imaging.quality import estimate_saturation_level
from wellscope.plates.fields import Field
from wellscope.workflow.sample import CalibrationSample, IntensityRange, project_sampled_planes

_BACKGROUND_SIGMA_PX = 1.5
_BACKGROUND_PERCENTILE = 5


class PlateCalibration(BaseModel):
    """Intensities are in camera counts. The default corrects nothing."""

    model_config = ConfigDict(frozen=True)

    flat_fields: dict[str, FlatField] = {}
    """By channel, where the illumination is uneven."""
    background_levels: dict[str, float] = {}
    """By channel, after illumination correction."""
    saturation_levels: dict[str, float | None] = {}
    """By channel; None for floating-point images."""
    voxel_bounds: dict[str, list[IntensityRange]] = {}
    """By well: each channel's intensity bounds for voxel profiles, where they are not the screen's."""
    notes: tuple[str, ...] = ()


class _PlaneStatistics(NamedTuple):
    blocks: Array
    background_level: float
    maximum: float


def calibrate_illumination(sample: CalibrationSample, plate: str, *, corrects_flat_field: bool) -> PlateCalibration:
    """Estimate each channel's background, saturation level and, if `corrects_flat_field`, flat field.

    `sample` holds fields of the plate named `plate`.
    """
    if not sample.fields:
        return PlateCalibration()

    def measure_field(field: Field) -> list[_PlaneStatistics]:
        return [_measure_plane(project_sampled_planes(field, channel)) for channel in sample.channels]

    notes = []
    has_enough_fields = len(sample.fields) >= MIN_FIELD_COUNT and len({field.shape for field in sample.fields}) == 1
    if corrects_flat_field and not has_enough_fields:
        notes.append(f"Uneven lighting is not corrected on {plate}: that takes {MIN_FIELD_COUNT} fields of one size.")
    by_field = sample.map(measure_field, sample.fields)
    flat_fields = {}
    background_levels = {}
    saturation_levels = {}
    for index, channel in enumerate(sample.channels):
        planes = [statistics[index] for statistics in by_field]
        dtype = sample.fields[0].channel(channel).dtype
        saturation_levels[channel] = estimate_saturation_level(max(plane.maximum for plane in planes), dtype)
        background_levels[channel] = float(np.median([plane.background_level for plane in planes]))
        if corrects_flat_field and has_enough_fields:
            flat_field = estimate_illumination([plane.blocks for plane in planes])
            if flat_field:
                flat_fields[channel] = flat_field
                background_levels[channel] = flat_field.level
    return PlateCalibration(
        flat_fields=flat_fields,
        background_levels=background_levels,
        saturation_levels=saturation_levels,
        notes=tuple(notes),
    )


def _measure_plane(plane: Array) -> _PlaneStatistics:
    background_level = np.percentile(sample_pixels(blur(plane, _BACKGROUND_SIGMA_PX)), _BACKGROUND_PERCENTILE)
    return _PlaneStatistics(compute_block_statistics(plane), background_level, plane.max())
