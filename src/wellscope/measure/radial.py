"""The distribution of intensity from the center of a 2D object to its boundary."""

import numpy as np

from wellscope.core.arrays import Array
from wellscope.imaging.compiled import compile_kernel
from wellscope.measure.context import MeasurementContext

_RING_COUNT = 4
_WEDGE_COUNT = 8
_UNREACHABLE_PX = 1e9
"""The geodesic distance of a pixel that is not connected to its object's center."""
_CONVERGENCE_TOLERANCE_PX = 1e-3
_RADIUS_EPSILON_PX = 0.001
"""CellProfiler adds this to the denominator of the normalized radius."""


def measure_radial_distribution(context: MeasurementContext) -> None:
    """Add the `RadialDistribution` features of each channel to `context`. 3D objects have none.

    An object's center is its pixel farthest from the boundary. Pixels that are not connected to it are ignored.
    """
    regions = context.regions
    if not regions.is_2d or not context.channels:
        return
    sectors = _assign_sectors(
        regions.runs, regions.run_offsets, regions.voxel_offsets, regions.bounding_boxes, regions.boundary_distances
    )
    sector_areas = _sum_by_sector(np.ones(len(sectors), np.float32), sectors, regions.voxel_offsets)
    ring_areas = sector_areas.sum(axis=2)
    area_fractions = ring_areas / ring_areas.sum(axis=1, keepdims=True)
    for channel, values in context.voxel_values.items():
        sector_sums = _sum_by_sector(values, sectors, regions.voxel_offsets)
        intensity_fractions = sector_sums.sum(axis=2) / sector_sums.sum(axis=(1, 2))[:, None]
        relative_means = intensity_fractions / (area_fractions + 1e-16)  # An empty ring gets 0.
        for measure, ring_values, prefix in (
            ("FracAtD", intensity_fractions, f"share of the {channel} signal in"),
            ("MeanFrac", relative_means, f"mean {channel} intensity, over that of the whole, in"),
            ("RadialCV", _compute_wedge_variation(sector_sums, sector_areas), f"variation of {channel} around"),
        ):
            for ring, column in enumerate(ring_values.T, start=1):
                description = f"{prefix} ring {ring} of {_RING_COUNT} from the centre"
                scale = f"{ring}of{_RING_COUNT}"
                context.add_feature(
                    "RadialDistribution", measure, column, "ratio", description, channels=[channel], scale=scale
                )


def _compute_wedge_variation(sector_sums: Array, sector_areas: Array) -> Array:
    """Return (objects, rings): the coefficient of variation of the means of the nonempty wedges; 0 if there is none."""
    has_pixels = sector_areas > 0
    wedge_counts = has_pixels.sum(axis=2)
    wedge_means = sector_sums / np.maximum(sector_areas, 1)
    mean = wedge_means.sum(axis=2) / wedge_counts
    std = np.sqrt(((wedge_means - mean[..., None]) ** 2 * has_pixels).sum(axis=2) / wedge_counts)
    return np.where(wedge_counts > 0, std / mean, 0)


@compile_kernel
def _assign_sectors(
    runs: Array, run_offsets: Array, voxel_offsets: Array, boxes: Array, boundary_distances: Array
) -> Array:
    """Return each pixel's `ring * _WEDGE_COUNT + wedge`. An unreachable pixel has the ring `_RING_COUNT`."""
    sectors = np.empty(len(boundary_distances), np.uint8)
    for k in range(len(boxes)):
        object_runs = runs[run_offsets[k] : run_offsets[k + 1]]
        center_y, center_x = _find_center(object_runs, boundary_distances[voxel_offsets[k] : voxel_offsets[k + 1]])
        top = boxes[k, 0, 1] - 1
        left = boxes[k, 0, 2] - 1
        distances = np.full((boxes[k, 1, 1] - top + 1, boxes[k, 1, 2] - left + 1), _UNREACHABLE_PX, np.float32)
        distances[center_y - top, center_x - left] = 0
        _propagate_distances(distances, object_runs, top, left, center_y)
        index = voxel_offsets[k]
        for run in range(len(object_runs)):
            y = object_runs[run, 1]
            for x in range(object_runs[run, 2], object_runs[run, 3]):
                distance = distances[y - top, x - left]
                ring = _RING_COUNT
                if distance < _UNREACHABLE_PX:
                    radius = distance + boundary_distances[index] + _RADIUS_EPSILON_PX
                    ring = min(int(_RING_COUNT * distance / radius), _RING_COUNT - 1)
                wedge = (y > center_y) | (x > center_x) << 1 | (abs(y - center_y) > abs(x - center_x)) << 2
                sectors[index] = ring * _WEDGE_COUNT + wedge
                index += 1
    return sectors


@compile_kernel
def _find_center(runs: Array, boundary_distances: Array) -> tuple[int, int]:
    """Return (y, x) of one object's first pixel with the maximum of `boundary_distances`."""
    max_distance = -1.0
    center_y = center_x = 0
    index = 0
    for run in range(len(runs)):
        for x in range(runs[run, 2], runs[run, 3]):
            if boundary_distances[index] > max_distance:
                max_distance = boundary_distances[index]
                center_y, center_x = runs[run, 1], x
            index += 1
    return center_y, center_x


@compile_kernel
def _propagate_distances(distances: Array, runs: Array, top: int, left: int, center_y: int) -> None:
    """Fill `distances`, whose origin is (`top`, `left`), with 8-connected geodesic distances within `runs`.

    Chamfer passes alternate downward and upward until two successive passes change nothing.
    """
    edge_length = np.float32(1)
    diagonal_length = np.float32(np.sqrt(2))
    direction = 1
    stale_pass_count = 0
    while stale_pass_count < 2:
        stale_pass_count += 1
        for step in range(len(runs)):
            run = step if direction > 0 else len(runs) - 1 - step
            start, stop = runs[run, 2] - left, runs[run, 3] - left
            row = distances[runs[run, 1] - top, start - 1 : stop + 1]
            previous_row = distances[runs[run, 1] - top - direction, start - 1 : stop + 1]
            update_count = 0
            for x in range(stop - start):
                diagonal_distance = min(previous_row[x], previous_row[x + 2]) + diagonal_length
                distance = min(previous_row[x + 1] + edge_length, diagonal_distance)
                update_count += distance < row[x + 1] - np.float32(_CONVERGENCE_TOLERANCE_PX)
                row[x + 1] = min(distance, row[x + 1])
            if update_count or (runs[run, 1] == center_y and stale_pass_count == 1):
                for x in range(1, stop - start):
                    row[x + 1] = min(row[x + 1], row[x] + edge_length)
                for x in range(stop - start - 1, 0, -1):
                    row[x] = min(row[x], row[x + 1] + edge_length)
            if update_count:
                stale_pass_count = 0
        direction = -direction


@compile_kernel
def _sum_by_sector(values: Array, sectors: Array, offsets: Array) -> Array:
    """Return (objects, rings, wedges), without the unreachable pixels."""
    sums = np.zeros((len(offsets) - 1, (_RING_COUNT + 1) * _WEDGE_COUNT))
    for k in range(len(sums)):
        object_values = values[offsets[k] : offsets[k + 1]]
        object_sectors = sectors[offsets[k] : offsets[k + 1]]
        object_sums = sums[k]
        # Successive pixels mostly have the same sector, so their sum is accumulated in a register.
        sector = object_sectors[0]
        total = 0.0
        for index in range(len(object_values)):
            if object_sectors[index] != sector:
                object_sums[sector] += total
                sector = object_sectors[index]
                total = 0.0
            total += object_values[index]
        object_sums[sector] += total
    return sums.reshape(len(sums), _RING_COUNT + 1, _WEDGE_COUNT)[:, :_RING_COUNT]
