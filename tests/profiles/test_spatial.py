"""Position effects, against simulated plates."""

import numpy as np

import wellscope as ws
from wellscope.profiles.spatial import build_edge_indicators

EDGE_TERMS = build_edge_indicators(*np.indices((16, 24)).reshape(2, -1))


def test_b_score_removes_row_and_column_effects():
    plate = np.random.default_rng(0).normal(size=(16, 24)) + 5 * np.arange(24) + 3 * np.arange(16)[:, None]
    plate[4, 7] += 12
    plate[0, 0] = np.nan
    scores = ws.profiles.b_score(plate)
    assert np.argwhere(np.abs(scores) > 6).tolist() == [[4, 7]]
    assert np.argwhere(np.isnan(scores)).tolist() == [[0, 0]]


def test_edge_indicators_mark_two_outer_rings():
    assert EDGE_TERMS.sum(axis=0).tolist() == [16 * 24 - 14 * 22, 14 * 22 - 12 * 20]
