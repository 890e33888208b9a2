"""Shape classes against simulated shapes."""

import numpy as np

from wellscope.curate.controls import ControlWells
from wellscope.curate.shape_classes import classify_shapes

CONTROLS = ControlWells(np.zeros(2, int), np.array([True, False]))


def classify_treated_cells(control_count):
    rng = np.random.default_rng(0)
    areas = np.append([300, 2000, 1000, 1000], rng.normal(1000, 100, control_count))
    shape_indices = np.append([0.9, 0.9, 1.3, 2.5], rng.normal(1.3, 0.1, control_count))
    well_indices = np.repeat([1, 0], [4, control_count])
    classes = classify_shapes(areas, shape_indices, np.ones_like(areas), well_indices, CONTROLS)
    return {name: np.flatnonzero(is_member[:4]).tolist() for name, is_member in classes.items()}


def test_round_cells_are_small_and_compact_and_pseudopod_cells_irregular():
    assert classify_treated_cells(200) == {"Round": [0], "Normal": [1, 2], "Pseudopod": [3]}


def test_shape_classes_need_enough_controls():
    assert classify_treated_cells(49) == {}
