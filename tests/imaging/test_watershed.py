import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import segmentation

from wellscope.imaging.watershed import compute_plane_distance, find_markers, run_watershed, split_clumps

SHAPES = [(20, 23), (5, 9, 11)]


def generate_distinct_heights(rng, shape):
    return 1.0 + rng.permutation(np.prod(shape)).reshape(shape)


@given(st.integers(0, 2**16))
def test_watershed_fills_exactly_the_components_with_markers(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((20, 20)) < 0.7
    markers = np.where(mask & (rng.random((20, 20)) < 0.02), np.arange(400).reshape(20, 20), 0)
    labels = run_watershed(rng.random((20, 20)), markers, mask)
    components, _ = ndimage.label(mask)
    np.testing.assert_array_equal(labels > 0, np.isin(components, components[markers > 0]))
    assert all(ndimage.label(labels == label)[1] == 1 for label in markers[markers > 0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(3))
def test_watershed_matches_scikit_image(shape, seed):
    rng = np.random.default_rng(seed)
    height = generate_distinct_heights(rng, shape)
    mask = rng.random(shape) < 0.9
    # Markers start to flood simultaneously, so they are far enough apart to have no neighbor in common.
    grid = (slice(1, None, 7),) * len(shape)
    markers = np.zeros(shape, np.int32)
    markers[grid] = 1 + np.arange(markers[grid].size).reshape(markers[grid].shape)
    height[grid] = 0
    mask[grid] = True
    expected = segmentation.watershed(height, markers, mask=mask)
    np.testing.assert_array_equal(run_watershed(height, markers, mask), expected)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("saddle_ratio", [0.3137, 0.8513, 0.9719])
def test_markers_match_the_definition_of_prominence(shape, saddle_ratio):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < 0.8
    height = np.where(mask, generate_distinct_heights(rng, shape), 0)
    expected = np.zeros(shape, bool)
    for index in map(tuple, np.argwhere(mask)):
        components, _ = ndimage.label(height >= saddle_ratio * height[index])
        expected[index] = height[components == components[index]].max() == height[index]
    markers = find_markers(height, mask, saddle_ratio)
    np.testing.assert_array_equal(markers > 0, expected)
    assert sorted(markers[expected]) == list(range(1, expected.sum() + 1))


def test_plane_distance_approximates_the_euclidean_distance_in_each_plane():
    mask = np.random.default_rng(0).random((2, 40, 40)) > 0.01
    expected = [ndimage.distance_transform_edt(plane) for plane in mask]
    np.testing.assert_allclose(compute_plane_distance(mask), expected, rtol=0.03)


@pytest.mark.parametrize(("separation", "expected_count"), [(6, 1), (21, 2)])
def test_split_clumps_splits_only_at_a_constriction(separation, expected_count):
    y, x = np.indices((40, 64))
    mask = (np.hypot(y - 20, x - 20) < 12) | (np.hypot(y - 20, x - 20 - separation) < 12)
    labels = split_clumps(mask, diameter=24)
    assert labels.max() == expected_count
    np.testing.assert_array_equal(labels > 0, mask)
