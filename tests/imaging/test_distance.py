import numpy as np
import pytest
from scipy import ndimage

from wellscope.imaging.distance import compute_distance_transform


@pytest.mark.parametrize("depth", [1, 7])
@pytest.mark.parametrize("spacing", [(1.0, 1.0, 1.0), (2.5, 0.6, 0.4)])
@pytest.mark.parametrize("block_size", [1, 6])
def test_distance_transform_matches_scipy_for_touching_objects(depth, spacing, block_size):
    labels = np.random.default_rng(0).integers(0, 3, (depth, 4, 5)).repeat(block_size, 1).repeat(block_size, 2)
    dimension_count = 3 if depth > 1 else 2
    interior = (slice(1, -1),) * dimension_count
    expected = np.zeros(labels.shape)
    for label in (1, 2):
        padded_mask = np.pad((labels == label).reshape(labels.shape[-dimension_count:]), 1)
        expected += ndimage.distance_transform_edt(padded_mask, spacing[-dimension_count:])[interior]
    np.testing.assert_allclose(compute_distance_transform(labels, spacing), expected, rtol=1e-5)
