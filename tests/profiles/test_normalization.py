"""Centering and scaling, against simulated blocks."""

import numpy as np
import pytest

from wellscope.profiles.normalization import compute_block_medians, compute_pooled_scale

BLOCKS = np.arange(600) // 150
IS_REFERENCE = np.arange(600) % 3 > 0


def test_pooled_scale_is_robust_to_block_offsets_and_outliers():
    values = np.random.default_rng(0).normal(100 * BLOCKS, 2)[:, None]
    values[1] = 1e6
    centered = values - compute_block_medians(values, BLOCKS, IS_REFERENCE)
    scale, uses_all_wells = compute_pooled_scale(centered, BLOCKS, IS_REFERENCE, np.array([150]))
    assert scale.item() == pytest.approx(2, rel=0.1)
    assert not uses_all_wells.any()


def test_feature_constant_in_reference_is_scaled_by_all_wells():
    centered = np.column_stack([np.where(IS_REFERENCE, 0.0, 3.0), np.zeros(600)])
    scale, uses_all_wells = compute_pooled_scale(centered, BLOCKS, IS_REFERENCE, np.ones(2))
    np.testing.assert_allclose(scale, [np.sqrt(3), np.nan])
    assert uses_all_wells.tolist() == [True, False]
