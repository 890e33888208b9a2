"""The sequence of curation steps for a whole screen, from objects or from a table of wells."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wellscope.core.features import FeatureSpec
from wellscope.curate.controls import ControlWells
from wellscope.curate.fields import curate_fields
from wellscope.curate.gates import validate_percentile_gates
from wellscope.curate.inputs import WELL_INDEX_COLUMN, ObjectMeasurements, WellDesign
from wellscope.curate.labels import resolve_classifier
from wellscope.curate.objects import aggregate_tables, assign_well_indices, build_annotation_table, classify_tables
from wellscope.curate.result import CurationResult
from wellscope.curate.settings import CurationSettings
from wellscope.curate.wells import count_objects, find_excluded_wells, read_imported_counts, select_value_dtype
from wellscope.errors import SettingsError
from wellscope.profiles.objects import ObjectTable


def curate_well_table(
    table: pl.DataFrame, features: Sequence[FeatureSpec], design_table: pl.DataFrame, settings: CurationSettings
) -> CurationResult:
    """Return the `features` and counts of an imported `table`, which has one row for each row of `design_table`.

    Raises `SettingsError` if `settings` has gates or labels, since those need objects.
    """
    exclusions = find_excluded_wells(design_table, settings.exclude)
    if settings.gates or settings.curate.labels:
        raise SettingsError("Gates and classifiers need a table of objects, but this one has a row for each well.")
    values = table.select(pl.selectors.by_name([feature.name for feature in features])).to_numpy()
    return CurationResult(
        wells=design_table.with_columns(*read_imported_counts(table, features)),
        features=list(features),
        values=values.astype(select_value_dtype(len(design_table), len(features)), order="C"),
        excluded_indices=np.flatnonzero(exclusions.is_excluded),
        object_tables=[],
        object_features=ObjectMeasurements({}, features).object_features,
        annotations={},
        classifier=None,
        is_classifier_trained=False,
        tables={},
        diagnostics=exclusions.diagnostics,
    )


def curate_object_tables(
    measurements: ObjectMeasurements,
    design: WellDesign,
    settings: CurationSettings,
    *,
    statistics: Sequence[str] = (),
    seed: int = 0,
) -> CurationResult:
    """Exclude failed fields, classify the objects of `measurements`, and aggregate them to the wells of `design`.

    Thresholds come from the negative controls that `settings` does not exclude. If there are none, the built-in
    classes use all wells, and a gate with a percentile raises `SettingsError`.
    `statistics` is the setting `profiles.statistics`. `seed` seeds the training of a classifier.
    """
    exclusions = find_excluded_wells(design.table, settings.exclude)
    is_control = design.is_negative_control & ~exclusions.is_excluded
    validate_percentile_gates(settings.gates, has_controls=bool(is_control.any()))
    controls = ControlWells(design.block_ids, is_control if is_control.any() else np.ones_like(is_control))

    fields = curate_fields(measurements, design, check_quality=settings.curate.field_quality)
    tables = [
        ObjectTable(name, objects, assign_well_indices(objects, fields.included_keys))
        for name, objects in measurements.tables.items()
    ]
    resolved = resolve_classifier(settings.curate, measurements, seed)
    classified = classify_tables(tables, measurements, controls, settings, resolved.classifier, design.table["plate"])

    columns = aggregate_tables(classified.tables, measurements, controls, statistics, settings.curate.class_features)
    columns |= fields.mean_totals
    counts = count_objects(classified.tables, fields.included_keys[WELL_INDEX_COLUMN].to_numpy(), len(design.table))
    optional_tables = {"fields": fields.table, "gate_histograms": classified.histograms}
    return CurationResult(
        wells=design.table.with_columns(*counts),
        features=list(columns),
        values=np.column_stack(list(columns.values())),
        excluded_indices=np.flatnonzero(exclusions.is_excluded),
        object_tables=classified.tables,
        object_features=measurements.object_features,
        annotations={table.name: build_annotation_table(table) for table in classified.tables},
        classifier=resolved.classifier,
        is_classifier_trained=resolved.is_trained,
        tables={name: table for name, table in optional_tables.items() if table is not None},
        diagnostics=exclusions.diagnostics + fields.diagnostics + resolved.diagnostics + classified.diagnostics,
    )
