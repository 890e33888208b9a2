"""Clusters, embeddings and differential expression, against public labels, R and GSEApy."""

import numpy as np
import polars as pl

import wellscope as ws
from benchmarks.datasets import read_csv
from benchmarks.metrics import Metric

_SYNTHETIC_DATASETS = ("r15", "dim032", "d31", "s1")
_CLUSTER_DATASETS = ("iris", "wine", "golub_bone_marrow", *_SYNTHETIC_DATASETS)
_MIN_DENOMINATOR = 1e-6


def _load_cluster_dataset(directory, name):
    """Return the values, preprocessed as for the reference runs, and the true labels."""
    table = read_csv(next(directory.glob(f"{name}.csv*")))
    values = table.drop("label").to_numpy().astype(float)
    if name == "wine":
        values = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    elif name == "golub_bone_marrow":
        values = np.log2(values)
    return values, table["label"]


def check_clustering(data_directory, temporary_directory):
    """Yield the agreement of automatic clusters with public labels, and the errors against apcluster and MASS."""
    directory = data_directory / "tables/clustering"
    values_by_dataset = {}
    rand_indices = []
    correct_count = 0
    for name in _CLUSTER_DATASETS:
        values, true_labels = _load_cluster_dataset(directory, name)
        values_by_dataset[name] = values
        clustering = ws.discover.cluster(values)
        rand_indices.append(ws.discover.agreement(clustering.labels, true_labels).adjusted_rand_index)
        if name in _SYNTHETIC_DATASETS and clustering.count == true_labels.n_unique():
            correct_count += 1
    yield Metric("R15, dim032, D31 and S1: right numbers of clusters", correct_count, min_value=4)
    yield Metric("Seven sets: mean adjusted Rand index", np.mean(rand_indices), min_value=0.82)

    errors = []
    apcluster_runs = read_csv(directory / "reference/apcluster.csv").filter(~pl.col("data").str.contains("golub"))
    for run in apcluster_runs.to_dicts():
        similarities = ws.discover.similarities(values_by_dataset[run["data"]])
        actual = ws.discover.affinity_propagation(similarities, run["preference"])
        errors.append(abs(actual.net_similarity / run["net_similarity"] - 1))
    label = f"apcluster's {len(errors)} runs: largest relative difference in net similarity"
    yield Metric(label, max(errors), max_value=1e-6)

    sammon_runs = read_csv(directory / "reference/sammon.csv")
    min_stresses = sammon_runs.select("data", pl.min_horizontal(pl.selectors.starts_with("stress"))).rows()
    ratios = [ws.discover.sammon(values_by_dataset[name]).stress / min_stress for name, min_stress in min_stresses]
    yield Metric("Sammon stress over the best reference, at worst", max(ratios), max_value=1.01)


def _compute_max_relative_error(actual, expected):
    expected = np.asarray(expected)
    return np.max(np.abs(actual - expected) / np.maximum(np.abs(expected), _MIN_DENOMINATOR))


def _compare_leukemia_types(expression, all_count, aml_count):
    """Return the moderated t test of the first `aml_count` AML samples against the first `all_count` ALL samples."""
    all_samples = [f"ALL_{index + 1}" for index in range(all_count)]
    aml_samples = [f"AML_{index + 1}" for index in range(aml_count)]
    is_aml = np.arange(all_count + aml_count) >= all_count
    return ws.discover.moderated_t(expression.select(all_samples + aml_samples), is_aml)


def _read_gene_sets(path):
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    return {name: genes for name, _, *genes in rows}


def check_expression(data_directory, temporary_directory):
    """Yield the errors of moderated t tests against limma, and of enrichment scores against GSEApy."""
    directory = data_directory / "tables/expression-leukemia"
    expression = read_csv(directory / "expression_log2.csv.gz")
    genes = expression.select(gene=pl.nth(0))
    priors = read_csv(directory / "reference/limma_priors.csv")
    for all_count, aml_count in ((3, 3), (20, 4), (24, 24)):
        comparison = f"{all_count}v{aml_count}"
        actual = _compare_leukemia_types(expression, all_count, aml_count)
        limma_table = read_csv(directory / f"reference/limma_{comparison}.csv.gz")
        expected = genes.join(limma_table, on="gene", maintain_order="left")
        expected_prior = priors.filter(comparison=comparison).row(0, named=True)
        max_error = max(
            _compute_max_relative_error(actual.t, expected["t"]),
            _compute_max_relative_error(actual.q_value, expected["adj.P.Val"]),
            _compute_max_relative_error(actual.prior_df, expected_prior["df_prior"]),
            _compute_max_relative_error(actual.prior_variance, expected_prior["s2_prior"]),
        )
        yield Metric(f"limma {comparison}: largest relative difference in t, FDR and priors", max_error, max_value=1e-6)

    t_values = _compare_leukemia_types(expression, 24, 24).t
    gene_sets = _read_gene_sets(directory / "h.all.v7.0.symbols.gmt")
    enrichment = ws.discover.enrichment(genes["gene"].to_list(), t_values, gene_sets)
    scores = enrichment.join(read_csv(directory / "reference/gseapy_prerank_24v24.csv"), left_on="set", right_on="Term")
    max_error = (scores["es"] - scores["ES"]).abs().max()
    yield Metric(f"GSEApy's {len(scores)} enrichment scores: largest difference", max_error, max_value=1e-6)
