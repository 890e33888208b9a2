"""Interactive labeling of objects. Labels are saved with the objects' features, so they survive a new segmentation."""

from typing import Any
from zipfile import ZipFile

import numpy as np
import polars as pl

from wellscope.core.features import OBJECT_COLUMN, select_feature_columns
from wellscope.curate.classifier import Classifier
from wellscope.curate.learning import train_classifier
from wellscope.errors import InputError
from wellscope.plates.fields import KEY_COLUMNS, FieldKey
from wellscope.readers.tables.labels import LABEL_COLUMN, read_labels
from wellscope.results.files import write_csv
from wellscope.results.reader import Results
from wellscope.results.store import PlateStore, build_field_name

LABELS_FILE = "labels.csv"
_OBJECT_KEY_COLUMNS = [*KEY_COLUMNS, OBJECT_COLUMN]
_MAX_SCANNED_COUNT = 60_000
_MAX_CANDIDATE_COUNT = 6000
_PAGE_SIZE = 48


class LabelingSession:
    """A seeded sample of the objects of `results` that have crops, with the labels saved in `labels.csv`.

    Methods identify an object by its row index in the sample. Raises `InputError` if there are no such objects.
    """

    def __init__(self, results: Results) -> None:
        self.results_directory = results.path
        self.labels_path = results.path / LABELS_FILE
        cropped_objects = results.scan_objects().filter(pl.col("Metadata_Crop") >= 0)
        objects = cropped_objects.head(_MAX_SCANNED_COUNT).collect(engine="streaming")
        if objects.is_empty() or not results.workflow.traits.counts_objects:
            raise InputError(f"{results.path} has no objects to label. Use an assay that segments.")
        sample = objects.sample(min(len(objects), _MAX_CANDIDATE_COUNT), seed=0, shuffle=True)
        self.candidates = sample.with_columns(pl.col(OBJECT_COLUMN).cast(pl.String))
        self.feature_names = select_feature_columns(objects.columns)
        if self.labels_path.exists():
            self.labels = read_labels(self.labels_path)
        else:
            self.labels = pl.DataFrame(schema=dict.fromkeys([*_OBJECT_KEY_COLUMNS, LABEL_COLUMN], pl.String))
        self.classifier: Classifier | None = None

    @property
    def label_counts(self) -> dict[str, int]:
        """The number of labeled objects in each class, by class name."""
        return dict(self.labels[LABEL_COLUMN].value_counts().sort(LABEL_COLUMN).rows())

    def build_page(self) -> dict[str, Any]:
        """Return the next unlabeled objects. After training, the least certain are first, each with a prediction."""
        candidates = self.candidates.with_row_index("number")
        unlabeled = candidates.join(self.labels, on=_OBJECT_KEY_COLUMNS, how="anti", maintain_order="left")
        predictions: list[str | None] = [None] * len(unlabeled)
        if self.classifier and len(unlabeled):
            probabilities = self.classifier.predict_probabilities(unlabeled)
            order = np.argsort(probabilities.max(axis=1), kind="stable")
            unlabeled = unlabeled[order]
            predictions = [self.classifier.classes[index] for index in probabilities.argmax(axis=1)[order]]
        items = unlabeled.head(_PAGE_SIZE).select("number", well=KEY_COLUMNS[1], crop="Metadata_Crop").to_dicts()
        return {
            "items": [item | {"guess": prediction} for item, prediction in zip(items, predictions, strict=False)],
            "counts": self.label_counts,
        }

    def _get_object(self, index: int) -> pl.DataFrame:
        if not 0 <= index < len(self.candidates):
            raise InputError(f"There is no object with index {index}. Reload the page.")
        return self.candidates[index]

    def read_crop_strip(self, index: int) -> bytes:
        """Return the JPEG that holds all the crops of the field of the object `index`."""
        key = FieldKey(*self._get_object(index).select(KEY_COLUMNS).row(0))
        with ZipFile(PlateStore(self.results_directory, key.plate).archives["pictures"]) as archive:
            return archive.read(f"{build_field_name(key)}/crops.jpg")

    def set_label(self, index: int, class_name: str) -> None:
        """Assign the object `index` to `class_name`, and save the labels. A blank `class_name` removes its label."""
        label = pl.lit(class_name.strip()).alias(LABEL_COLUMN)
        row = self._get_object(index).select(*_OBJECT_KEY_COLUMNS, label, *self.feature_names)
        other_rows = self.labels.join(row, on=_OBJECT_KEY_COLUMNS, how="anti", maintain_order="left")
        self.labels = pl.concat([other_rows, row.filter(pl.col(LABEL_COLUMN) != "")], how="diagonal_relaxed")
        if len(self.labels):
            write_csv(self.labels_path, self.labels)
        else:
            self.labels_path.unlink(missing_ok=True)

    def fit_classifier(self, seed: int) -> dict[str, Any]:
        """Train on the labels, with folds grouped by well and drawn from `seed`. Return the model's summary."""
        features = self.labels.select(name for name in self.feature_names if name in self.labels)
        well_ids = self.labels.select(pl.concat_str(KEY_COLUMNS[:2])).to_series()
        self.classifier = train_classifier(features, self.labels[LABEL_COLUMN], wells=well_ids, seed=seed)
        return self.classifier.summary
