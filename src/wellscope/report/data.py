"""Results with the lookups that the pages share: well indices, treatment labels and feature specifications."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import polars as pl

from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.features import FeatureSpec, parse_feature_table
from wellscope.results.reader import Results


class ReportData(Results):
    """The input of every page."""

    @classmethod
    def from_results(cls, results: Results) -> Self:
        """Return a view of the directory of `results`."""
        return cls(results.path, results.manifest)

    @property
    def summary(self) -> AnalysisSummary:
        """The values that the analyses stored beside their tables."""
        return self.manifest.summary

    @cached_property
    def well_table(self) -> pl.DataFrame:
        """One row for each well. Pages identify a well by its row index in this table."""
        return self.table("readouts")

    @cached_property
    def feature_specs(self) -> dict[str, FeatureSpec]:
        """The specifications of the well-level features, by name."""
        return {feature.name: feature for feature in parse_feature_table(self.features)}

    @property
    def treatment_columns(self) -> list[str]:
        """The columns that identify a treatment at one dose."""
        return list(self.summary.treatment_columns or ())

    @property
    def series_columns(self) -> list[str]:
        """The columns that identify a treatment over all its doses."""
        return [name for name in self.treatment_columns if name not in ("dose", "unit")]

    @property
    def treatment_metadata_columns(self) -> dict[str, str]:
        """Maps each of `treatment_columns` that the `wells` table has to its `Metadata_*` name there."""
        return {name: f"Metadata_{name}" for name in self.treatment_columns if f"Metadata_{name}" in self.wells}

    @cached_property
    def _well_indices(self) -> dict[tuple[str, str], int]:
        return {key: index for index, key in enumerate(self.well_table.select("plate", "well").rows())}

    def get_well_indices(self, table: pl.DataFrame, key_columns: Sequence[str] = ("plate", "well")) -> list[int]:
        """Return the index in `well_table` of each row of `table`, whose `key_columns` are a plate and a well."""
        return [self._well_indices[key] for key in table.select(key_columns).rows()]

    def format_labels(self, table: pl.DataFrame, column_names: Sequence[str] | None = None) -> list[str]:
        """Return a label for each row of `table` from `column_names`, by default `treatment_columns`."""
        column_names = column_names or self.treatment_columns
        return [format_label(row, column_names) for row in table.iter_rows(named=True)]

    def build_treatment_links(self, table: pl.DataFrame) -> list[dict[str, Any]]:
        """Return, for each row of `table`, the column values that select its treatment's wells."""
        return table.select(name for name in self.treatment_columns if name in table and name != "unit").to_dicts()

    def format_axis_title(self, feature_name: str) -> str:
        """Return `feature_name` with its unit in parentheses, unless it has none or already contains it."""
        if feature_name == self.summary.readout:
            unit = self.summary.readout_unit
        else:
            feature = self.feature_specs.get(feature_name)
            unit = feature.unit if feature else None
        return f"{feature_name} ({unit})" if unit and unit not in feature_name else feature_name


def format_label(row: Mapping[str, Any], column_names: Sequence[str]) -> str:
    """Join the values of `column_names` in `row` with spaces. Nulls, and a unit without a dose, are omitted.

    >>> format_label({"treatment": "wortmannin", "dose": 3.9, "unit": "nM"}, ["treatment", "dose", "unit"])
    'wortmannin 3.9 nM'
    """
    has_dose = row.get("dose") is not None
    values = (row.get(name) for name in column_names if name != "unit" or has_dose)
    return " ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values if value is not None)
