"""Simulated and public clusters with known labels."""

import numpy as np
import polars as pl


def simulate_clusters(cluster_count, cluster_size=50):
    """Return points of unit normal clusters in six dimensions, 12.7 standard deviations apart, and their labels."""
    labels = np.repeat(np.arange(cluster_count), cluster_size)
    noise = np.random.default_rng(cluster_count).normal(size=(len(labels), 6))
    return noise + 9 * np.eye(6)[labels], labels


def load_labeled_points(data_directory, name):
    """Return the points of the public clustering benchmark `name`, scaled as for the references, and their labels."""
    path = next((data_directory / "tables/clustering").glob(f"{name}.csv*"))
    table = pl.read_csv(path, infer_schema_length=None)
    values = table.drop("label").to_numpy().astype(float)
    if name == "wine":
        values = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    elif name == "golub_bone_marrow":
        values = np.log2(values)
    return values, table["label"].to_numpy()
