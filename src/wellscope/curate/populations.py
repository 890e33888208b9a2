"""Assignment of one table's objects to all their classes: by classifier, shape, cell-cycle phase and gates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.curate.cell_cycle import classify_phases, compute_dna_content
from wellscope.curate.classifier import Classifier
from wellscope.curate.controls import ControlWells
from wellscope.curate.expressions import parse_gate
from wellscope.curate.gates import evaluate_gate
from wellscope.curate.histograms import Distribution
from wellscope.curate.inputs import ObjectMeasurements
from wellscope.curate.settings import CurationSettings
from wellscope.curate.shape_classes import classify_shapes
from wellscope.errors import InputError, format_list
from wellscope.profiles.objects import ObjectTable

_BATCH_ROW_COUNT = 200_000
"""The number of objects that are read for the classifier at once."""


@dataclass(frozen=True)
class ClassifiedObjects:
    """A table of objects with its classes, and the distributions from which they were derived."""

    table: ObjectTable
    distributions: list[Distribution]
    lacks_g1_peak: bool
    """Whether DNA content was computed, but the controls have no G1 peak that is sharp enough for phases."""


def classify_objects(
    table: ObjectTable,
    measurements: ObjectMeasurements,
    controls: ControlWells,
    settings: CurationSettings,
    classifier: Classifier | None = None,
) -> ClassifiedObjects:
    """Return a copy of `table`, one of the tables of `measurements`, with its classes and DNA content.

    If `classifier` is a segmentation filter, the objects that it rejects are excluded before any other threshold is
    computed from `controls`. Only DNA content precedes the filter, so that rejected objects have one too. A gate
    replaces a built-in class of the same name.
    """
    dna_content = _compute_table_dna_content(table, measurements, controls)
    if classifier is not None:
        table = _apply_classifier(table, classifier, measurements.object_feature_names)
    classes = dict(table.classes)
    distributions = []
    lacks_g1_peak = False
    if settings.curate.subpopulations:
        classes |= _classify_table_shapes(table, measurements, controls)
        if dna_content is not None and np.isfinite(dna_content).any():
            phases = classify_phases(dna_content, table.well_indices, controls)
            classes |= phases.classes
            distributions.append(phases.distribution)
            lacks_g1_peak = not phases.classes
    for name, expression in settings.gates.items():
        result = evaluate_gate(name, parse_gate(name, expression), table, measurements.object_feature_names, controls)
        classes[name] = result.is_member
        distributions += result.distributions
    if dna_content is not None:
        table = replace(table, dna_content=dna_content.astype(np.float32))
    return ClassifiedObjects(replace(table, classes=classes), distributions, lacks_g1_peak)


def _compute_table_dna_content(
    table: ObjectTable, measurements: ObjectMeasurements, controls: ControlWells
) -> Array | None:
    channel = measurements.traits.nuclear_channel
    if not channel:
        return None
    integrated_name = measurements.find_column("Nuclei", "Intensity", "IntegratedIntensity", channel)
    mean_name = measurements.find_column("Nuclei", "Intensity", "MeanIntensity", channel)
    if integrated_name is None or mean_name is None:
        return None
    background_level = measurements.background_levels.get(table.name, 0.0)
    return compute_dna_content(
        table.read_column(integrated_name), table.read_column(mean_name), background_level, table.well_indices, controls
    )


def _classify_table_shapes(
    table: ObjectTable, measurements: ObjectMeasurements, controls: ControlWells
) -> dict[str, Array]:
    area_name = measurements.find_column("Cells", "AreaShape", "Area")
    shape_index_name = measurements.find_column("Cells", "AreaShape", "ShapeIndex")
    density_name = measurements.find_column("Cells", "AreaShape", "Density")
    if area_name is None or shape_index_name is None or density_name is None:
        return {}
    return classify_shapes(
        table.read_column(area_name),
        table.read_column(shape_index_name),
        table.read_column(density_name),
        table.well_indices,
        controls,
    )


def _apply_classifier(table: ObjectTable, classifier: Classifier, feature_names: Sequence[str]) -> ObjectTable:
    if missing_names := [name for name in classifier.features if name not in feature_names]:
        raise InputError(
            f"The classifier needs features that were not measured: {format_list(missing_names, 5)}. Train it again."
        )
    class_indices = np.empty(len(table.well_indices), int)
    for start in range(0, len(table.well_indices), _BATCH_ROW_COUNT):
        batch = table.source.slice(start, _BATCH_ROW_COUNT).select(pl.selectors.by_name(classifier.features)).collect()
        class_indices[start : start + _BATCH_ROW_COUNT] = classifier.predict_probabilities(batch).argmax(axis=1)
    classes = {name: class_indices == index for index, name in enumerate(classifier.classes)}
    if classifier.poor_class:
        is_rejected = classes.pop(classifier.poor_class)
        table = replace(
            table,
            well_indices=np.where(is_rejected, -1, table.well_indices),
            rejected_well_indices=np.where(is_rejected, table.well_indices, -1),
        )
    # A single remaining class would contain every included object.
    return replace(table, classes=classes) if len(classes) > 1 else table
