import numpy as np
import pytest
from scipy import stats

from wellscope.stats.noise import fit_noise_model
from wellscope.stats.replicates import ReplicateNull, compute_mean_products


@pytest.mark.parametrize(("dimension", "tail"), [(1, 1e6), (1, 4), (20, 1e6), (20, 5)])
def test_many_wells_give_the_quantiles_of_their_distribution(dimension, tail):
    distribution = stats.f(dimension, tail, scale=3)
    model = fit_noise_model(distribution.rvs(5000, random_state=0), dimension)
    expected = np.array([0.5, 0.05, 0.005])
    np.testing.assert_allclose(model.compute_p_values(distribution.isf(expected)), expected, rtol=0.35)


@pytest.mark.parametrize("tail", [1e6, 5])
def test_few_wells_give_valid_p_values(tail):
    rng = np.random.default_rng(0)
    distribution = stats.f(10, tail)
    p_values = []
    for _ in range(60):
        model = fit_noise_model(distribution.rvs(size=12, random_state=rng), 10)
        p_values.append(model.compute_p_values(distribution.rvs(size=200, random_state=rng)))
    assert 0.001 < np.mean(np.concatenate(p_values) < 0.01) < 0.03


def test_one_outlying_control_bounds_the_p_value_of_a_similar_well():
    controls = np.random.default_rng(0).chisquare(50, 32) / 50
    clean = fit_noise_model(controls, 50).compute_p_values(np.array([20.0]))
    faulty = fit_noise_model(np.append(controls, 20), 50).compute_p_values(np.array([20.0]))
    assert clean < 1e-4
    assert faulty > 5e-3


def test_active_minority_does_not_widen_the_null():
    values = np.random.default_rng(0).normal(size=600) + np.repeat([0, 0, 0, 8], 150)
    assert fit_noise_model(values**2, 1, has_actives=True).variance == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("dimension", "replicate_count"), [(1, 2), (3, 4), (30, 2), (30, 3)])
def test_simulated_null_matches_explicit_vectors(dimension, replicate_count):
    rng = np.random.default_rng(0)
    noise = fit_noise_model(rng.chisquare(dimension, 5000) / dimension, dimension)
    centers = rng.normal(0, np.sqrt(0.2), (20_000, 1, dimension))
    statistics = compute_mean_products(centers + rng.normal(size=(20_000, replicate_count, dimension)))
    p_values = ReplicateNull(noise, replicate_count, dimension, seed=1).compute_p_values(statistics, 0.2, 0)
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, rel=0.25)
    assert np.mean(p_values < 0.005) == pytest.approx(0.005, rel=0.5)
