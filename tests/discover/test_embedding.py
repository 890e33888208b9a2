"""Embeddings, against simulated structure, scikit-learn and R's MASS."""

import numpy as np
import polars as pl
import pytest
from cluster_fixtures import load_labeled_points, simulate_clusters
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

import wellscope as ws
from wellscope.discover.embedding import compute_neighbor_embedding

PLANAR_POINTS = np.random.default_rng(0).normal(size=(60, 2)) @ np.random.default_rng(1).normal(size=(2, 9))


@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
def test_pca_matches_scikit_learn(shape):
    values = np.random.default_rng(0).normal(size=shape)
    expected = PCA(3).fit(values)
    actual = ws.discover.pca(values)
    np.testing.assert_allclose(actual.scores, expected.transform(values), atol=1e-9)
    np.testing.assert_allclose(actual.explained, expected.explained_variance_ratio_)


def test_pca_components_beyond_rank_are_zero():
    components = ws.discover.pca(PLANAR_POINTS)
    assert components.explained[:2].sum() == pytest.approx(1)
    assert not components.scores[:, 2].any()


def test_sammon_preserves_distances_of_planar_points():
    mapping = ws.discover.sammon(PLANAR_POINTS)
    assert mapping.stress < 1e-9
    np.testing.assert_allclose(pdist(mapping.points), pdist(PLANAR_POINTS), atol=1e-5)


def test_sammon_stress_is_as_low_as_reference(data_directory):
    runs = pl.read_csv(data_directory / "tables/clustering/reference/sammon.csv")
    assert len(runs)
    for name, min_stress in runs.select("data", pl.min_horizontal(pl.selectors.starts_with("stress"))).rows():
        assert ws.discover.sammon(load_labeled_points(data_directory, name)[0]).stress <= 1.01 * min_stress, name


def assert_embedding_separates_clusters(method):
    values, labels = simulate_clusters(3, 20)
    points = compute_neighbor_embedding(values, method, 2, 0)
    assert points.shape == (60, 2)
    assert silhouette_samples(points, labels).min() > 0.3
    np.testing.assert_array_equal(compute_neighbor_embedding(values, method, 2, 0), points)


def test_tsne_separates_simulated_clusters_reproducibly():
    assert_embedding_separates_clusters("tsne")


@pytest.mark.filterwarnings("ignore::ImportWarning")  # umap warns on import if TensorFlow is absent.
@pytest.mark.filterwarnings("ignore:compatibility_layout was not set:FutureWarning")
def test_umap_separates_simulated_clusters_reproducibly():
    pytest.importorskip("umap")
    assert_embedding_separates_clusters("umap")
