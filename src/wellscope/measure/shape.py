"""Size and shape, in 2D and 3D. A feature with CellProfiler's name has CellProfiler's definition."""

from functools import partial

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import InputError
from wellscope.imaging.compiled import compile_kernel
from wellscope.measure.context import MeasurementContext
from wellscope.measure.hulls import compute_convex_hulls
from wellscope.measure.regions import Regions

_FAMILY = "AreaShape"
_SQUARE_PIXEL_TOLERANCE = 0.01
"""The largest relative difference between the Y and X spacing of a 2D image."""
_EDGE_NEIGHBOR_CODE = 2
_CORNER_NEIGHBOR_CODE = 10
_PERIMETER_WEIGHTS = np.zeros(50)
"""A boundary pixel's length in pixels, by the sum of the codes of its boundary neighbors, as in scikit-image."""
_PERIMETER_WEIGHTS[[4, 6, 14, 16, 24, 26]] = 1
_PERIMETER_WEIGHTS[[20, 32]] = np.sqrt(2)
_PERIMETER_WEIGHTS[[12, 22]] = (1 + np.sqrt(2)) / 2


def measure_shape(context: MeasurementContext) -> None:
    """Add the `AreaShape` features to `context`. Raises `InputError` if the pixels of a 2D image are not square."""
    if context.regions.is_2d:
        _measure_shape_2d(context)
    else:
        _measure_shape_3d(context)
    _measure_radii(context)


def _measure_shape_2d(context: MeasurementContext) -> None:
    regions = context.regions
    if not np.isclose(regions.spacing[1], regions.spacing[2], rtol=_SQUARE_PIXEL_TOLERANCE):
        raise InputError(
            f"2D shape needs square pixels, but spacing is {regions.spacing[1:]} (Y, X). Resample the labels first."
        )
    area = regions.voxel_counts
    box_area = regions.box_shapes.prod(axis=1)
    hulls = compute_convex_hulls(regions)
    boundary = regions.boundary_voxels
    perimeter = _compute_perimeters(
        regions.label_image[0],
        regions.boundary_image[0],
        regions.voxel_indices[boundary.indices],
        boundary.offsets,
        _PERIMETER_WEIGHTS,
    )
    variance_y = regions.covariances[:, 1, 1]
    variance_x = regions.covariances[:, 2, 2]
    covariance = regions.covariances[:, 1, 2]
    total_variance = variance_y + variance_x
    eigenvalue_difference = np.hypot(variance_y - variance_x, 2 * covariance)
    major_axis = 4 * np.sqrt((total_variance + eigenvalue_difference) / 2)
    minor_axis = 4 * np.sqrt(np.maximum(total_variance - eigenvalue_difference, 0) / 2)
    eccentricity = np.sqrt(1 - np.where(major_axis > 0, minor_axis / major_axis, 1) ** 2)
    fiber_length = (perimeter + np.sqrt(np.maximum(perimeter**2 - 16 * area, 0))) / 4

    add_size = partial(context.add_size_feature, _FAMILY)
    add_size("Area", area, "area", exponent=2)
    add_size("Perimeter", perimeter, "length of the outline")
    add_size("EquivalentDiameter", np.sqrt(4 * area / np.pi), "diameter of a circle of the same area")
    add_size("MajorAxisLength", major_axis, "length of the ellipse with the same second moments")
    add_size("MinorAxisLength", minor_axis, "width of the ellipse with the same second moments")
    add_size("MaxFeretDiameter", hulls.max_feret_diameter, "widest gap between two parallel lines that touch it")
    add_size("MinFeretDiameter", hulls.min_feret_diameter, "narrowest gap between two parallel lines that touch it")
    add_size("ConvexArea", hulls.area, "area of the convex hull", exponent=2)
    add_size("BoundingBoxArea", box_area, "area of the upright box around it", exponent=2)
    add_size("BoundingCircleDiameter", 2 * hulls.circle_radius, "diameter of the smallest circle around it")
    add_size("FibreLength", fiber_length, "length of the rectangle with the same area and perimeter")
    add_size("FibreWidth", perimeter / 2 - fiber_length, "width of the rectangle with the same area and perimeter")

    add_ratio = partial(_add_ratio, context)
    add_ratio("Eccentricity", eccentricity, "0 for a circle, near 1 for a line")
    add_ratio("LengthToWidth", major_axis / minor_axis, "major over minor axis")
    add_ratio("FormFactor", 4 * np.pi * area / perimeter**2, "1 for a circle, less for other shapes")
    add_ratio("Compactness", perimeter**2 / (4 * np.pi * area), "perimeter² over 4π area (Hill's P2A)")
    add_ratio("Solidity", area / hulls.area, "share of the convex hull that it fills")
    add_ratio("Extent", area / box_area, "share of the bounding box that it fills")
    add_ratio("HullAreaRatio", hulls.area / area, "area of the convex hull over its own")
    add_ratio("HullPerimeterRatio", hulls.perimeter / perimeter, "perimeter of the convex hull over its own")
    add_ratio("ShapeIndex", perimeter / (4 * np.sqrt(area)), "perimeter over 4√area; high when ragged")
    add_ratio("Density", np.sqrt(area) / (1 + np.sqrt(total_variance)), "√area over its radius; low when spindly")

    euler_numbers = _compute_euler_numbers(regions.runs, regions.run_offsets)
    context.add_feature(_FAMILY, "EulerNumber", euler_numbers, "count", "pieces minus holes")
    if context.is_full:
        angle = np.degrees(np.arctan2(2 * covariance, variance_y - variance_x) / 2)
        context.add_feature(_FAMILY, "Orientation", angle, "degrees", "angle of the major axis from the vertical")


def _measure_shape_3d(context: MeasurementContext) -> None:
    regions = context.regions
    spacing = regions.relative_spacing
    volume = regions.voxel_counts * spacing.prod()
    box_shape = regions.box_shapes * spacing
    box_volume = box_shape.prod(axis=1)
    surface_area = _estimate_surface_areas(regions)
    eigenvalues = np.linalg.eigvalsh(regions.covariances * np.outer(spacing, spacing))
    # Along an axis of length d, a solid ellipsoid has the variance d² / 20.
    minor_axis, middle_axis, major_axis = np.sqrt(20 * np.maximum(eigenvalues, 0)).T

    add_size = partial(context.add_size_feature, _FAMILY)
    add_size("Volume", volume, "volume", exponent=3)
    add_size("Surface", surface_area, "area of the surface, by Crofton's formula", exponent=2)
    add_size("EquivalentDiameter", np.cbrt(6 * volume / np.pi), "diameter of a ball of the same volume")
    add_size("MajorAxisLength", major_axis, "major axis of the ellipsoid of the same moments")
    add_size("MiddleAxisLength", middle_axis, "middle axis of the ellipsoid of the same moments")
    add_size("MinorAxisLength", minor_axis, "minor axis of the ellipsoid of the same moments")
    add_size("Height", box_shape[:, 0], "extent along z")
    add_size("BoundingBoxVolume", box_volume, "volume of the upright box around it", exponent=3)

    add_ratio = partial(_add_ratio, context)
    add_ratio("Extent", volume / box_volume, "share of the bounding box that it fills")
    add_ratio("LengthToWidth", major_axis / minor_axis, "major over minor axis")
    add_ratio("Sphericity", np.cbrt(36 * np.pi * volume**2) / surface_area, "1 for a ball, less for other shapes")


def _measure_radii(context: MeasurementContext) -> None:
    regions = context.regions
    distances = regions.sort_values(regions.boundary_distances)
    starts = regions.voxel_offsets[:-1]
    radii = {
        "Maximum": distances[regions.voxel_offsets[1:] - 1],
        "Mean": regions.sum_values(distances) / regions.voxel_counts,
        "Median": (distances[starts + (regions.voxel_counts - 1) // 2] + distances[starts + regions.voxel_counts // 2])
        / 2,
    }
    for statistic, values in radii.items():
        description = f"{statistic.lower()} distance of its pixels from the outside"
        context.add_size_feature(_FAMILY, f"{statistic}Radius", values, description)


def _add_ratio(context: MeasurementContext, measure: str, values: Array, description: str) -> None:
    context.add_feature(_FAMILY, measure, values, "ratio", description)


def _estimate_surface_areas(regions: Regions) -> Array:
    """Apply Crofton's formula: averaged over orientations, a smooth surface has 2/3 of the area of its voxel faces."""
    spacing = regions.relative_spacing
    surface_areas = np.zeros(len(regions))
    for axis in range(3):
        starts_run = np.diff(regions.label_image, axis=axis, prepend=0) != 0
        face_counts = 2 * regions.sum_values(regions.gather_values(starts_run))
        surface_areas += face_counts * spacing.prod() / spacing[axis] * 2 / 3
    return surface_areas


@compile_kernel
def _compute_perimeters(
    label_plane: Array, boundary_plane: Array, pixel_indices: Array, offsets: Array, weights: Array
) -> Array:
    """Sum `weights` over the boundary pixels `pixel_indices[offsets[k] : offsets[k + 1]]` of each object `k`."""
    height, width = label_plane.shape
    perimeters = np.zeros(len(offsets) - 1)
    for k in range(len(perimeters)):
        for index in range(offsets[k], offsets[k + 1]):
            y, x = divmod(pixel_indices[index], width)
            code = -_EDGE_NEIGHBOR_CODE  # The loops count the pixel itself as an edge neighbor.
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    if boundary_plane[row, column] and label_plane[row, column] == label_plane[y, x]:
                        code += _CORNER_NEIGHBOR_CODE if row != y and column != x else _EDGE_NEIGHBOR_CODE
            perimeters[k] += weights[code]
    return perimeters


@compile_kernel
def _compute_euler_numbers(runs: Array, run_offsets: Array) -> Array:
    """Return each object's number of runs minus its number of 8-connected pairs of runs."""
    euler_numbers = np.zeros(len(run_offsets) - 1)
    for k in range(len(euler_numbers)):
        for run in range(run_offsets[k], run_offsets[k + 1]):
            euler_numbers[k] += 1
            for other in range(run + 1, run_offsets[k + 1]):
                if runs[other, 1] > runs[run, 1] + 1:
                    break
                is_in_next_row = runs[other, 1] > runs[run, 1]
                if is_in_next_row and runs[other, 2] <= runs[run, 3] and runs[run, 2] <= runs[other, 3]:
                    euler_numbers[k] -= 1
    return euler_numbers
