import numpy as np
import pytest
from scipy import ndimage

from wellscope.inference.tiling import Tiling, predict_tiled


@pytest.mark.parametrize("shape", [(1, 1), (5, 70), (32, 32), (33, 64), (101, 67)])
def test_tiled_prediction_equals_untiled_prediction(shape):
    plane = np.random.default_rng(0).random(shape, np.float32)
    tile_shapes = []

    def apply_filters(image):
        return np.stack([ndimage.uniform_filter(image, 9), ndimage.maximum_filter(image, 9)])

    def predict(tile):
        tile_shapes.append(tile.shape)
        return apply_filters(tile)

    actual = predict_tiled(predict, plane, Tiling(max_size=32, margin=4, stride=8), channel_count=2)
    np.testing.assert_allclose(actual, apply_filters(plane), rtol=1e-5)
    assert not np.mod(tile_shapes, 8).any()
    assert np.max(tile_shapes) <= 32 + 2 * 4
