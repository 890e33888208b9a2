"""Affinity propagation, against scikit-learn and R's apcluster."""

import numpy as np
import polars as pl
import pytest
from cluster_fixtures import load_labeled_points, simulate_clusters
from scipy.spatial.distance import cdist
from sklearn.cluster import AffinityPropagation

import wellscope as ws
from wellscope.errors import InputError


@pytest.mark.parametrize("similarity", ["euclidean", "correlation"])
def test_similarities_match_scipy(similarity):
    values, _ = simulate_clusters(2)
    expected = -cdist(values, values, similarity)
    np.testing.assert_allclose(ws.discover.similarities(values, similarity), expected, atol=1e-9)


def test_affinity_propagation_matches_scikit_learn():
    matrix = ws.discover.similarities(simulate_clusters(4)[0])
    expected = AffinityPropagation(
        damping=0.9, preference=-30, affinity="precomputed", max_iter=1000, convergence_iter=100, random_state=0
    ).fit(matrix)
    actual = ws.discover.affinity_propagation(matrix, -30)
    np.testing.assert_array_equal(actual.exemplars, expected.cluster_centers_indices_)


def test_affinity_propagation_rejects_non_square_matrix():
    with pytest.raises(InputError, match=r"\(3, 2\)"):
        ws.discover.affinity_propagation(np.zeros((3, 2)))


def test_net_similarity_matches_apcluster(data_directory):
    runs = pl.read_csv(data_directory / "tables/clustering/reference/apcluster.csv", infer_schema_length=None)
    runs = runs.filter(~pl.col("data").str.contains("golub"))
    assert len(runs)
    for run in runs.to_dicts():
        matrix = ws.discover.similarities(load_labeled_points(data_directory, run["data"])[0])
        actual = ws.discover.affinity_propagation(matrix, run["preference"]).net_similarity
        assert actual == pytest.approx(run["net_similarity"], rel=1e-6), run["data"]
