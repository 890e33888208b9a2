"""Run-length regions against NumPy and scikit-image."""

import numpy as np
import pytest
from measure_fixtures import build_label_image
from skimage.segmentation import find_boundaries

from wellscope.measure.regions import IMAGE_BORDER, LABEL_BOUNDARY, Regions

SHAPES = [(1, 72, 90), (9, 30, 40)]


@pytest.mark.parametrize("shape", SHAPES)
def test_regions_match_voxel_coordinates(shape):
    label_image = build_label_image(shape)
    regions = Regions(label_image)
    assert regions.ids.tolist() == np.unique(label_image)[1:].tolist()
    for index, voxel_indices in enumerate(np.split(regions.voxel_indices, regions.voxel_offsets[1:-1])):
        mask = label_image == regions.ids[index]
        coordinates = np.argwhere(mask)
        np.testing.assert_array_equal(voxel_indices, np.flatnonzero(mask))
        np.testing.assert_array_equal(
            regions.bounding_boxes[index], [coordinates.min(axis=0), coordinates.max(axis=0) + 1]
        )
        np.testing.assert_allclose(regions.centroids[index], coordinates.mean(axis=0))
        np.testing.assert_allclose(regions.covariances[index], np.cov(coordinates.T, bias=True), atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_boundary_image_matches_scikit_image(shape):
    label_image = build_label_image(shape)
    expected = np.full(shape, IMAGE_BORDER)
    expected[:, 1:-1, 1:-1] = 0
    expected[find_boundaries(label_image)] = LABEL_BOUNDARY
    np.testing.assert_array_equal(Regions(label_image).boundary_image, expected)
