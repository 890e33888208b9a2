"""Phenotype clusters, the features that distinguish them, and their agreement with the design."""

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.embedding_input import EmbeddingInput
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.discover.cluster_metrics import agreement, run_tukey_kramer_test
from wellscope.discover.clustering import cluster
from wellscope.stats.testing import run_one_way_anova

_FEATURES_PER_CLUSTER = 6
_NON_ANNOTATION_COLUMNS = ("well", "row", "column", "file", "unit")


def find_clusters(inputs: AnalysisInput) -> AnalysisResult:
    """Return `clusters`, numbered from 1. With two or more, also return their shares, features and agreement."""
    points = inputs.screen.embedding_input
    dataset = inputs.screen.by_time.dataset
    settings = inputs.settings.clusters
    clustering = cluster(
        points.values, count=settings.count, rule=settings.rule, similarity=settings.similarity, seed=dataset.seed
    )
    labels = clustering.labels
    exemplar_indices = _choose_exemplars(points, labels, clustering.exemplars)
    table = points.metadata.with_columns(cluster=labels + 1, exemplar=np.isin(np.arange(len(labels)), exemplar_indices))
    tables = {"clusters": table}
    if clustering.count > 1:
        keys = dataset.treatment_columns
        members = table.group_by(*keys, "cluster", maintain_order=True).len("members")
        tables["cluster_shares"] = members.with_columns(share=pl.col("members") / pl.col("members").sum().over(keys))
        tables["cluster_features"] = _rank_cluster_features(points, labels)
        if len(agreement_table := _compare_with_annotations(dataset, points, labels)):
            tables["cluster_agreement"] = agreement_table
    return AnalysisResult(tables, AnalysisSummary(point_type=points.point_type, cluster_search=clustering.search))


def _choose_exemplars(points: EmbeddingInput, labels: Array, exemplar_indices: Array) -> Array:
    """Only some objects have an image crop, so each exemplar is replaced by the nearest member that has one."""
    if "crop" not in points.metadata:
        return exemplar_indices
    lacks_crop = (points.metadata["crop"] < 0).to_numpy()
    nearest_indices = exemplar_indices.copy()
    for label, indices in enumerate(group_indices_by_code(labels)):
        squared_distances = ((points.values[indices] - points.values[exemplar_indices[label]]) ** 2).sum(axis=1)
        nearest_indices[label] = indices[np.lexsort((squared_distances, lacks_crop[indices]))[0]]
    return nearest_indices


def _rank_cluster_features(points: EmbeddingInput, labels: Array) -> pl.DataFrame:
    """The clusters were fitted to these features, so F and Tukey's test are descriptive, not inferential."""
    f_values = np.nan_to_num(run_one_way_anova(points.values, labels)[0])
    means = np.array([points.values[indices].mean(axis=0) for indices in group_indices_by_code(labels)])
    importance = np.abs(means - np.median(means, axis=0)) * np.log1p(f_values)
    columns = np.unique(np.argsort(-importance, axis=1)[:, :_FEATURES_PER_CLUSTER])
    columns = columns[np.argsort(-f_values[columns], kind="stable")]
    cluster_count = len(means)
    return pl.DataFrame(
        {
            "cluster": np.repeat(np.arange(cluster_count) + 1, len(columns)),
            "feature": [points.feature_names[column] for column in columns] * cluster_count,
            "mean": means[:, columns].ravel(),
            "descriptive_f": np.tile(f_values[columns], cluster_count),
            "clusters_it_differs_from": run_tukey_kramer_test(points.values[:, columns], labels).ravel(),
        }
    )


def _compare_with_annotations(dataset: WellDataset, points: EmbeddingInput, labels: Array) -> pl.DataFrame:
    """Return a row for each column of the design that is neither constant nor unique to each point."""
    wells = dataset.wells[points.well_indices]
    rows = []
    for column in (*wells.select(pl.selectors.string()).columns, "dose"):
        if column not in _NON_ANNOTATION_COLUMNS and 1 < wells[column].n_unique() < len(wells):
            metrics = agreement(labels, factorize_columns(wells, [column]), units=points.well_indices)
            rows.append((column, *metrics))
    return pl.DataFrame(rows, schema=["column", "mutual_information", "by_chance", "adjusted_rand_index"], orient="row")


CLUSTERS = Analysis(find_clusters)
