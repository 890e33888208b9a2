"""Training classifiers of objects: the search of Hill et al. (2007), or a more accurate ensemble."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array, compute_nanmedian
from wellscope.core.features import select_feature_columns
from wellscope.curate.classifier import Classifier
from wellscope.curate.fitting import MarginModelTrainer, ModelTrainer, compute_separations, fit_ensemble
from wellscope.curate.model_selection import (
    compute_standard_error,
    cross_validate_trainer,
    fit_hill_search,
    search_hill_models,
)
from wellscope.errors import InputError, SettingsError, format_list

_MIN_CLASS_SIZE = 5
_MAX_OBJECT_COUNT = 20_000
_FOLD_COUNT = 5
_NESTED_FOLD_COUNT = 3
"""The number of outer folds, each of which repeats the whole model search."""
_PUBLISHED_TRAINER = MarginModelTrainer(feature_count=7, model_type="rbf svm", cost=1.0, gamma=0.333)
"""The model that Hill et al. (2007) selected."""


@dataclass(frozen=True)
class _TrainingSet:
    feature_names: list[str]
    values: Array
    """Shape (objects, features), with `fill_values` in place of missing values."""
    fill_values: Array
    class_names: list[str]
    targets: Array
    """Each object's index in `class_names`."""


def _build_training_set(table: pl.DataFrame, labels: ArrayLike) -> _TrainingSet:
    feature_names = [name for name in select_feature_columns(table.columns) if table.schema[name].is_numeric()]
    class_names, targets, class_sizes = np.unique(
        np.asarray(labels).astype(str), return_inverse=True, return_counts=True
    )
    if len(targets) != len(table) or not feature_names:
        raise InputError(
            f"Give one label for each row of a table with numeric features. There are {len(targets)} labels,"
            f" {len(table)} rows and {len(feature_names)} numeric features."
        )
    if len(class_names) < 2 or class_sizes.min() < _MIN_CLASS_SIZE or len(table) > _MAX_OBJECT_COUNT:
        class_list = format_list(f"{size} {name}" for name, size in zip(class_names, class_sizes, strict=True))
        raise InputError(
            f"Training takes two classes or more, each of {_MIN_CLASS_SIZE} objects or more, and"
            f" {_MAX_OBJECT_COUNT:,} in all at most. These are {class_list}."
        )
    values = table.select(pl.selectors.by_name(feature_names)).cast(pl.Float64).to_numpy()
    values = np.where(np.isfinite(values), values, np.nan)
    fill_values = np.nan_to_num(compute_nanmedian(values))
    values = np.where(np.isnan(values), fill_values, values)
    return _TrainingSet(feature_names, values, fill_values, class_names.tolist(), targets)


def rank_features(table: pl.DataFrame, labels: ArrayLike) -> pl.DataFrame:
    """Rank features by how well they separate the classes.

    Parameters
    ----------
    table, labels
        As for `train_classifier`.

    Returns
    -------
    The columns `feature` and `t`, in descending order of `t`: the largest absolute Welch's t between one class and
    the other classes.

    Examples
    --------
    >>> table = pl.DataFrame({"Noise": [1, 2, 3, 4, 5] * 2, "Area": [10, 11, 12, 13, 14, 50, 51, 52, 53, 54]})
    >>> rank_features(table, ["poor"] * 5 + ["well"] * 5).rows()
    [('Area', 40.0), ('Noise', 0.0)]
    """
    training_set = _build_training_set(table, labels)
    separations = compute_separations(training_set.values, training_set.targets)
    ranking = pl.DataFrame({"feature": training_set.feature_names, "t": separations})
    return ranking[np.argsort(-separations, kind="stable")]


def train_classifier(
    table: pl.DataFrame, labels: ArrayLike, *, method: str = "ensemble", wells: ArrayLike | None = None, seed: int = 0
) -> Classifier:
    """Train a classifier of objects, and cross-validate it. Features are selected inside the folds.

    Parameters
    ----------
    table
        One row for each object, 20,000 at most. The numeric columns other than `Metadata_*` are the features. A
        missing or infinite value is replaced by its column's median.
    labels
        The class of each row. There must be two classes or more, each with 5 objects or more.
    method
        `ensemble` (two forests, and an SVM on ranks), `hill` (the search of Hill et al. 2007) or `hill-published`
        (the result of that search: an RBF SVM on the best seven features).
    wells
        The well of each row. No well is split across folds, unless a class occurs in fewer wells than there are folds.
    seed
        Seeds the folds and the forests.

    Returns
    -------
    The classifier fitted to all rows, with the cross-validated accuracy in its `summary`.

    Examples
    --------
    >>> table = pl.DataFrame({"Area": [10, 11, 12, 13, 14, 50, 51, 52, 53, 54]})
    >>> train_classifier(table, ["poor"] * 5 + ["well"] * 5, method="hill-published").summary["accuracy"]
    1.0
    """
    training_set = _build_training_set(table, labels)
    values = training_set.values
    targets = training_set.targets
    groups = None if wells is None else np.asarray(wells)
    fixed_trainers: dict[str, ModelTrainer] = {
        "ensemble": partial(fit_ensemble, seed=seed),
        "hill-published": _PUBLISHED_TRAINER,
    }
    summary: dict[str, Any]
    if method in fixed_trainers:
        trainer = fixed_trainers[method]
        summary = {"model": method}
        accuracies = cross_validate_trainer(trainer, values, targets, groups, _FOLD_COUNT, seed)
    elif method == "hill":
        search = search_hill_models(values, targets, groups, seed)
        trainer = search.trainer
        summary = dict(search.summary)
        nested_trainer = partial(fit_hill_search, seed=seed)
        accuracies = cross_validate_trainer(nested_trainer, values, targets, groups, _NESTED_FOLD_COUNT, seed)
    else:
        raise SettingsError(f"There is no method '{method}'. Choose from: ensemble, hill, hill-published.")
    summary |= {
        "objects": len(targets),
        "accuracy": float(accuracies.mean()),
        "accuracy_error": compute_standard_error(accuracies),
        "commonest_class": float(np.bincount(targets).max() / len(targets)),
    }
    model = trainer(values, targets)
    return Classifier(
        features=[training_set.feature_names[index] for index in model.column_indices],
        classes=training_set.class_names,
        fill_values=training_set.fill_values[model.column_indices],
        estimators=model.estimators,
        summary=summary,
    )
