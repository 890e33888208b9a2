"""Estimating channel roles, object sizes and the projection from a sample. Each estimate appends to `notes`."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import InputError, SettingsError, format_list
from wellscope.imaging.filters import blur, estimate_background
from wellscope.plates.fields import Field, find_channel
from wellscope.plates.stains import is_nuclear, is_transmitted
from wellscope.segment.methods import nuclei, nucleus_diameter
from wellscope.segment.secondary import compute_distance_to_labels, is_cytoplasm_stain
from wellscope.workflow.sample import CalibrationSample, crop_center, project_sampled_planes
from wellscope.workflow.segmenters.base import DEFAULT_DIAMETER_PX
from wellscope.workflow.settings import ImageSettings

_ROLE_FIELD_COUNT = 4
_SIZE_FIELD_COUNT = 8
_BLEED_THROUGH_FIELD_COUNT = 6
_MIN_NUCLEAR_SCORE = 0.3
_AMBIGUOUS_SCORE_RATIO = 0.97
_MIN_RESOLVED_NUCLEUS_PX = 9
"""Smaller objects are more likely spots than nuclei."""
_MAX_VOTES_PER_FIELD = 5
_MIN_3D_DEPTH = 8
_CROP_SIDE_IN_DIAMETERS = 20


def find_role_channel(sample: CalibrationSample, name: str | None, role: str) -> str | None:
    """Return the channel that `name`, the value of `channels.ROLE`, means; None if it is unset or `none`."""
    if name is None or name.lower() == "none":
        return None
    return find_channel(name, sample.channels, f"channels.{role}")


def select_nuclear_channel(
    sample: CalibrationSample, settings: ImageSettings, notes: list[str], *, is_required: bool
) -> str | None:
    """Return the DNA stain: as set, by its name, or by its appearance. Raises `SettingsError` if two could be it.

    Unless `is_required`, a channel that does not clearly show nuclei is not taken.
    """
    roles = settings.channels
    if roles.nuclei:
        return find_role_channel(sample, roles.nuclei, "nuclei")
    assigned = {
        find_role_channel(sample, roles.signal, "signal"),
        find_role_channel(sample, roles.membrane, "membrane"),
    }
    candidates = [channel for channel in sample.channels if channel not in assigned and not is_transmitted(channel)]
    if named := [channel for channel in candidates if is_nuclear(channel)]:
        notes.append(f"Nuclei are in channel {named[0]}, going by its name.")
        return named[0]
    if not candidates:
        return None
    if len(sample.channels) == 1:
        return candidates[0] if is_required else None
    scores = _score_channels(sample, candidates)
    if scores is None and is_required:
        raise SettingsError(
            f"No nuclei were detected in {format_list(candidates)}. Name their channel with channels.nuclei."
        )
    if scores is None or (scores.max() < _MIN_NUCLEAR_SCORE and not is_required):
        return None
    best, *others = map(int, np.argsort(-scores))
    if others and scores[others[0]] > _AMBIGUOUS_SCORE_RATIO * scores[best]:
        raise SettingsError(
            f"Channels {candidates[best]} and {candidates[others[0]]} both look like nuclei. "
            f"Say which is the DNA stain, as in: --set channels.nuclei={candidates[best]}"
        )
    notes.append(f"Nuclei are in channel {candidates[best]}, by its appearance. To change it, set channels.nuclei.")
    return candidates[best]


def _score_channels(sample: CalibrationSample, channels: list[str]) -> Array | None:
    """Return each channel's mean score over a few fields, or over all if those are empty. None if all are."""

    def score_field(field: Field) -> list[float]:
        return [_score_nuclear_channel(crop_center(project_sampled_planes(field, channel))) for channel in channels]

    for fields in (sample.fields[:_ROLE_FIELD_COUNT], sample.fields):
        scores = np.array(sample.map(score_field, fields))
        has_objects = ~np.isnan(scores).all(axis=1)
        if has_objects.any():
            return np.asarray(np.nan_to_num(scores[has_objects]).mean(axis=0))
    return None


def _score_nuclear_channel(plane: Array) -> float:
    """Return a value near 1 where compact, separate objects hold all the signal; NaN for an empty field."""
    diameter = nucleus_diameter(plane)
    if diameter is None:
        return np.nan
    plane = crop_center(plane, round(24 * diameter))
    is_nucleus = nuclei(plane, diameter=diameter) > 0
    if not is_nucleus.any() or is_nucleus.all():
        return np.nan
    intensity = blur(plane, diameter / 12)
    intensity -= estimate_background(intensity, 8 * diameter)
    intensity = np.minimum(intensity, np.median(intensity[is_nucleus]))
    explained_variance = np.corrcoef(intensity.ravel(), is_nucleus.ravel())[0, 1] ** 2
    return float(explained_variance * (1 - np.mean(is_nucleus)) * min(1, diameter / _MIN_RESOLVED_NUCLEUS_PX) ** 2)


def estimate_nucleus_diameter(
    sample: CalibrationSample, channel: str, settings: ImageSettings, notes: list[str]
) -> float:
    """Return `segmentation.diameter`, or the median estimate in `channel`, in pixels. Sparse fields count less."""
    if settings.segmentation.diameter:
        return settings.segmentation.diameter
    method = settings.segmentation.method

    def collect_votes(field: Field) -> list[float]:
        plane = crop_center(project_sampled_planes(field, channel))
        diameter = nucleus_diameter(plane, method=method)
        if diameter is None:
            return []
        nucleus_count = int(nuclei(crop_center(plane, round(16 * diameter)), diameter=diameter, method=method).max())
        return [diameter] * min(nucleus_count, _MAX_VOTES_PER_FIELD)

    for fields in (sample.fields[:_SIZE_FIELD_COUNT], sample.fields[_SIZE_FIELD_COUNT:]):
        if votes := [vote for field_votes in sample.map(collect_votes, fields) for vote in field_votes]:
            notes.append(f"A typical nucleus is {np.median(votes):.0f} pixels across.")
            return round(float(np.median(votes)), 1)
    notes.append(
        f"No nucleus was detected in channel {channel} of {len(sample.fields)} sampled fields;"
        f" {DEFAULT_DIAMETER_PX:g} pixels are assumed."
    )
    return DEFAULT_DIAMETER_PX


def select_projection(sample: CalibrationSample, settings: ImageSettings, notes: list[str]) -> str:
    """Return `segmentation.projection`, or by default `none` for stacks of at least 8 planes, else `max`."""
    depths = {channel.depth for field in sample.fields for channel in field.channels}
    has_equal_depths = all(channel.depth == field.depth for field in sample.fields for channel in field.channels)
    projection = settings.segmentation.projection
    if projection == "none" and not has_equal_depths:
        raise InputError(
            f"Channels have {format_list(sorted(depths))} planes. Set segmentation.projection to max or focus."
        )
    if projection is None:
        projection = "none" if has_equal_depths and min(depths) >= _MIN_3D_DEPTH else "max"
        if max(depths) > 1:
            treatment = "measured in 3D" if projection == "none" else "projected by their maximum"
            notes.append(f"Stacks are {treatment}. To change it, set segmentation.projection.")
    if projection == "none" and max(depths) > 1 and not (sample.fields[0].z_step and sample.fields[0].pixel_size):
        notes.append("Voxels are taken as cubes. If they are not, set input.pixel_size and input.z_step.")
    return projection


def select_cytoplasm_channels(
    sample: CalibrationSample, candidates: list[str], nuclear_channel: str, diameter: float, method: str
) -> list[str]:
    """Return the `candidates` that fill the cells in at least half of the sampled fields that have nuclei.

    The nuclei are found in `nuclear_channel` by `method`, at `diameter` pixels.
    """
    side = round(_CROP_SIDE_IN_DIAMETERS * diameter)

    def test_channels(field: Field) -> list[bool]:
        nuclear_plane = crop_center(project_sampled_planes(field, nuclear_channel), side)
        nucleus_labels = nuclei(nuclear_plane, diameter=diameter, method=method)
        if not nucleus_labels.any():
            return []
        distances = compute_distance_to_labels(nucleus_labels, field.spacing)
        planes = (crop_center(project_sampled_planes(field, channel), side) for channel in candidates)
        return [is_cytoplasm_stain(plane, nucleus_labels, distances, diameter) for plane in planes]

    if not candidates:
        return []
    votes = [field_votes for field_votes in sample.map(test_channels, sample.fields[:_SIZE_FIELD_COUNT]) if field_votes]
    if not votes:
        return []
    return [channel for channel, fraction in zip(candidates, np.mean(votes, axis=0), strict=True) if fraction >= 0.5]


def estimate_bleed_through(sample: CalibrationSample, nuclear_channel: str, signal: str, diameter: float) -> float:
    """Return the slope of `signal` on `nuclear_channel` in the fine detail inside nuclei of `diameter` pixels."""

    def compute_slope(field: Field) -> float:
        side = round(_CROP_SIDE_IN_DIAMETERS * diameter)
        planes = [crop_center(project_sampled_planes(field, channel), side) for channel in (nuclear_channel, signal)]
        is_interior = blur(nuclei(planes[0], diameter=diameter) > 0, diameter / 8) > 0.9
        nuclear_detail, signal_detail = (
            (blur(plane, 1.2) - blur(plane, diameter / 8 + 1.5))[is_interior] for plane in planes
        )
        if not nuclear_detail.any():
            return np.nan
        return float(nuclear_detail @ signal_detail / (nuclear_detail @ nuclear_detail))

    slopes = np.array(sample.map(compute_slope, sample.fields[:_BLEED_THROUGH_FIELD_COUNT]))
    return max(0.0, round(float(np.nanmedian(slopes)), 3)) if np.isfinite(slopes).any() else 0.0
