import numpy as np

import wellscope as ws

Y, X = np.indices((60, 120))
ZONES = np.where(X < 60, 2, 5)
RADIUS = np.hypot(Y - 30, X % 60 - 30)
NUCLEI = np.where(RADIUS < 12, ZONES, 0)


def add_noise(image):
    return np.random.default_rng(0).normal(image, 4)


def test_local_nuclei_include_a_strong_middle_class_and_exclude_a_weak_one():
    bright_nucleus_with_foci = np.select([RADIUS < 5, RADIUS < 12], [2000, 1000], 50)
    dim_nucleus_with_bleed_through = np.select([RADIUS < 12, RADIUS < 22], [300, 150], 50)
    image = add_noise(np.where(ZONES == 2, bright_nucleus_with_foci, dim_nucleus_with_bleed_through))
    labels = ws.segment.local_nuclei(image, ZONES, strong=500)
    assert ws.segment.score(labels, NUCLEI).f1_by_iou[0.9] == 1
    assert labels[30, [30, 90]].tolist() == [2, 5]


def test_local_vesicles_adapt_to_each_zone_and_exclude_nuclei():
    expected = (Y % 10 < 2) & (X % 10 < 2) & (NUCLEI == 0)
    # The vesicles of zone 2 are dimmer than the cytoplasm of zone 5, so no global threshold separates them.
    image = np.where(ZONES == 2, 100, 400) * np.where(expected, 2, 1)
    image[NUCLEI > 0] = 5000
    np.testing.assert_array_equal(ws.segment.local_vesicles(add_noise(image), ZONES, NUCLEI), expected)


def test_pixels_outside_all_zones_are_background():
    zones = np.where(ZONES == 2, 2, 0)
    image = add_noise(50 + 900 * (NUCLEI > 0))
    for result in (ws.segment.local_nuclei(image, zones, 500), ws.segment.local_vesicles(image, zones, 0 * zones)):
        assert result[zones > 0].any()
        assert not result[zones == 0].any()
