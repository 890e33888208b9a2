import numpy as np
import pytest

import wellscope as ws
from wellscope.errors import SettingsError
from wellscope.segment.spot_detection import estimate_spot_diameter


def test_spots_match_ground_truth():
    field = ws.simulate.puncta_field(0, size=256, count=7)
    assert ws.segment.score(ws.segment.spots(field.images["LC3"]), field.masks["Spots"]).f1 > 0.75


def test_edges_and_fibers_are_not_spots():
    y, x = np.indices((128, 128))
    image = 100 + 300 * (x > 80) + 300 * np.exp(-((x - 0.3 * y - 20) ** 2) / 6)
    assert not ws.segment.spots(np.random.default_rng(0).poisson(image), diameter=4.5, threshold=6).any()


def test_spots_at_different_depths_are_separated():
    z, y, x = np.indices((20, 48, 48))
    signal = sum(np.exp(-((z - center) ** 2) / 3 - ((y - 24) ** 2 + (x - 24) ** 2) / 6) for center in (4, 15))
    labels = ws.segment.spots(np.random.default_rng(0).poisson(100 + 600 * signal), diameter=4.5, spacing=(3, 1, 1))
    upper_label, between_label, lower_label = labels[[4, 10, 15], 24, 24]
    assert between_label == 0
    assert 0 < upper_label < lower_label


def test_spot_diameter_increases_with_spot_size_up_to_max_diameter():
    y, x = np.indices((160, 160))
    squared_radius = (y % 80 - 40) ** 2 + (x % 80 - 40) ** 2
    rng = np.random.default_rng(0)
    small, large = (rng.poisson(100 + 900 * np.exp(-squared_radius / (2 * sigma**2))) for sigma in (1.2, 3.5))
    assert estimate_spot_diameter([small]) <= 4.5
    assert estimate_spot_diameter([large]) == 10
    assert estimate_spot_diameter([large], max_diameter=8) == 7


def test_diameter_out_of_range_is_rejected():
    with pytest.raises(SettingsError, match="1 to 200 pixels; got 0"):
        ws.segment.spots(np.zeros((8, 8)), diameter=0)
