"""The classifier that `curate.labels` names: a saved one, or one trained on a table of labeled objects."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from wellscope.core.diagnostics import Diagnostic, DiagnosticLog
from wellscope.core.features import OBJECT_COLUMN
from wellscope.curate.classifier import CLASSIFIER_SUFFIX, Classifier
from wellscope.curate.inputs import ObjectMeasurements
from wellscope.curate.learning import train_classifier
from wellscope.curate.settings import CurateSettings
from wellscope.errors import InputError, format_list
from wellscope.readers.tables.labels import LABEL_COLUMN, read_labels

_MIN_FEATURE_COUNT = 2
"""A table of labels with fewer of the measured features takes its features from the objects that it names."""
_OBJECT_NUMBER_COLUMNS = (OBJECT_COLUMN, "Metadata_ObjectNumber", "Metadata_ObjectNo")
"""As wellscope, CellProfiler and Harmony name the column, without spaces."""
_FIELD_KEY_COLUMNS = ("Metadata_Plate", "Metadata_Well", "Metadata_Site", "Metadata_Time")


@dataclass(frozen=True)
class ResolvedClassifier:
    """The classifier to apply, if any, and a note on its accuracy."""

    classifier: Classifier | None = None
    is_trained: bool = False
    """Whether `classifier` was trained from labels, rather than loaded."""
    diagnostics: DiagnosticLog = field(default_factory=DiagnosticLog)


def resolve_classifier(settings: CurateSettings, measurements: ObjectMeasurements, seed: int) -> ResolvedClassifier:
    """Load the .npz file that `settings.labels` names, or train on its table with `settings.filter_model` and `seed`.

    A table holds either the features themselves, or the keys of objects in `measurements`. Raises `InputError` unless
    those keys match one object each.
    """
    if settings.labels is None:
        return ResolvedClassifier()
    path = Path(settings.labels)
    is_trained = path.suffix != CLASSIFIER_SUFFIX
    if is_trained:
        classifier = _train_from_labels(path, measurements, settings.filter_model, seed)
    else:
        classifier = Classifier.load(path)
    return ResolvedClassifier(classifier, is_trained, DiagnosticLog([_describe_classifier(classifier)]))


def _train_from_labels(path: Path, measurements: ObjectMeasurements, method: str, seed: int) -> Classifier:
    labels = read_labels(path)
    if len(set(labels.columns).intersection(measurements.object_feature_names)) < _MIN_FEATURE_COUNT:
        labels = _join_features(labels, measurements.tables.values(), path)
    wells = None
    if "Metadata_Well" in labels:
        wells = labels.select(pl.concat_str(pl.col("^Metadata_(Plate|Well)$"))).to_series()
    feature_names = [name for name in measurements.object_feature_names if name in labels]
    feature_table = labels.select(pl.selectors.by_name(feature_names))
    return train_classifier(feature_table, labels[LABEL_COLUMN], method=method, wells=wells, seed=seed)


def _join_features(labels: pl.DataFrame, tables: Iterable[pl.LazyFrame], path: Path) -> pl.DataFrame:
    """Return the rows of `tables` that `labels`, which was read from `path`, names, with their labels."""
    matches = []
    for table in tables:
        schema = table.collect_schema()
        number_column = next((name for name in schema if name.replace(" ", "") in _OBJECT_NUMBER_COLUMNS), None)
        if number_column is None or "Metadata_Well" not in labels or OBJECT_COLUMN not in labels:
            raise InputError(
                f"{path} must have the features themselves, or columns well and object that both tables share."
            )
        key_names = [name for name in _FIELD_KEY_COLUMNS if name in labels and name in schema]
        key_names.append(OBJECT_COLUMN)
        objects = table.with_columns(pl.col(number_column).cast(pl.String).alias(OBJECT_COLUMN))
        joined = objects.join(labels.lazy().select(*key_names, LABEL_COLUMN), on=key_names, maintain_order="left")
        matches.append(joined.collect(engine="streaming"))
    labeled_objects = pl.concat(matches, how="diagonal_relaxed")
    if len(labeled_objects) != len(labels):
        raise InputError(
            f"The {len(labels)} labels in {path} match {len(labeled_objects)} objects. Give plate, well, site and"
            " object as the results have them, and label again if the segmentation has changed."
        )
    return labeled_objects


def _describe_classifier(classifier: Classifier) -> Diagnostic:
    summary = classifier.summary
    if classifier.poor_class:
        effect = "Poorly segmented objects are left out"
    else:
        effect = f"Objects are classed as {format_list(classifier.classes)}"
    return Diagnostic(
        f"{effect} by a classifier ({summary['model']}) trained on {summary['objects']} labels. Its cross-validated"
        f" accuracy is {summary['accuracy']:.0%}, where always guessing the commonest class gives"
        f" {summary['commonest_class']:.0%}.",
        warning=summary["accuracy"] < summary["commonest_class"] + summary["accuracy_error"],
    )
