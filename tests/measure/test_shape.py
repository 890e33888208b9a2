"""Shape features against scikit-image, SciPy and analytic solids."""

import numpy as np
import pytest
from measure_fixtures import build_label_image, iterate_objects
from scipy import ndimage
from skimage.measure import regionprops

import wellscope as ws
from wellscope.errors import InputError


@pytest.mark.parametrize(
    ("measure", "property_name"),
    [
        ("Area", "area"),
        ("Perimeter", "perimeter"),
        ("Solidity", "solidity"),
        ("ConvexArea", "area_convex"),
        ("Extent", "extent"),
        ("Eccentricity", "eccentricity"),
        ("MajorAxisLength", "axis_major_length"),
        ("MinorAxisLength", "axis_minor_length"),
        ("EulerNumber", "euler_number"),
    ],
)
def test_shape_matches_scikit_image(measure, property_name):
    label_image = build_label_image()
    actual = [row[f"AreaShape_{measure}"] for _, row in iterate_objects(label_image, {}, "shape")]
    np.testing.assert_allclose(actual, [region[property_name] for region in regionprops(label_image)], rtol=1e-5)


def test_euler_number_subtracts_holes():
    label_image = np.ones((5, 9), int)
    label_image[2, [2, 4, 6]] = 0
    assert ws.measure.objects({"Cells": label_image})["Cells_AreaShape_EulerNumber"].item() == -2


def test_radii_match_distance_transform():
    for mask, row in iterate_objects(build_label_image(), {}, "shape", spacing=0.5):
        distances = ndimage.distance_transform_edt(np.pad(mask, 1), sampling=0.5)[1:-1, 1:-1][mask]
        actual = [row[f"AreaShape_{statistic}Radius"] for statistic in ("Maximum", "Mean", "Median")]
        assert actual == pytest.approx([distances.max(), distances.mean(), np.median(distances)], rel=1e-5)


def test_3d_features_use_spacing():
    z, y, x = np.indices((21, 61, 61))
    ball = (np.sqrt((3 * (z - 10)) ** 2 + (y - 30) ** 2 + (x - 30) ** 2) <= 24).astype(int)
    table = ws.measure.objects({"Cells": ball}, {"DNA": ball * 5}, features="full", spacing=(1.5, 0.5, 0.5))
    row = table.row(0, named=True)
    assert row["Cells_AreaShape_Volume"] == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.02)
    assert row["Cells_AreaShape_Surface"] == pytest.approx(4 * np.pi * 12**2, rel=0.03)
    assert row["Cells_AreaShape_MajorAxisLength"] == pytest.approx(row["Cells_AreaShape_MinorAxisLength"], rel=0.05)


def test_2d_shape_rejects_nonsquare_pixels():
    with pytest.raises(InputError, match="square pixels"):
        ws.measure.objects({"Cells": np.ones((3, 3), int)}, spacing=(1, 2))
