"""Intensity bounds and focus against ground truth."""

import numpy as np

from wellscope.voxels.stacks import VoxelSample, estimate_intensity_bounds, find_focused_planes


def build_sparse_stack():
    """Return noise in two channels, with bright lines in planes 3 to 5 of the first."""
    stack = np.random.default_rng(0).normal(100, 3, (2, 9, 64, 64))
    stack[0, 3:6, ::16] += 200
    return stack


def test_thresholds_exclude_noise_in_sparse_stack():
    stack = build_sparse_stack()
    bounds, thresholds = estimate_intensity_bounds([VoxelSample.from_stack(list(stack), seed=0)], 0.5)
    assert np.mean((stack >= thresholds[:, None, None, None]) == (stack > 200)) > 0.9999
    assert (bounds[:, 1] >= thresholds).all()


def test_focused_planes_exclude_noise_at_both_ends():
    assert find_focused_planes(list(build_sparse_stack()), np.array([[100, 300]] * 2)) == range(3, 6)
