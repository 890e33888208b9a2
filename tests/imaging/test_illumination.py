from dataclasses import asdict

import numpy as np
import pytest

import wellscope as ws
from wellscope.imaging.illumination import FlatField, compute_block_statistics, estimate_illumination

SIZE = 256
Y, X = np.indices((SIZE, SIZE)) / (SIZE / 2) - 1
VIGNETTING = 1 - 0.25 * (Y**2 + X**2)


@pytest.fixture(scope="module")
def cell_masks():
    return [ws.simulate.cell_field(seed, size=SIZE, count=30).masks["Cells"] > 0 for seed in range(24)]


def simulate_image(signal, seed=0):
    return (100 + np.random.default_rng(seed).poisson(VIGNETTING * signal)).astype(np.uint16)


def measure_variation(image):
    return np.ptp(image.reshape(4, SIZE // 4, 4, SIZE // 4).mean(axis=(1, 3)))


@pytest.mark.parametrize(("background", "signal", "min_reduction"), [(200, 200, 8), (200, 1100, 3), (0, 900, 3)])
def test_flat_field_removes_vignetting_over_a_camera_offset(cell_masks, background, signal, min_reduction):
    images = [simulate_image(background + 900 * mask, seed) for seed, mask in enumerate(cell_masks)]
    flat_field = estimate_illumination([compute_block_statistics(image) for image in images])
    uniform_image = simulate_image(signal)
    assert measure_variation(flat_field.correct_plane(uniform_image)) < measure_variation(uniform_image) / min_reduction


def test_uniform_illumination_has_no_flat_field():
    assert estimate_illumination([compute_block_statistics(np.full((64, 64), 100))] * 12) is None


def test_flat_field_has_the_keys_of_saved_calibrations():
    saved = {"background": (100.0,) + (0.0,) * 14, "gain": (0.5,) + (0.0,) * 14, "level": 90.0, "offset": None}
    flat_field = FlatField(**saved)
    assert asdict(flat_field) == saved
    assert flat_field.correct_plane(np.array([[0, 100, 110]], np.uint16)).tolist() == [[0, 90, 110]]
