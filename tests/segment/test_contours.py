import numpy as np
import pytest

import wellscope as ws
from wellscope.segment.contours import estimate_organoid_diameter, find_plane_range


def test_hollow_and_solid_organoids_match_ground_truth():
    y, x = np.indices((200, 300))
    radius = np.hypot(y - 100, x % 150 - 75)
    expected = np.where(radius < 40, 1 + x // 150, 0)
    is_lumen = (expected == 1) & (radius < 28)
    image = np.random.default_rng(0).poisson(100 + 500 * ((expected > 0) & ~is_lumen))
    diameter = estimate_organoid_diameter(image)
    assert diameter == pytest.approx(80, rel=0.1)
    assert ws.segment.score(ws.segment.organoid_contours(image, diameter), expected).f1_by_iou[0.8] == 1


def test_noise_has_no_organoids():
    assert estimate_organoid_diameter(np.random.default_rng(0).poisson(100, (128, 128))) is None


def test_plane_range_ignores_rare_planes():
    assert find_plane_range(np.repeat([0, 8, 11, 19], [1, 50, 50, 1]), depth=20) == (6, 13)
