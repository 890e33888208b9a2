"""The radial distribution against its definition, with scikit-image's geodesic distances."""

import numpy as np
import pytest
from measure_fixtures import build_image, build_label_image, iterate_objects
from scipy import ndimage
from skimage.graph import MCP_Geometric


def build_spiral():
    """Return an object whose shortest paths reverse their vertical direction several times."""
    label_image = np.zeros((72, 90), int)
    angles = np.linspace(0, 7 * np.pi, 2000)
    rows = (36 + 1.4 * angles * np.sin(angles)).astype(int)
    columns = (45 + 1.8 * angles * np.cos(angles)).astype(int)
    label_image[rows, columns] = 1
    return ndimage.binary_dilation(label_image).astype(int)


def compute_expected_features(mask, image):
    boundary_distances = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    center = np.unravel_index(boundary_distances.argmax(), mask.shape)
    center_distances, _ = MCP_Geometric(np.where(mask, 1.0, np.inf)).find_costs([center])
    is_reachable = np.isfinite(center_distances)
    distances = center_distances[is_reachable]
    rings = (4 * distances / (distances + boundary_distances[is_reachable] + 0.001)).astype(int)
    dy, dx = (np.argwhere(is_reachable) - center).T
    wedges = np.ravel_multi_index([dy > 0, dx > 0, np.abs(dy) > np.abs(dx)], (2, 2, 2))
    values = image[is_reachable].astype(float)
    expected = {}
    for ring in range(4):
        is_in_ring = rings == ring
        ring_values = values[is_in_ring]
        wedge_means = [values[is_in_ring & (wedges == wedge)].mean() for wedge in np.unique(wedges[is_in_ring])]
        suffix = f"DNA_{ring + 1}of4"
        expected[f"FracAtD_{suffix}"] = ring_values.sum() / values.sum()
        expected[f"MeanFrac_{suffix}"] = ring_values.mean() / values.mean() if wedge_means else 0
        expected[f"RadialCV_{suffix}"] = np.std(wedge_means) / np.mean(wedge_means) if wedge_means else 0
    return expected


@pytest.mark.parametrize("build_labels", [build_label_image, build_spiral])
def test_radial_distribution_matches_definition(build_labels):
    image = build_image()
    for mask, row in iterate_objects(build_labels(), {"DNA": image}, "radial"):
        expected = compute_expected_features(mask, image)
        assert {name: row[f"RadialDistribution_{name}"] for name in expected} == pytest.approx(expected)
