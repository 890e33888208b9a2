import numpy as np
import pytest
from scipy import ndimage
from skimage import segmentation

import wellscope as ws
from wellscope.errors import InputError
from wellscope.segment.secondary import compute_distance_to_labels, is_cytoplasm_stain


def simulate_stain(mask):
    return np.random.default_rng(0).poisson(100 + 600 * ndimage.gaussian_filter(mask.astype(float), 1))


@pytest.fixture(scope="module")
def cell_pair():
    """Nuclei at x = 30 and x = 100, in cells that meet at x = 48, far from the midpoint."""
    y, x = np.indices((80, 140))
    nuclei = np.select([np.hypot(y - 40, x - 30) < 9, np.hypot(y - 40, x - 100) < 9], [3, 8])
    cells = np.zeros(nuclei.shape, int)
    cells[15:65, 10:48] = 3
    cells[15:65, 48:130] = 8
    return nuclei, cells


@pytest.mark.parametrize("has_cytoplasm_stain", [False, True])
def test_cells_meet_at_the_membrane(cell_pair, has_cytoplasm_stain):
    nuclei, expected = cell_pair
    stains = [simulate_stain(expected > 0)] if has_cytoplasm_stain else []
    membrane = simulate_stain(segmentation.find_boundaries(expected))
    labels = ws.segment.cells(nuclei, stains, membrane=membrane)
    assert (labels[20:60, 15:46] == 3).all()
    assert (labels[20:60, 50:125] == 8).all()
    assert not labels[:8].any()


def test_cells_meet_near_the_midpoint_without_a_membrane(cell_pair):
    nuclei, cells = cell_pair
    labels = ws.segment.cells(nuclei, [simulate_stain(cells > 0)])
    assert np.flatnonzero(labels[40] == 3).max() == pytest.approx(65, abs=4)


def test_cells_match_ground_truth_and_contain_their_nuclei():
    field = ws.simulate.cell_field(2)
    nuclei = field.masks["Nuclei"]
    labels = ws.segment.cells(nuclei, [field.images["GFP"]])
    assert ws.segment.score(labels, field.masks["Cells"]).f1 > 0.9
    np.testing.assert_array_equal(labels[nuclei > 0], nuclei[nuclei > 0])


def test_cells_without_stains_are_rings(cell_pair):
    nuclei, _ = cell_pair
    labels = ws.segment.cells(nuclei, diameter=18)
    np.testing.assert_array_equal(labels, segmentation.expand_labels(nuclei, 4.5))


def test_membrane_of_another_shape_is_rejected(cell_pair):
    with pytest.raises(InputError, match=r"membrane has shape \(4, 4\)"):
        ws.segment.cells(cell_pair[0], membrane=np.ones((4, 4)))


@pytest.mark.parametrize(("z_spacing", "expected_label"), [(1, 1), (5, 2)])
def test_influence_zones_follow_the_spacing(z_spacing, expected_label):
    nuclei = np.zeros((5, 3, 13), int)
    nuclei[0, 1, 0] = 1
    nuclei[4, 1, 12] = 2
    zones = ws.segment.influence_zones(nuclei, spacing=(z_spacing, 1, 1))
    assert zones.all()
    assert zones[4, 1, 1] == expected_label


def test_cytoplasm_stain_is_distinguished_from_a_nuclear_stain(cell_pair):
    nuclei, cells = cell_pair
    distance = compute_distance_to_labels(nuclei, (1, 1, 1))
    assert is_cytoplasm_stain(simulate_stain(cells > 0), nuclei, distance, 18)
    assert not is_cytoplasm_stain(simulate_stain(nuclei > 0), nuclei, distance, 18)
