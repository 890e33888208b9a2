"""A fitted classifier of objects. It consists of plain arrays, so its file needs no pickle and no library version."""

import json
import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.curate.estimators import EstimatorArrays, predict_mean_probabilities
from wellscope.errors import InputError, format_list

CLASSIFIER_SUFFIX = ".npz"
_FORMAT_VERSION = 1
_POOR_CLASS_PATTERN = re.compile(r"ps|bad|poor(ly)?([ _-]?segmented)?", re.IGNORECASE)


@dataclass
class Classifier:
    """A classifier of objects, from `train_classifier` or `Classifier.load`.

    Parameters
    ----------
    features
        The names of the input features, best first.
    classes
        The names of the classes, sorted.
    fill_values
        The training median of each feature, which replaces a missing or infinite value.
    estimators
        The estimators whose class probabilities are averaged.
    summary
        `model` (its name), `objects` (the number of labels), `accuracy` and `accuracy_error` (the cross-validated
        mean and its standard error), and `commonest_class` (the fraction of labels in the largest class).

    Examples
    --------
    >>> from wellscope.curate import train_classifier
    >>> table = pl.DataFrame({"Area": [10, 11, 12, 13, 14, 50, 51, 52, 53, 54]})
    >>> classifier = train_classifier(table, ["poor"] * 5 + ["well"] * 5, method="hill-published")
    >>> classifier.predict(pl.DataFrame({"Area": [9, 55]})).tolist(), classifier.poor_class
    (['poor', 'well'], 'poor')
    """

    features: list[str]
    classes: list[str]
    fill_values: Array
    estimators: list[EstimatorArrays]
    summary: dict[str, Any] = field(default_factory=dict)

    def predict_probabilities(self, table: pl.DataFrame | Array) -> Array:
        """Return the probability of each of `classes` for each object, with shape (objects, classes).

        `table` has a column for each of `features`, or is a matrix of exactly those columns. Raises `InputError` if a
        column is missing.
        """
        if isinstance(table, pl.DataFrame):
            if missing_names := [name for name in self.features if name not in table.columns]:
                raise InputError(
                    f"The classifier needs features that this table lacks: {format_list(missing_names, 5)}."
                    " Train it again."
                )
            values = table.select(pl.selectors.by_name(self.features)).cast(pl.Float64).to_numpy()
        else:
            values = table
        return predict_mean_probabilities(self.estimators, np.where(np.isfinite(values), values, self.fill_values))

    def predict(self, table: pl.DataFrame | Array) -> Array:
        """Return the name of the most probable class for each row of `table`, which is as for `probabilities`."""
        return np.array(self.classes)[self.predict_probabilities(table).argmax(axis=1)]

    @property
    def poor_class(self) -> str | None:
        """The class of poorly segmented objects (`poor`, `poorly segmented`, `PS` or `bad`), if this is a filter."""
        return next((name for name in self.classes if _POOR_CLASS_PATTERN.fullmatch(name)), None)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the classifier to `path` as a NumPy archive. `curate.labels` needs the suffix `.npz`."""
        metadata = {
            "format": _FORMAT_VERSION,
            "features": self.features,
            "classes": self.classes,
            "summary": self.summary,
        }
        arrays: dict[str, Any] = {}
        for estimator_index, estimator in enumerate(self.estimators):
            arrays |= {f"{estimator_index}/{name}": array for name, array in estimator.items()}
        with Path(path).open("wb") as file:
            np.savez_compressed(file, json=json.dumps(metadata), fill=self.fill_values, **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read the classifier that `save` wrote to `path`. Raises `InputError` for any other file."""
        try:
            with np.load(path, allow_pickle=False) as archive:
                metadata = json.loads(archive["json"].item())
                estimators: dict[str, EstimatorArrays] = {}
                for key in archive.files:
                    estimator_index, separator, name = key.partition("/")
                    if separator:
                        estimators.setdefault(estimator_index, {})[name] = archive[key]
                return cls(
                    features=metadata["features"],
                    classes=metadata["classes"],
                    fill_values=archive["fill"],
                    estimators=list(estimators.values()),
                    summary=metadata["summary"],
                )
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{path} is not a saved classifier ({error}). Give a file written by Classifier.save."
            ) from error
