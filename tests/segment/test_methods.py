import numpy as np
import pytest

import wellscope as ws
from wellscope.errors import SettingsError

METHODS = ["network", "threshold"]


@pytest.mark.parametrize("method", METHODS)
def test_nuclei_are_detected_at_any_offset_and_scale(method):
    field = ws.simulate.cell_field(9)
    labels = ws.segment.nuclei(field.images["DNA"] / 70 + 500, method=method)
    assert ws.segment.score(labels, field.masks["Nuclei"]).f1 > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_noise_and_constant_images_have_no_nuclei(method):
    assert not ws.segment.nuclei(np.random.default_rng(0).poisson(100, (200, 200)), method=method).any()
    assert ws.segment.nucleus_diameter(np.full((20, 20), 7), method=method) is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("diameter", [14, 36])
def test_nucleus_diameter_matches_ground_truth(method, diameter):
    field = ws.simulate.cell_field(1, size=16 * diameter, count=25, diameter=diameter)
    areas = np.bincount(field.masks["Nuclei"].ravel())[1:]
    expected = 2 * np.sqrt(np.median(areas) / np.pi)
    assert ws.segment.nucleus_diameter(field.images["DNA"], method=method) == pytest.approx(expected, rel=0.15)


def test_large_nuclei_are_detected_without_a_diameter():
    field = ws.simulate.cell_field(3, size=900, count=16, diameter=110)
    assert ws.segment.score(ws.segment.nuclei(field.images["DNA"]), field.masks["Nuclei"]).f1 > 0.9


def test_nuclei_are_detected_in_an_anisotropic_stack():
    field = ws.simulate.nuclei_stack(0, size=96, depth=24, count=8)
    labels = ws.segment.nuclei(field.images["DNA"], spacing=(2, 1, 1))
    assert ws.segment.score(labels, field.masks["Nuclei"]).f1 > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "treshold"}, "Did you mean 'threshold'"),
        ({"method": "treshold", "diameter": 20}, "Did you mean 'threshold'"),
        ({"diameter": 2}, "3 to 2000 pixels; got 2"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(SettingsError, match=message):
        ws.segment.nuclei(np.zeros((20, 20)), **options)
