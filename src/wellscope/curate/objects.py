"""Curation of a screen's tables of objects: classification, then aggregation to wells."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureSpec
from wellscope.curate.class_summaries import select_class_features, summarize_classes
from wellscope.curate.classifier import Classifier
from wellscope.curate.controls import ControlWells
from wellscope.curate.histograms import Distribution, build_histogram_table, merge_distributions
from wellscope.curate.inputs import WELL_INDEX_COLUMN, ObjectMeasurements
from wellscope.curate.populations import classify_objects
from wellscope.curate.settings import CurationSettings
from wellscope.curate.wells import select_value_dtype
from wellscope.errors import format_count
from wellscope.profiles.aggregation import aggregate_features
from wellscope.profiles.objects import ObjectTable
from wellscope.profiles.tails import select_tail_features, summarize_tails

_CELLPROFILER_OBJECT_COLUMN = "Metadata_ObjectNumber"


@dataclass(frozen=True)
class ClassifiedTables:
    """The tables of a screen's objects, with their classes."""

    tables: list[ObjectTable]
    histograms: pl.DataFrame | None
    """The table `gate_histograms`, if there is a gate or a DNA content."""
    diagnostics: DiagnosticLog


def assign_well_indices(objects: pl.LazyFrame, included_keys: pl.DataFrame) -> Array:
    """Return the well index of each row of `objects`, or -1 if its key is not in `included_keys`.

    `included_keys` has the key columns of the included fields or wells, and `WELL_INDEX_COLUMN`. A row without an
    object number, which CellProfiler writes for an image without objects, gets -1 too.
    """
    key_names = included_keys.drop(WELL_INDEX_COLUMN).columns
    if _CELLPROFILER_OBJECT_COLUMN in objects.collect_schema():
        is_object = pl.col(_CELLPROFILER_OBJECT_COLUMN).is_not_null()
    else:
        is_object = pl.lit(True)
    object_keys = objects.select(*key_names, _is_object=is_object)
    joined = object_keys.join(included_keys.lazy(), on=key_names, how="left", maintain_order="left")
    well_indices = joined.select(pl.when("_is_object").then(WELL_INDEX_COLUMN).fill_null(-1))
    return well_indices.collect(engine="streaming").to_series().to_numpy()


def classify_tables(
    tables: Sequence[ObjectTable],
    measurements: ObjectMeasurements,
    controls: ControlWells,
    settings: CurationSettings,
    classifier: Classifier | None,
    plate_names: pl.Series,
) -> ClassifiedTables:
    """Apply `classify_objects` to each of `tables`. `plate_names` has the plate of each well, for exclusion records."""
    diagnostics = DiagnosticLog()
    classified_tables = []
    distributions: list[Distribution] = []
    unresolved_count = 0
    for table in tables:
        result = classify_objects(table, measurements, controls, settings, classifier)
        classified_tables.append(result.table)
        distributions = merge_distributions([*distributions, *result.distributions])
        if result.lacks_g1_peak:
            unresolved_count += 1
        if result.table.rejected_well_indices is not None:
            plate_name = plate_names[int(table.well_indices.max(initial=0))]
            rejected_count = np.count_nonzero(result.table.rejected_well_indices >= 0)
            diagnostics.exclude("object", [plate_name], f"{rejected_count} objects left out by the segmentation filter")
    if unresolved_count:
        reason = f"The controls' DNA content has no sharp G1 peak on {format_count(unresolved_count, 'plate')}."
        diagnostics.exclude("analysis", ["cell cycle"], reason)
    return ClassifiedTables(classified_tables, build_histogram_table(distributions), diagnostics)


def aggregate_tables(
    tables: Sequence[ObjectTable],
    measurements: ObjectMeasurements,
    controls: ControlWells,
    statistics: Sequence[str],
    class_feature_queries: Sequence[str],
) -> dict[FeatureSpec, Array]:
    """Return a column for each well-level feature, with one value for each well of the design: NaN without objects.

    The measured features come first, then additional `statistics` (by default, the tails that medians omit) and the
    summaries of the classes. `statistics` and `class_feature_queries` are the settings
    `profiles.statistics` and `curate.class_features`; either may be empty.
    """
    features = measurements.object_features
    if not statistics and measurements.traits.well_statistic == "mean":
        statistics = ("mean",)
    well_count = len(controls.is_control)
    dtype = select_value_dtype(well_count, len(features))
    columns: dict[FeatureSpec, Array] = {feature: np.full(well_count, np.nan, dtype) for feature in features}
    class_features = select_class_features(features, class_feature_queries, measurements.traits.compartments)
    tail_features = [] if statistics else select_tail_features(features, measurements.traits.compartments)
    for table in tables:
        if not (table.well_indices >= 0).any():
            continue
        feature_columns = aggregate_features(table, features, statistics, controls.block_ids, controls.is_control)
        for column in chain(
            feature_columns, summarize_tails(table, tail_features), summarize_classes(table, class_features)
        ):
            if column.feature not in columns:
                columns[column.feature] = np.full(well_count, np.nan, dtype)
            columns[column.feature][column.well_indices] = column.values
    return columns


def build_annotation_table(table: ObjectTable) -> pl.DataFrame:
    """Return one row for each object of `table`: whether it is included, its classes and any DNA content."""
    columns = {"Metadata_Used": table.well_indices >= 0}
    columns |= {f"Metadata_Class_{name}": is_member for name, is_member in table.classes.items()}
    if table.dna_content is not None:
        columns["Metadata_DNAContent"] = table.dna_content
    return pl.DataFrame(columns)
