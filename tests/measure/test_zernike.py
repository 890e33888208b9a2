"""Zernike moments against their definition in polar coordinates."""

import numpy as np
import pytest
from measure_fixtures import build_image, build_label_image, iterate_objects
from scipy.special import eval_jacobi

from wellscope.measure.hulls import compute_convex_hulls
from wellscope.measure.regions import Regions
from wellscope.measure.zernike import ZERNIKE_ORDERS, compute_zernike_magnitudes


def test_disk_has_only_lowest_moment():
    disk = (np.hypot(*(np.indices((81, 81)) - 40)) <= 35).astype(int)
    [(_, row)] = iterate_objects(disk, {}, "zernike")
    moments = [row[f"AreaShape_Zernike_{n}_{m}"] for n, m in ZERNIKE_ORDERS]
    assert moments[0] == pytest.approx(1, abs=0.02)
    assert max(moments[1:]) < 0.02


def test_weighted_moments_match_jacobi_polynomials():
    label_image = build_label_image()
    image = build_image() / 1024
    regions = Regions(label_image[None])
    hulls = compute_convex_hulls(regions)
    actual = compute_zernike_magnitudes(regions, regions.gather_values(image))
    for index, label in enumerate(regions.ids):
        y, x = np.nonzero(label_image == label)
        radius = hulls.circle_radius[index]
        points = (x - hulls.circle_x[index] + 1j * (y - hulls.circle_y[index])) / radius
        polynomials = [points**m * eval_jacobi((n - m) // 2, m, 0, 1 - 2 * abs(points) ** 2) for n, m in ZERNIKE_ORDERS]
        np.testing.assert_allclose(actual[index], abs(polynomials @ image[y, x]) / (np.pi * radius**2), atol=1e-9)
