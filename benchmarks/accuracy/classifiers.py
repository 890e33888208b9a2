"""Classifiers and feature selection, against Hill et al. 2007 and Weka."""

import numpy as np
import polars as pl

import wellscope as ws
from benchmarks.datasets import read_csv
from benchmarks.metrics import Metric

_HILL_DIRECTORY = "tables/hill2007-segmentation"
_HILL_FEATURE_COUNT = 7


def _load_hill_split(data_directory, split):
    cells = read_csv(data_directory / _HILL_DIRECTORY / "cells.csv.gz").filter(Case=split)
    return cells.drop("Cell", "Case", "Class"), cells["Class"].to_numpy()


def _read_top_welch_features(data_directory):
    tests = read_csv(data_directory / _HILL_DIRECTORY / "reference/feature_tests_train.csv")
    # Of the Welch columns, only the statistic exceeds 1.
    t_column = next(name for name in tests.columns if "welch" in name.lower() and tests[name].abs().max() > 1)
    ranked = tests.sort(pl.col(t_column).abs(), descending=True, nulls_last=True)
    return set(ranked.to_series().head(_HILL_FEATURE_COUNT))


def check_hill_classifiers(data_directory, temporary_directory):
    """Yield the test accuracy of the published classifier and of the default ensemble."""
    train_features, train_labels = _load_hill_split(data_directory, "Train")
    test_features, test_labels = _load_hill_split(data_directory, "Test")

    def compute_accuracy(classifier):
        return np.mean(classifier.predict(test_features) == test_labels)

    published = ws.curate.train_classifier(train_features, train_labels, method="hill-published")
    common_features = set(published.features) & _read_top_welch_features(data_directory)
    yield Metric("Hill: top features that are the paper's", len(common_features), min_value=_HILL_FEATURE_COUNT)
    yield Metric("Hill: their RBF SVM on Test", compute_accuracy(published), min_value=0.8065, max_value=0.8075)
    ensembles = [ws.curate.train_classifier(train_features, train_labels, seed=seed) for seed in range(5)]
    mean_accuracy = np.mean([compute_accuracy(ensemble) for ensemble in ensembles])
    yield Metric("Hill: the ensemble on Test, mean of five seeds", mean_accuracy, min_value=0.815)


def check_cfs_subsets(data_directory, temporary_directory):
    """Yield the number of correlation-based feature selections that equal Weka's."""
    hill_features, hill_labels = _load_hill_split(data_directory, "Train")
    datasets = {
        "hill_train_116": (hill_features, hill_labels),
        "hill_train_58": (hill_features.drop(pl.selectors.contains("Status")), hill_labels),
    }
    for name in ("iris", "wine"):
        table = read_csv(data_directory / f"tables/clustering/{name}.csv")
        datasets[name] = (table.drop("label"), table["label"])
    directories = (_HILL_DIRECTORY, "tables/clustering")
    weka_runs = pl.concat(read_csv(data_directory / name / "reference/weka_cfs.csv") for name in directories)
    match_count = 0
    for run in weka_runs.to_dicts():
        features, labels = next(dataset for name, dataset in datasets.items() if run["data"].startswith(name))
        column_indices = ws.stats.cfs(features, labels, locally_predictive=run["locally_predictive"])[0]
        if {features.columns[index] for index in column_indices} == set(run["selected"].split(";")):
            match_count += 1
    yield Metric("CFS subsets that are Weka's", match_count, min_value=len(weka_runs))
