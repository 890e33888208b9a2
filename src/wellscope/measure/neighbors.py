"""The neighbors of each object within its own object set."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureRole
from wellscope.imaging.compiled import compile_kernel
from wellscope.measure.context import MeasurementContext
from wellscope.measure.regions import Regions

_FAMILY = "Neighbors"
_CONTACT_MARGIN_PX = 0.5
"""As in CellProfiler, `PercentTouching` uses a radius that exceeds the neighbor distance by this margin."""


def measure_neighbors(context: MeasurementContext) -> None:
    """Add the `Neighbors` features to `context`, unless its `neighbor_distance` is None.

    The distances to the closest centroids, and the angle between them, are undefined if the set has too few objects.
    """
    distance = context.neighbor_distance
    if distance is None:
        return
    regions = context.regions
    suffix = "Adjacent" if distance == 1 else str(distance)
    relation = "touching" if distance == 1 else f"within {distance} pixels"
    add_feature = partial(context.add_feature, _FAMILY, role=FeatureRole.NEIGHBORHOOD)
    add_size = partial(context.add_size_feature, _FAMILY, role=FeatureRole.NEIGHBORHOOD)

    offsets, is_within_distance = _build_neighbor_offsets(regions, distance)
    neighbor_counts, contact_fractions = _count_contacts(
        regions.label_image, regions.runs, regions.run_offsets, offsets, is_within_distance
    )
    add_feature(f"NumberOfNeighbors_{suffix}", neighbor_counts, "count", f"number of others {relation}")
    description = f"share of its outline with another {relation}"
    add_feature(f"PercentTouching_{suffix}", 100 * contact_fractions, "%", description)

    distances, angles = _find_closest_centroids(regions.centroids * regions.relative_spacing)
    add_size(f"FirstClosestDistance_{suffix}", distances[:, 0], "distance to the nearest centre")
    add_size(f"SecondClosestDistance_{suffix}", distances[:, 1], "distance to the second nearest centre")
    add_feature(f"AngleBetweenNeighbors_{suffix}", angles, "degrees", "angle between its two nearest neighbours")


def _build_neighbor_offsets(regions: Regions, distance: int) -> tuple[Array, Array]:
    """Return the (z, y, x) offsets within the contact radius, and whether each is also within `distance`."""
    steps = np.arange(-distance, distance + 1)
    z_steps = [0] if regions.is_2d else steps
    offsets = np.stack(np.meshgrid(z_steps, steps, steps, indexing="ij"), axis=-1).reshape(-1, 3)
    spacing = regions.relative_spacing if distance > 1 else 1  # Adjacency does not depend on the voxel size.
    lengths = np.linalg.norm(offsets * spacing, axis=1)
    is_contact = lengths <= distance + _CONTACT_MARGIN_PX
    return offsets[is_contact], lengths[is_contact] <= distance


def _find_closest_centroids(centroids: Array) -> tuple[Array, Array]:
    """Return the distances (objects, 2) to the two closest other centroids, and the angle between them in degrees."""
    distances, indices = (np.asarray(result) for result in KDTree(centroids).query(centroids, [2, 3]))
    padded_centroids = np.vstack([centroids, np.full(3, np.nan)])  # A missing neighbor has the index len(centroids).
    first_vectors = padded_centroids[indices[:, 0]] - centroids
    second_vectors = padded_centroids[indices[:, 1]] - centroids
    cosines = (first_vectors * second_vectors).sum(axis=1) / distances.prod(axis=1)
    return distances, np.degrees(np.arccos(np.clip(cosines, -1, 1)))


@compile_kernel
def _count_contacts(
    label_image: Array, runs: Array, run_offsets: Array, offsets: Array, is_within_distance: Array
) -> Array:
    """Return (2, objects): the neighbor count, and the fraction of boundary voxels with another label at `offsets`."""
    depth, height, width = label_image.shape
    result = np.zeros((2, len(run_offsets) - 1))
    neighbor_labels = np.empty(len(run_offsets), np.int32)
    for k in range(len(run_offsets) - 1):
        neighbor_count = boundary_count = contact_count = 0
        for run in range(run_offsets[k], run_offsets[k + 1]):
            z, y = runs[run, 0], runs[run, 1]
            start, stop = runs[run, 2], runs[run, 3]
            label = label_image[z, y, start]
            previous_y = label_image[z, max(y - 1, 0)]
            next_y = label_image[z, min(y + 1, height - 1)]
            previous_z = label_image[max(z - 1, 0), y]
            next_z = label_image[min(z + 1, depth - 1), y]
            for x in range(start, stop):
                if start < x < stop - 1 and 0 < y < height - 1:
                    left, center, right = np.uint64(x - 1), np.uint64(x), np.uint64(x + 1)
                    difference = (previous_y[left] ^ label) | (previous_y[center] ^ label) | (previous_y[right] ^ label)
                    difference |= (next_y[left] ^ label) | (next_y[center] ^ label) | (next_y[right] ^ label)
                    difference |= (previous_z[center] ^ label) | (next_z[center] ^ label)
                    if not difference:  # An interior voxel.
                        continue
                boundary_count += 1
                has_contact = False
                for index in range(len(offsets)):
                    # A negative coordinate wraps around, so one comparison checks both bounds.
                    other_z = np.uint64(z + offsets[index, 0])
                    other_y = np.uint64(y + offsets[index, 1])
                    other_x = np.uint64(x + offsets[index, 2])
                    if other_z >= np.uint64(depth) or other_y >= np.uint64(height) or other_x >= np.uint64(width):
                        continue
                    other_label = label_image[other_z, other_y, other_x]
                    if (other_label != 0) & (other_label != label):
                        has_contact = True
                        is_new_neighbor = is_within_distance[index]
                        for neighbor in range(neighbor_count):
                            is_new_neighbor &= neighbor_labels[neighbor] != other_label
                        if is_new_neighbor:
                            neighbor_labels[neighbor_count] = other_label
                            neighbor_count += 1
                contact_count += has_contact
        result[0, k] = neighbor_count
        result[1, k] = contact_count / boundary_count
    return result
