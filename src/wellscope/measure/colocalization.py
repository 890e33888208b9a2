"""Colocalization of each pair of channels within objects, with CellProfiler's definitions."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_vector_kernel
from wellscope.measure.context import ChannelImage, MeasurementContext
from wellscope.measure.correlation import compute_correlations, compute_costes_thresholds

_FAMILY = "Correlation"
_THRESHOLD_FRACTION = 0.15
"""A channel's threshold in an object, as a fraction of its maximum there. CellProfiler's default."""
_UINT16_MAX = 65535
_DIRECTED_DESCRIPTIONS = {
    "Manders": "share of bright {} that lies on bright {}",
    "K": "slope, where both are bright, against {} of {}",
    "RWC": "share of bright {} on {}, weighted by likeness of rank among all the field's objects",
    "Costes": "share of {} that lies on {}, above the field's Costes thresholds",
}
"""The measures that depend on the order of the two channels."""


class _ThresholdedSums(NamedTuple):
    """Per-object sums. `x` and `y` cover the voxels that reach that channel's threshold; the others, both."""

    x: Array
    y: Array
    overlap_x: Array
    overlap_y: Array
    xx: Array
    yy: Array
    xy: Array


class _DenseRanks(NamedTuple):
    ranks: Array
    max_rank: float


def measure_colocalization(context: MeasurementContext) -> None:
    """Add the `Correlation` features of each pair of channels to `context`. `RWC` and `Costes` require `is_full`."""
    offsets = context.regions.voxel_offsets
    thresholds = {name: _compute_thresholds(values, offsets) for name, values in context.voxel_values.items()}
    ranks = {name: _rank_values(values) for name, values in context.voxel_values.items()} if context.is_full else {}
    for x_channel, y_channel in combinations(context.channels, 2):
        x_name, y_name = x_channel.name, y_channel.name
        names = (x_name, y_name)
        x = context.voxel_values[x_name]
        y = context.voxel_values[y_name]
        description = f"correlation of {x_name} with {y_name}"
        context.add_feature(
            _FAMILY, "Correlation", compute_correlations(x, y, offsets), "", description, channels=names
        )

        sums = _ThresholdedSums(*_sum_above_thresholds(x, y, offsets, thresholds[x_name], thresholds[y_name]))
        description = f"overlap of {x_name} and {y_name} where both are bright"
        context.add_feature(_FAMILY, "Overlap", sums.xy / np.sqrt(sums.xx * sums.yy), "", description, channels=names)
        _add_directed_features(context, "Manders", names, sums.overlap_x / sums.x, sums.overlap_y / sums.y)
        _add_directed_features(context, "K", names, sums.xy / sums.xx, sums.xy / sums.yy)
        if not context.is_full:
            continue

        max_rank = max(ranks[x_name].max_rank, ranks[y_name].max_rank)
        weighted_x, weighted_y = _sum_rank_weighted(
            x, y, ranks[x_name].ranks, ranks[y_name].ranks, max_rank, offsets, thresholds[x_name], thresholds[y_name]
        )
        _add_directed_features(context, "RWC", names, weighted_x / sums.x, weighted_y / sums.y)

        x_threshold, y_threshold = x_channel.get_cached(_compute_field_thresholds, y_channel)
        x_thresholds = np.full(len(context.regions), x_threshold)
        y_thresholds = np.full(len(context.regions), y_threshold)
        sums = _ThresholdedSums(*_sum_above_thresholds(x, y, offsets, x_thresholds, y_thresholds))
        _add_directed_features(context, "Costes", names, sums.overlap_x / sums.x, sums.overlap_y / sums.y)


def _add_directed_features(
    context: MeasurementContext, measure: str, channels: tuple[str, str], values: Array, reversed_values: Array
) -> None:
    for ordered_channels, column in ((channels, values), (channels[::-1], reversed_values)):
        description = _DIRECTED_DESCRIPTIONS[measure].format(*ordered_channels)
        context.add_feature(_FAMILY, measure, column, "ratio", description, channels=ordered_channels)


def _compute_thresholds(values: Array, offsets: Array) -> Array:
    """Return each object's threshold. A tie is resolved as on CellProfiler's float32 scale of 0 to 1."""
    maxima = np.maximum.reduceat(values, offsets[:-1])
    thresholds = _THRESHOLD_FRACTION * maxima.astype(float)
    normalized_thresholds = _THRESHOLD_FRACTION * (maxima / np.float32(_UINT16_MAX)).astype(float)
    is_tie_excluded = (thresholds / _UINT16_MAX).astype(np.float32) < normalized_thresholds
    return np.asarray(thresholds * np.where(is_tie_excluded, 1 + 1e-9, 1 - 1e-9))


def _compute_field_thresholds(x_channel: ChannelImage, y_channel: ChannelImage) -> tuple[float, float]:
    return compute_costes_thresholds(x_channel.pixels.ravel(), y_channel.pixels.ravel())


def _rank_values(values: Array) -> _DenseRanks:
    """Return dense ranks from 1, after quantization to 16 bits, which preserves the order of 16-bit data."""
    min_value = values.min(initial=0)
    value_range = values.max(initial=0) - min_value
    levels = ((values - min_value) * np.float32(_UINT16_MAX / (value_range or 1))).astype(np.uint16)
    is_present = np.zeros(_UINT16_MAX + 1, np.float32)
    is_present[levels] = 1
    level_ranks = np.cumsum(is_present)
    return _DenseRanks(level_ranks.take(levels), float(level_ranks[-1]))


@compile_vector_kernel
def _sum_above_thresholds(x: Array, y: Array, offsets: Array, x_thresholds: Array, y_thresholds: Array) -> Array:
    """Return (fields of `_ThresholdedSums`, objects)."""
    sums = np.empty((7, len(offsets) - 1))
    for k in range(len(offsets) - 1):
        object_x = x[offsets[k] : offsets[k + 1]]
        object_y = y[offsets[k] : offsets[k + 1]]
        x_threshold, y_threshold = x_thresholds[k], y_thresholds[k]
        sum_x = sum_y = overlap_x = overlap_y = sum_xx = sum_yy = sum_xy = 0.0
        for index in range(len(object_x)):
            x_value = np.float64(object_x[index])
            y_value = np.float64(object_y[index])
            sum_x += x_value if x_value >= x_threshold else 0.0
            sum_y += y_value if y_value >= y_threshold else 0.0
            is_overlap = (x_value >= x_threshold) & (y_value >= y_threshold)
            x_value = x_value if is_overlap else np.float64(0)
            y_value = y_value if is_overlap else np.float64(0)
            overlap_x += x_value
            overlap_y += y_value
            sum_xx += x_value * x_value
            sum_yy += y_value * y_value
            sum_xy += x_value * y_value
        for row, total in enumerate((sum_x, sum_y, overlap_x, overlap_y, sum_xx, sum_yy, sum_xy)):
            sums[row, k] = total
    return sums


@compile_vector_kernel
def _sum_rank_weighted(
    x: Array,
    y: Array,
    x_ranks: Array,
    y_ranks: Array,
    max_rank: float,
    offsets: Array,
    x_thresholds: Array,
    y_thresholds: Array,
) -> Array:
    """Return (2, objects): the sums of `x` and `y` in the overlap, weighted by 1 - |rank difference| / `max_rank`."""
    sums = np.empty((2, len(offsets) - 1))
    for k in range(len(offsets) - 1):
        voxels = slice(offsets[k], offsets[k + 1])
        object_x, object_y = x[voxels], y[voxels]
        object_x_ranks, object_y_ranks = x_ranks[voxels], y_ranks[voxels]
        x_threshold, y_threshold = x_thresholds[k], y_thresholds[k]
        sum_x = sum_y = 0.0
        for index in range(len(object_x)):
            weight = max_rank - abs(object_x_ranks[index] - object_y_ranks[index])
            is_overlap = (object_x[index] >= x_threshold) & (object_y[index] >= y_threshold)
            weight = weight if is_overlap else 0.0
            sum_x += object_x[index] * weight
            sum_y += object_y[index] * weight
        sums[0, k] = sum_x / max_rank
        sums[1, k] = sum_y / max_rank
    return sums
