"""Run the analyses on small tables in memory, without files or a report."""

import numpy as np
import polars as pl

from wellscope.analyses.running import analyze_wells
from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureSpec
from wellscope.core.traits import AssayTraits
from wellscope.curate.result import CurationResult
from wellscope.plates.design import build_design
from wellscope.profiles.objects import ObjectTable

FEATURE_COLUMNS = pl.selectors.matches(r"^f\d+$")
SMALL_DESIGN = ["DMSO"] * 16 + ["a"] * 3 + ["b"] * 3


def analyze_in_memory(table, *, features=None, object_tables=(), auxiliary_tables=None, traits=None, **options):
    """Analyze `table`: design columns, optional `count` and `found`, and features `f0`, `f1`, ...

    `features` replaces the specifications of those columns, in order. `options` are analysis settings.
    """
    settings = AnalysisSettings.from_mapping(options)
    values = table.select(FEATURE_COLUMNS)
    features = features or [FeatureSpec(name, "Imported", "", "") for name in values.columns]
    metadata = table.drop(FEATURE_COLUMNS).drop("count", "found", strict=False)
    defaults = {"plate": "plate1", "time": "0"}
    metadata = metadata.with_columns(pl.lit(value).alias(key) for key, value in defaults.items() if key not in table)
    design = build_design(metadata, None, settings.controls, settings.group_by)
    counts = table.get_column("count", default=pl.Series([None] * len(table), dtype=pl.Int64))
    curated = CurationResult(
        wells=design.table.with_columns(count=counts, found=table.get_column("found", default=counts), fields=1),
        features=features,
        values=values.to_numpy(order="c").astype(float),
        excluded_indices=np.empty(0, int),
        object_tables=object_tables,
        object_features=features if object_tables else [],
        annotations={},
        classifier=None,
        is_classifier_trained=False,
        tables={},
        diagnostics=DiagnosticLog(),
    )
    return analyze_wells(
        curated,
        design.group_by,
        settings,
        traits or AssayTraits(),
        auxiliary_tables or {},
        seed=0,
        factors=design.factors,
    )


def build_object_table(values, well_indices, is_dropped=None, dna_content=None):
    """Return objects with the features `f0`, `f1`, ...; `is_dropped` marks those that a segmentation filter drops."""
    source = pl.DataFrame({f"f{index}": column for index, column in enumerate(values.T)}).lazy()
    if is_dropped is None:
        return ObjectTable("plate1", source, well_indices)
    kept_indices = np.where(is_dropped, -1, well_indices)
    return ObjectTable("plate1", source, kept_indices, {}, np.where(is_dropped, well_indices, -1), dna_content)


def shift_features(table, treatment, names, amount):
    """Return `table` with `amount` added to the features `names` in the wells of `treatment`."""
    return table.with_columns(pl.col(names) + amount * (pl.col("treatment") == treatment))


def join_notes(result):
    return " ".join(note.text for note in result.diagnostics.notes)


def get_skip_reasons(result):
    return {item.name: item.reason for item in result.diagnostics.exclusions if item.level == "analysis"}
