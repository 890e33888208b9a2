"""Tests of genes and gene sets, against simulated expression, limma and GSEApy."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import pearsonr

import wellscope as ws
from wellscope.discover.expression import compute_permutation_p_values, compute_svm_errors, correlate_genes
from wellscope.discover.gene_sets import compare_gene_sets

IN_CLASS = np.arange(24) % 2 == 1


@pytest.fixture
def expression():
    """Return 200 genes, of which the first five are 6 standard deviations higher in the class."""
    values = np.random.default_rng(0).normal(size=(200, 24))
    values[:5, IN_CLASS] += 6
    return values


def test_moderated_t_finds_only_differential_genes(expression):
    assert np.flatnonzero(ws.discover.moderated_t(expression, IN_CLASS).q_value < 0.001).tolist() == [0, 1, 2, 3, 4]


def test_svm_error_is_low_only_for_differential_genes(expression):
    errors = compute_svm_errors(expression[:15], IN_CLASS)
    assert errors[:5].max() < 0.1
    assert errors[5:].mean() > 0.35


def test_gene_correlations_match_scipy(expression):
    feature = np.random.default_rng(1).normal(size=24)
    correlations, p_values = correlate_genes(expression, feature, np.random.default_rng(0), logistic=False)
    expected = pearsonr(expression, feature, axis=1)
    np.testing.assert_allclose(correlations, expected.statistic)
    np.testing.assert_allclose(p_values, expected.pvalue, atol=0.02)


def test_enrichment_finds_sets_at_both_ends_of_ranking():
    genes = [f"g{index}" for index in range(200)]
    gene_sets = {"up": genes[:20], "down": genes[-20:], "uniform": genes[5::10], "small": genes[:3]}
    table = ws.discover.enrichment(genes, np.linspace(3, -3, 200), gene_sets)
    assert set(table["set"]) == {"up", "down", "uniform"}
    significant_scores = dict(table.filter(pl.col("q_value") < 0.05).select("set", "es").rows())
    assert significant_scores == pytest.approx({"up": 1, "down": -1})


def test_permutation_p_values_match_t_distribution_on_normal_data():
    values = np.random.default_rng(0).normal(size=(300, 24)) * np.linspace(0.5, 2, 300)[:, None]
    test = ws.discover.moderated_t(values, IN_CLASS)
    p_values = compute_permutation_p_values(values, IN_CLASS, test, np.random.default_rng(0))
    np.testing.assert_allclose(p_values, test.p_value, atol=0.02)


def test_permutation_p_values_hold_for_small_class_above_detection_floor():
    rng = np.random.default_rng(0)
    values = 6.0 * (rng.random((4000, 24)) < 0.1) + rng.normal(0, 0.1, (4000, 24))
    in_class = np.arange(24) < 2
    test = ws.discover.moderated_t(values, in_class)
    assert (test.p_value < 1e-4).sum() > 8
    assert (compute_permutation_p_values(values, in_class, test, rng) < 1e-4).sum() <= 2


@pytest.mark.parametrize("sample_count", [6, 24])
def test_sets_of_correlated_genes_have_nominal_error_rate(sample_count):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, sample_count)) + rng.normal(size=(100, sample_count)).repeat(20, axis=0)
    genes = [f"g{index}" for index in range(2000)]
    gene_sets = {f"set{index}": genes[20 * index : 20 * index + 20] for index in range(100)}
    table = compare_gene_sets(genes, values, IN_CLASS[:sample_count], gene_sets)
    assert (table["random_set_p_value"] < 0.05).mean() > 0.3
    assert (table["p_value"] < 0.05).mean() <= 0.1


def test_single_shifted_set_is_significant_among_many():
    values = np.random.default_rng(0).normal(size=(1000, 24))
    values[:20, IN_CLASS] += 1.5
    genes = [f"g{index}" for index in range(1000)]
    gene_sets = {f"set{index}": genes[20 * index : 20 * index + 20] for index in range(50)}
    table = compare_gene_sets(genes, values, IN_CLASS, gene_sets)
    assert table.filter(pl.col("q_value") < 0.05)["set"].to_list() == ["set0"]


def compare_leukemia_samples(directory, all_count, aml_count):
    table = pl.read_csv(directory / "expression_log2.csv.gz", infer_schema_length=None)
    samples = [f"ALL_{index + 1}" for index in range(all_count)] + [f"AML_{index + 1}" for index in range(aml_count)]
    return table.to_series(), ws.discover.moderated_t(table.select(samples), np.arange(len(samples)) >= all_count)


@pytest.mark.parametrize(("all_count", "aml_count"), [(3, 3), (20, 4), (24, 24)])
def test_moderated_t_matches_limma(data_directory, all_count, aml_count):
    directory = data_directory / "tables/expression-leukemia"
    comparison = f"{all_count}v{aml_count}"
    genes, actual = compare_leukemia_samples(directory, all_count, aml_count)
    reference = pl.read_csv(directory / f"reference/limma_{comparison}.csv.gz", infer_schema_length=None)
    expected = pl.DataFrame({"gene": genes}).join(reference, on="gene", maintain_order="left")
    prior = pl.read_csv(directory / "reference/limma_priors.csv").filter(comparison=comparison)
    np.testing.assert_allclose(actual.t, expected["t"], rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(actual.q_value, expected["adj.P.Val"], rtol=1e-6, atol=1e-12)
    assert (actual.prior_df, actual.prior_variance) == pytest.approx(prior.select("df_prior", "s2_prior").row(0))


def test_enrichment_scores_match_gseapy(data_directory):
    directory = data_directory / "tables/expression-leukemia"
    genes, statistics = compare_leukemia_samples(directory, 24, 24)
    records = [line.split("\t") for line in (directory / "h.all.v7.0.symbols.gmt").read_text("utf-8").splitlines()]
    actual = ws.discover.enrichment(genes.to_list(), statistics.t, {record[0]: record[2:] for record in records})
    expected = pl.read_csv(directory / "reference/gseapy_prerank_24v24.csv")
    joined = actual.join(expected, left_on="set", right_on="Term")
    assert len(joined) == len(expected)
    np.testing.assert_allclose(joined["es"], joined["ES"], rtol=0, atol=1e-6)
