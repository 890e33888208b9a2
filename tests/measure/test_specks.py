"""Speck counts against ground truth."""

import numpy as np
from measure_fixtures import iterate_objects


def test_spots_and_fibers_are_counted_in_their_object():
    label_image = np.zeros((60, 120), int)
    label_image[:, :45] = 4
    label_image[:, 45:90] = 9
    image = np.random.default_rng(0).normal(100, 2, label_image.shape)
    for y, x in [(10, 10), (30, 30), (50, 10), (10, 70), (30, 105)]:
        image[y : y + 2, x : x + 2] += 400
    image[40, 55:80] += 400
    rows = [row for _, row in iterate_objects(label_image, {"GFP": image}, "specks")]
    assert [(row["Specks_SpotCount_GFP"], row["Specks_FibreCount_GFP"]) for row in rows] == [(3, 0), (1, 1)]
