import numpy as np
import pytest
from scipy import ndimage

from wellscope.imaging.quality import estimate_saturation_level, measure_contrast, measure_edge_width


def simulate_disk(sigma, amplitude):
    y, x = np.indices((200, 200))
    disk = amplitude * (np.hypot(y - 100, x - 100) < 60).astype(float)
    return np.random.default_rng(0).normal(100 + ndimage.gaussian_filter(disk, sigma), 5)


def test_edge_width_increases_with_blur_and_is_independent_of_amplitude():
    dim_widths = [measure_edge_width(simulate_disk(sigma, amplitude=1000)) for sigma in (1, 2, 4)]
    bright_widths = [measure_edge_width(simulate_disk(sigma, amplitude=20_000)) for sigma in (1, 2, 4)]
    assert np.diff(dim_widths).min() > 0.5
    np.testing.assert_allclose(dim_widths, bright_widths, rtol=0.05)


def test_pure_noise_has_no_edge_width():
    assert np.isnan(measure_edge_width(simulate_disk(sigma=1, amplitude=0)))


def test_contrast_is_in_noise_standard_deviations():
    assert measure_contrast(simulate_disk(sigma=1, amplitude=500)) == pytest.approx(500 / 5, rel=0.15)


@pytest.mark.parametrize(
    ("max_value", "dtype", "expected"),
    [(9, "uint8", 255), (4095, "uint16", 4095), (4096, "uint16", 16383), (50_000, "uint16", 65535), (9, "f4", None)],
)
def test_saturation_level_follows_the_bit_depth(max_value, dtype, expected):
    assert estimate_saturation_level(max_value, dtype) == expected
