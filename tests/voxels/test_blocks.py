"""Block histograms and block categories against NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from wellscope.voxels.blocks import classify_blocks, compute_block_frequencies, iterate_block_counts


@pytest.mark.parametrize("block_shape", [(1, 1, 1), (2, 4, 4), (3, 5, 7), (9, 40, 40)])
def test_block_counts_match_definition(block_shape):
    categories = np.random.default_rng(0).integers(0, 6, (7, 23, 31), np.uint8)
    categories[:, :12, 14:] = 0
    z, y, x = np.indices(categories.shape) // np.reshape(block_shape, (3, 1, 1, 1))
    expected = np.zeros((z.max() + 1, y.max() + 1, x.max() + 1, 6), int)
    np.add.at(expected, (z, y, x, categories), 1)
    np.testing.assert_array_equal(list(iterate_block_counts(categories, block_shape, 5)), expected)


@pytest.mark.parametrize("count_background", [False, True])
def test_block_categories_are_nearest_centroids(count_background):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, [40, 10, 10, 10, 10], (12, 15, 5)).astype(np.uint16)
    is_foreground = counts[..., 0] <= counts[..., 1:].sum(axis=-1)
    histograms = counts[is_foreground] if count_background else counts[is_foreground][:, 1:]
    fractions = histograms / histograms.sum(axis=1, keepdims=True)
    centroids = rng.dirichlet(np.ones(fractions.shape[1]), 6)
    expected = np.zeros((12, 15), int)
    expected[is_foreground] = cdist(fractions, centroids).argmin(axis=1) + 1
    np.testing.assert_allclose(compute_block_frequencies(counts, count_background).fractions, fractions, rtol=1e-6)
    np.testing.assert_array_equal(classify_blocks(counts, centroids, count_background), expected)
