import numpy as np
import pytest
from scipy import ndimage

from wellscope.imaging.filters import blur, estimate_background, estimate_noise_std, rescale


@pytest.mark.parametrize(("shape", "sigma"), [((40, 50), 1.5), ((9, 30, 30), (1.0, 2.0, 1.5)), ((120, 150), 12)])
def test_blur_matches_scipy(shape, sigma):
    image = np.random.default_rng(0).random(shape)
    np.testing.assert_allclose(blur(image, sigma), ndimage.gaussian_filter(image, sigma), atol=3e-3)


def test_rescale_averages_blocks():
    image = np.random.default_rng(0).random((12, 18))
    np.testing.assert_allclose(rescale(image, 1 / 3), image.reshape(4, 3, 6, 3).mean(axis=(1, 3)), rtol=1e-6)


def test_background_preserves_a_gradient_and_excludes_narrow_objects():
    y, x = np.indices((200, 200))
    background = 100 + 0.2 * x
    image = background + 500 * (np.hypot(y - 100, x - 100) < 8)
    np.testing.assert_allclose(estimate_background(image, 60)[60:140, 60:140], background[60:140, 60:140], atol=4)


def test_noise_estimate_is_independent_of_a_gradient():
    image = np.random.default_rng(0).normal(50 * np.arange(200), 7, (200, 200))
    assert estimate_noise_std(image) == pytest.approx(7, rel=0.03)
