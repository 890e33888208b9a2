"""Correlation-based feature selection, against simulated features and Weka."""

import numpy as np
import polars as pl

import wellscope as ws


def test_cfs_selects_complementary_features_and_rejects_duplicates_and_noise():
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=200)
    values = rng.normal(0, 0.05, (200, 5))
    values[:, 1] += classes % 2
    values[:, 2] += classes // 2
    values[:, 3] = values[:, 1]
    assert ws.stats.cfs(values, classes)[0] == [1, 2]
    assert ws.stats.cfs(values[:, [0, 4]], classes) == ([], 0)


def test_cfs_matches_weka(data_directory):
    directory = data_directory / "tables"
    cells = pl.read_csv(directory / "hill2007-segmentation/cells.csv.gz", infer_schema_length=None)
    cells = cells.filter(Case="Train").drop("Cell", "Case").rename({"Class": "label"})
    tables = {name: pl.read_csv(directory / f"clustering/{name}.csv") for name in ("iris", "wine")}
    tables |= {"hill_train_116": cells, "hill_train_58": cells.drop(pl.selectors.contains("Status"))}
    runs = pl.concat(
        pl.read_csv(directory / name / "reference/weka_cfs.csv") for name in ("hill2007-segmentation", "clustering")
    )
    assert len(runs)
    for run in runs.to_dicts():
        table = next(table for name, table in tables.items() if run["data"].startswith(name))
        features = table.drop("label")
        columns, _ = ws.stats.cfs(features, table["label"], locally_predictive=run["locally_predictive"])
        assert {features.columns[column] for column in columns} == set(run["selected"].split(";")), run["data"]
