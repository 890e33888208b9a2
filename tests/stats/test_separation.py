"""Separation of controls, against hand-computed values and simulated wells."""

import numpy as np
import pytest

import wellscope as ws


def test_separation_matches_definitions():
    metrics = ws.stats.separation(np.array([18, 20, 22]), np.array([1, 2, 3]))
    assert metrics.z_prime == pytest.approx(0.5)
    assert metrics.robust_z_prime == pytest.approx(1 - 0.5 * 1.4826)
    assert metrics.ssmd == pytest.approx(18 / np.sqrt(5))
    assert (metrics.cv_control, metrics.cv_negative, metrics.signal_to_background) == (0.1, 0.5, 10)


def test_z_prime_interval_covers_ground_truth():
    rng = np.random.default_rng(0)
    results = [ws.stats.separation(rng.normal(18, 2, 8), rng.normal(0, 1, 8)) for _ in range(400)]
    assert 0.9 < np.mean([metrics.z_prime_low < 0.5 < metrics.z_prime_high for metrics in results]) < 0.99


def test_z_prime_of_equal_means_is_nan():
    assert np.isnan(ws.stats.separation(np.array([1, 3]), np.array([0, 4])).z_prime)
