"""Convex hulls against Qhull and OpenCV."""

import cv2
import numpy as np
import pytest
from measure_fixtures import build_label_image
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from wellscope.measure.hulls import compute_convex_hulls
from wellscope.measure.regions import Regions


def test_hulls_match_qhull_and_opencv():
    label_image = build_label_image()
    regions = Regions(label_image[None])
    hulls = compute_convex_hulls(regions)
    for index, label in enumerate(regions.ids):
        points = np.argwhere(label_image == label)
        hull = ConvexHull(points)
        widths = np.ptp(points @ hull.equations[:, :2].T, axis=0)
        center, radius = cv2.minEnclosingCircle(points.astype(np.float32))
        assert hulls.perimeter[index] == pytest.approx(hull.area)  # Qhull's area is the perimeter in 2D.
        assert hulls.max_feret_diameter[index] == pytest.approx(pdist(points).max())
        assert hulls.min_feret_diameter[index] == pytest.approx(widths.min())
        assert hulls.circle_radius[index] == pytest.approx(radius, abs=1e-2)
        assert (hulls.circle_y[index], hulls.circle_x[index]) == pytest.approx(center, abs=1e-2)


def test_pixel_and_line_have_zero_width():
    hulls = compute_convex_hulls(Regions(np.int32([[[1, 0, 2, 2, 2]]])))
    assert hulls.area.tolist() == [1, 3]
    assert hulls.max_feret_diameter.tolist() == [0, 2]
    assert hulls.min_feret_diameter.tolist() == [0, 0]
