"""Gain correction against known gains."""

import numpy as np
import pytest

import wellscope as ws
from wellscope.voxels.brightness import correct_gain, measure_brightness


def test_gain_correction_restores_categories():
    stack = ws.simulate.neuron_stack(0, size=96).stack.astype(np.float32)
    model = ws.voxels.VoxelProfiler().fit([stack]).model
    brighter_stack = list(100 + 2 * (stack - 100))
    reference = measure_brightness(list(stack))
    corrected = correct_gain(brighter_stack, measure_brightness(brighter_stack), reference, [100] * len(stack))
    assert corrected.gains == pytest.approx(2, rel=0.01)
    expected = model.classify_supervoxels(list(stack))
    assert np.mean(model.classify_supervoxels(corrected) == expected) > 0.99
    assert np.mean((model.classify_supervoxels(brighter_stack) == expected)[expected > 0]) < 0.5


def test_brightness_of_noise_is_nan():
    assert np.isnan(measure_brightness(list(np.random.default_rng(0).normal(100, 5, (1, 4, 64, 64))))).all()
