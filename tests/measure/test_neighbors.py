"""Neighbor features against distance transforms and pairwise distances."""

import numpy as np
import pytest
from measure_fixtures import build_label_image, iterate_objects
from scipy import ndimage


def find_boundary(mask):
    """Return the voxels at the image border, or with another label among 8 neighbors in the plane and 2 along Z."""
    is_interior = ndimage.binary_erosion(mask, np.ones((1, 3, 3)))
    is_interior &= ndimage.binary_erosion(mask, np.ones((3, 1, 1)), border_value=1)
    return mask & ~is_interior


@pytest.mark.parametrize(("distance", "suffix"), [(1, "Adjacent"), (2, "2"), (5, "5")])
@pytest.mark.parametrize("shape", [(1, 72, 90), (9, 30, 40)])
def test_contacts_match_distance_transform(shape, distance, suffix):
    label_image = build_label_image(shape)
    spacing = (2, 1, 1)
    sampling = spacing if distance > 1 else 1
    options = {"spacing": spacing, "neighbor_distances": {"Cells": distance}}
    neighbor_counts = []
    for mask, row in iterate_objects(label_image, {}, "neighbours", **options):
        is_other_object = (label_image > 0) & ~mask
        is_within_distance = ndimage.distance_transform_edt(~mask, sampling) <= distance
        has_contact = ndimage.distance_transform_edt(~is_other_object, sampling) <= distance + 0.5
        neighbor_counts.append(len(np.unique(label_image[is_other_object & is_within_distance])))
        assert row[f"Neighbors_NumberOfNeighbors_{suffix}"] == neighbor_counts[-1]
        assert row[f"Neighbors_PercentTouching_{suffix}"] == pytest.approx(
            100 * has_contact[find_boundary(mask)].mean()
        )
    assert any(neighbor_counts)


def test_closest_centroids_of_right_triangle():
    label_image = np.zeros((4, 5), int)
    label_image[[0, 3, 0], [0, 0, 4]] = [1, 2, 3]
    measures = ["FirstClosestDistance", "SecondClosestDistance", "AngleBetweenNeighbors"]
    rows = [row for _, row in iterate_objects(label_image, {}, "neighbours", spacing=2)]
    actual = [[row[f"Neighbors_{measure}_Adjacent"] for measure in measures] for row in rows]
    np.testing.assert_allclose(actual, [[6, 8, 90], [6, 10, 53.1301], [8, 10, 36.8699]], rtol=1e-5)


def test_single_object_has_no_closest_distance():
    [(_, row)] = iterate_objects(np.ones((3, 3), int), {}, "neighbours")
    assert row["Neighbors_NumberOfNeighbors_Adjacent"] == 0
    assert np.isnan(row["Neighbors_FirstClosestDistance_Adjacent"])
