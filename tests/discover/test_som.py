"""The self-organizing map, against simulated clusters."""

import numpy as np
import pytest
from cluster_fixtures import simulate_clusters
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

import wellscope as ws


@pytest.mark.parametrize("cluster_count", [3, 4])
def test_simulated_clusters_occupy_separate_contiguous_regions(cluster_count):
    values, labels = simulate_clusters(cluster_count)
    result = ws.discover.kohonen(values, side=15, steps=4000)
    # Each node is labeled with the nearest true center, which is 9 times a unit vector.
    node_labels = result.weights[..., :cluster_count].argmax(axis=2)
    np.testing.assert_array_equal(node_labels[tuple(result.coordinates.T)], labels)
    for label in range(cluster_count):
        assert ndimage.label(node_labels == label, np.ones((3, 3)))[1] == 1
    assert silhouette_score(result.coordinates, labels) > 0.35
    is_boundary = ndimage.maximum_filter(node_labels, 3) != ndimage.minimum_filter(node_labels, 3)
    assert result.u_matrix[is_boundary].mean() > 2 * result.u_matrix[~is_boundary].mean()


def test_quantization_error_is_mean_distance_to_nearest_node():
    values, _ = simulate_clusters(2)
    result = ws.discover.kohonen(values, side=6, steps=500)
    assert result.error == pytest.approx(cdist(values, result.weights.reshape(36, -1)).min(axis=1).mean(), rel=1e-4)
