"""The granular spectrum against CellProfiler's procedure, written with scikit-image and SciPy."""

import numpy as np
import pytest
from measure_fixtures import build_image, build_label_image, iterate_objects
from scipy import ndimage
from skimage import morphology


def upsample_image(image, output_shape, scales):
    coordinates = np.indices(output_shape) * np.reshape(scales, (2, 1, 1))
    return ndimage.map_coordinates(image, coordinates, order=1, mode="nearest")


def compute_expected_openings(image):
    shape = np.array(image.shape)
    subsampled = image[::4, ::4].astype(float)
    background = morphology.opening(subsampled[::4, ::4], morphology.disk(10), mode="ignore")
    background = upsample_image(background, subsampled.shape, (shape / 16 - 1) / (shape / 4 - 1))
    foreground = np.maximum(subsampled - background, 0)
    cross = morphology.disk(1)
    marker = foreground
    openings = []
    for _ in range(16):
        marker = morphology.erosion(marker, cross)
        opening = morphology.reconstruction(marker, foreground, footprint=cross)
        openings.append(upsample_image(opening, image.shape, (shape / 4 - 1) / (shape - 1)))
    return np.array([image, *openings])


@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")
@pytest.mark.parametrize("shape", [(64, 96), (203, 117)])
def test_granularity_matches_definition(shape):
    image = build_image(shape)
    openings = compute_expected_openings(image)
    for mask, row in iterate_objects(build_label_image(shape), {"DNA": image}, "granularity"):
        means = openings[:, mask].mean(axis=1)
        actual = [row[f"Granularity_{radius}_DNA"] for radius in range(1, 17)]
        np.testing.assert_allclose(actual, -100 * np.diff(means) / means[0], atol=1e-3)
