"""A table as AnnData."""

from typing import Any

import polars as pl

from wellscope.core.features import select_feature_columns
from wellscope.errors import require_extra

with require_extra("anndata"):
    import anndata
    import pandas


def build_anndata(table: pl.DataFrame, features: pl.DataFrame, settings_toml: str) -> Any:
    """Return `table` as AnnData, with the rows of `features` that describe its columns, and `settings_toml`."""
    feature_names = select_feature_columns(table.columns)
    metadata = table.drop(pl.selectors.by_name(feature_names))
    descriptions = pl.DataFrame({"name": feature_names}, {"name": pl.String}).join(
        features.unique("name", keep="first"), on="name", how="left", maintain_order="left"
    )
    return anndata.AnnData(
        table.select(pl.selectors.by_name(feature_names)).cast(pl.Float32).to_numpy(),
        _to_pandas(metadata, [str(index) for index in range(len(table))]),
        _to_pandas(descriptions.drop("name"), feature_names),
        {"wellscope_settings": settings_toml},
    )


def _to_pandas(table: pl.DataFrame, index: list[str]) -> Any:
    """Text becomes categorical, which is the only form in which H5AD stores missing text."""
    columns = {}
    for column in table:
        if column.dtype == pl.String:
            categories = pandas.Index(column.drop_nulls().unique().sort().to_list(), dtype=object)
            columns[column.name] = pandas.Categorical(column.to_list(), categories)
        else:
            columns[column.name] = column.to_numpy()
    return pandas.DataFrame(columns, index=pandas.Index(index, dtype=object))
