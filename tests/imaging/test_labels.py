import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from wellscope.errors import InputError
from wellscope.imaging.labels import (
    estimate_typical_diameter,
    fill_holes,
    find_border_labels,
    label_components,
    match_labels_by_overlap,
    validate_image,
    validate_label_image,
)


@pytest.mark.parametrize("shape", [(30, 30), (1, 30, 30), (4, 15, 15)])
def test_components_match_scikit_image(shape):
    mask = np.random.default_rng(0).random(shape) < 0.15
    actual = label_components(mask)
    expected = measure.label(mask)
    label_pairs = set(zip(actual.ravel(), expected.ravel(), strict=True))
    assert len(label_pairs) == actual.max() + 1 == expected.max() + 1


def test_fill_holes_matches_scipy():
    mask = np.random.default_rng(0).random((40, 40)) < 0.55
    np.testing.assert_array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))


def test_fill_holes_preserves_holes_above_max_area():
    mask = np.ones((3, 8), bool)
    mask[1, [1, 2, 4, 5, 6]] = False
    assert np.flatnonzero(~fill_holes(mask, max_area=2)[1]).tolist() == [4, 5, 6]


def test_border_labels_exclude_the_z_border():
    labels = np.zeros((3, 5, 5), int)
    labels[0, 2, 2] = 1
    labels[1, 2, -1] = 2
    labels[1, 0, 2] = 3
    assert find_border_labels(labels).tolist() == [2, 3]


def test_matching_prefers_the_largest_overlap():
    cell_labels = np.array([[1, 1, 1, 1, 2, 2]])
    nucleus_labels = np.array([[5, 0, 6, 6, 6, 0]])
    assert match_labels_by_overlap(cell_labels, nucleus_labels).tolist() == [[5, 6, 6, 6, 6, 0]]


def test_typical_diameter_is_robust_to_fragments():
    labels = np.repeat(np.arange(1, 11), [1] * 9 + [100])[None]
    assert estimate_typical_diameter(labels) == pytest.approx(2 * np.sqrt(100 / np.pi))
    assert estimate_typical_diameter(np.zeros((3, 3), int)) is None


@pytest.mark.parametrize("labels", [[1, 2], [[]], [["a"]], [[0.5]], [[-1]], [[np.nan]], [[2**31]]])
def test_invalid_label_image_is_rejected_by_name(labels):
    with pytest.raises(InputError, match=r"^nuclei .*Pass a label image"):
        validate_label_image(labels, "nuclei")


@pytest.mark.parametrize("image", [[1, 2], [[]], [["a"]], [[np.nan]], [[np.inf]], np.ones((2, 2, 2, 2))])
def test_invalid_image_is_rejected_by_name(image):
    with pytest.raises(InputError, match=r"^membrane "):
        validate_image(image, "membrane")
