"""K-means, merges and silhouettes, against ground truth and scikit-learn."""

import numpy as np
import pytest
from cluster_fixtures import simulate_clusters
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

from wellscope.discover.partitions import compute_silhouette, iterate_ward_merges, run_k_means


def test_k_means_recovers_simulated_clusters():
    values, labels = simulate_clusters(4)
    assert adjusted_rand_score(run_k_means(values, 4, np.random.default_rng(0)), labels) == 1


def test_ward_merges_rejoin_split_clusters_first():
    values, labels = simulate_clusters(3)
    partitions = list(iterate_ward_merges(values, 2 * labels + (values[:, 5] > 0)))
    assert [len(set(partition)) for partition in partitions] == [6, 5, 4, 3, 2, 1]
    assert adjusted_rand_score(partitions[3], labels) == 1


def test_silhouette_matches_scikit_learn_with_singleton_cluster():
    values, labels = simulate_clusters(3)
    labels[0] = 3
    assert compute_silhouette(cdist(values, values), labels) == pytest.approx(silhouette_score(values, labels))
