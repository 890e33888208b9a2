import numpy as np
from scipy import ndimage

from wellscope.imaging.focus import project_best_focus


def test_best_focus_selects_the_sharp_plane_of_each_region():
    texture = 1000 * ndimage.gaussian_filter(np.random.default_rng(0).random((60, 120)), 1)
    stack = np.stack([ndimage.gaussian_filter(texture, 5)] * 3).astype(np.float32)
    stack[0, :, :60] = texture[:, :60]
    stack[2, :, 60:] = texture[:, 60:]
    projection = project_best_focus(iter(stack))
    assert np.mean(projection.plane_indices[:, :45] == 0) > 0.95
    assert np.mean(projection.plane_indices[:, 75:] == 2) > 0.95
    np.testing.assert_array_equal(projection.image, np.choose(projection.plane_indices, stack))
