"""Intensity within objects and on their boundaries, in camera counts."""

import math
from functools import partial

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel, compile_vector_kernel
from wellscope.measure.context import MeasurementContext
from wellscope.measure.regions import LABEL_BOUNDARY

_FAMILY = "Intensity"
_QUANTILES = {
    "LowerQuartile": "lower quartile",
    "Median": "median",
    "UpperQuartile": "upper quartile",
    "MAD": "median absolute deviation",
}
"""The rows of `_compute_quantiles`, and their descriptions."""
_SUMMARIES = {"Integrated": "sum", "Mean": "mean", "Std": "standard deviation", "Min": "minimum", "Max": "maximum"}
"""The rows of `_summarize_values`, and their descriptions."""


def measure_intensity(context: MeasurementContext) -> None:
    """Add the `Intensity` features of each channel to `context`.

    An object's edge excludes the image border, so the edge features of an object that fills the image are NaN.
    """
    regions = context.regions
    boundary_indices = regions.boundary_voxels.indices
    boundary_codes = regions.boundary_image.ravel()[regions.voxel_indices[boundary_indices]]
    edge_indices = boundary_indices[boundary_codes == LABEL_BOUNDARY]
    edge_offsets = np.searchsorted(edge_indices, regions.voxel_offsets)
    for channel, values in context.voxel_values.items():
        add_feature = partial(context.add_feature, _FAMILY, channels=[channel])
        quantiles = _compute_quantiles(regions.sort_values(values), regions.voxel_offsets)
        for row, (statistic, description) in enumerate(_QUANTILES.items()):
            add_feature(f"{statistic}Intensity", quantiles[row], "counts", f"{description} of {channel}")

        summaries = _summarize_values(values, regions.voxel_offsets)
        edge_summaries = _summarize_values(values[edge_indices], edge_offsets)
        for row, (statistic, description) in enumerate(_SUMMARIES.items()):
            add_feature(f"{statistic}Intensity", summaries[row], "counts", f"{description} of {channel}")
            edge_description = f"{description} of {channel} on the outline"
            add_feature(f"{statistic}IntensityEdge", edge_summaries[row], "counts", edge_description)

        integrated_intensity = summaries[0]
        moments = _compute_first_moments(values, regions.runs, regions.run_offsets)
        centers_of_mass = moments / integrated_intensity[:, None]
        displacements = (centers_of_mass - regions.centroids) * np.array(regions.spacing) / regions.spacing[2]
        distances = np.sqrt((displacements**2).sum(axis=1))
        description = f"distance from its centre to the centre of its {channel} signal"
        context.add_size_feature(_FAMILY, "MassDisplacement", distances, description, channels=[channel])


@compile_vector_kernel
def _summarize_values(values: Array, offsets: Array) -> Array:
    """Return (`_SUMMARIES`, objects). An object without values gets NaN."""
    summaries = np.full((5, len(offsets) - 1), np.nan)
    for k in range(len(offsets) - 1):
        object_values = values[offsets[k] : offsets[k + 1]]
        count = len(object_values)
        if not count:
            continue
        total = 0.0
        for index in range(count):
            total += object_values[index]
        mean = total / count
        sum_of_squares = 0.0
        for index in range(count):
            sum_of_squares += (object_values[index] - mean) ** 2
        min_value = max_value = object_values[0]
        for index in range(count):
            min_value = min(min_value, object_values[index])
            max_value = max(max_value, object_values[index])
        summaries[0, k] = total
        summaries[1, k] = mean
        summaries[2, k] = math.sqrt(sum_of_squares / count)
        summaries[3, k] = min_value
        summaries[4, k] = max_value
    return summaries


@compile_vector_kernel
def _compute_first_moments(values: Array, runs: Array, run_offsets: Array) -> Array:
    """Return (objects, 3): the sum of intensity times (z, y, x)."""
    moments = np.zeros((len(run_offsets) - 1, 3))
    offset = 0
    for k in range(len(moments)):
        for run in range(run_offsets[k], run_offsets[k + 1]):
            run_values = values[offset : offset + runs[run, 3] - runs[run, 2]]
            total = 0.0
            run_moment = 0.0
            for step in range(len(run_values)):
                total += run_values[step]
                run_moment += np.float64(run_values[step]) * np.int32(step)
            for axis in range(3):
                moments[k, axis] += total * runs[run, axis]
            moments[k, 2] += run_moment
            offset += len(run_values)
    return moments


@compile_kernel
def _compute_quantiles(sorted_values: Array, offsets: Array) -> Array:
    """Return (`_QUANTILES`, objects). As in CellProfiler, quantile q is at index q × n; NumPy uses q × (n - 1)."""
    quantiles = np.empty((4, len(offsets) - 1))
    for k in range(len(offsets) - 1):
        values = sorted_values[offsets[k] : offsets[k + 1]]
        count = len(values)
        for quartile in range(3):
            index, remainder = divmod(count * (quartile + 1), 4)
            increment = values[min(index + 1, count - 1)] - np.float64(values[index])
            quantiles[quartile, k] = values[index] + increment * remainder / 4
        # The deviations ascend with the distance from the median's index, so a merge of both sides sorts them.
        median = quantiles[1, k]
        left = count // 2
        right = left + 1
        previous_deviation = deviation = 0.0
        for _ in range(min(count // 2 + 2, count)):
            left_deviation = median - values[left] if left >= 0 else np.inf
            right_deviation = values[right] - median if right < count else np.inf
            previous_deviation = deviation
            deviation = min(left_deviation, right_deviation)
            left -= left_deviation <= right_deviation  # Branchless, because the outcome is unpredictable.
            right += left_deviation > right_deviation
        if count > 2:
            deviation = previous_deviation + (deviation - previous_deviation) * (count % 2) / 2
        quantiles[3, k] = deviation
    return quantiles
