"""The rules for the number of clusters, against simulated and public ground truth."""

import numpy as np
import pytest
from cluster_fixtures import load_labeled_points, simulate_clusters
from sklearn.metrics import adjusted_rand_score, homogeneity_score

import wellscope as ws
from wellscope.errors import InputError, SettingsError


@pytest.mark.parametrize("cluster_count", [1, 2, 5])
def test_separation_rule_recovers_simulated_clusters(cluster_count):
    values, labels = simulate_clusters(cluster_count)
    clustering = ws.discover.cluster(values)
    assert clustering.count == cluster_count
    assert adjusted_rand_score(clustering.labels, labels) == 1


@pytest.mark.parametrize("cluster_count", [3, 4, 5])
def test_knee_rule_never_merges_simulated_clusters(cluster_count):
    # The rule can select a bend after the true count, which splits clusters.
    values, labels = simulate_clusters(cluster_count, 25)
    clustering = ws.discover.cluster(values, rule="knee")
    assert homogeneity_score(labels, clustering.labels) == pytest.approx(1)
    assert clustering.count <= 2 * cluster_count
    assert clustering.count in clustering.search["clusters"]


@pytest.mark.parametrize("cluster_count", [3, 4, 5])
def test_knee_rule_recovers_compact_clusters(cluster_count):
    values, labels = simulate_clusters(cluster_count, 25)
    values += 18 * np.eye(6)[labels]
    assert adjusted_rand_score(ws.discover.cluster(values, rule="knee").labels, labels) == 1


@pytest.mark.parametrize("cluster_count", [1, 2, 5])
def test_requested_count_is_exact_and_clusters_are_sorted_by_size(cluster_count):
    clustering = ws.discover.cluster(simulate_clusters(cluster_count)[0], count=7, similarity="correlation")
    assert clustering.labels[clustering.exemplars].tolist() == list(range(7))
    assert (np.diff(np.bincount(clustering.labels)) <= 0).all()


def test_cluster_rejects_invalid_arguments():
    with pytest.raises(InputError, match="2 distinct rows"):
        ws.discover.cluster([0, 0, 1], count=3)
    with pytest.raises(SettingsError, match="separation, knee"):
        ws.discover.cluster([0, 1], rule="elbow")
    with pytest.raises(SettingsError, match="euclidean, correlation"):
        ws.discover.cluster([0, 1], similarity="cosine")


def test_separation_rule_recovers_public_labels(data_directory):
    rand_indices = []
    for name in ("iris", "wine", "golub_bone_marrow", "r15", "dim032", "d31", "s1"):
        values, labels = load_labeled_points(data_directory, name)
        clustering = ws.discover.cluster(values)
        rand_indices.append(adjusted_rand_score(clustering.labels, labels))
        if name in ("r15", "dim032", "d31", "s1"):
            assert clustering.count == len(set(labels)), name
    assert np.mean(rand_indices) >= 0.82
