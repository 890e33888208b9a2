"""Classifiers of well profiles, validated on held-out plates or wells.

scikit-learn is slow to import, so it is imported only once a classifier is known to apply.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wellscope.analyses.dataset import WellDataset, compute_group_means
from wellscope.core.arrays import Array, compute_nanmean, compute_scaled_mad
from wellscope.errors import SettingsError, suggest_name
from wellscope.plates.design import EMPTY, SAMPLE
from wellscope.stats.folds import assign_folds

_MIN_CLASS_WELL_COUNT = 4
_MIN_NAMED_CLASS_WELL_COUNT = 2
"""Applies to the classes that `hits.classes` names."""
_PLATE_FOLD_COUNT = 10
_WELL_FOLD_COUNT = 5
_TREE_COUNT = 100
_MAX_CONTROL_DISTANCE_MADS = 4
"""A control whose distance from its class median exceeds the median distance by more is not used for training."""
_MIN_HIT_PROBABILITY = 0.5
_UNLABELED = ""


@dataclass(frozen=True, eq=False)
class MethodResult:
    """The output of one alternative way to call hits."""

    name: str
    scores: Array | None
    """One for each treatment. `None`, like `is_hit`, if the method cannot call hits."""
    is_hit: Array | None
    validation: pl.DataFrame | None = None
    """A classifier's row of the `classifiers` table."""
    class_shares: pl.DataFrame | None = None


def classify_with_svm(dataset: WellDataset, features: Array, treatments: list[Array]) -> MethodResult | None:
    """Call hits by a linear SVM on the controls and a viability threshold (Kriston-Vizi et al. 2010).

    `features` has shape (wells, features). The score of each array of well indices in `treatments` is its mean
    decision value. Returns `None` if either control has fewer than four wells with a profile.
    """
    negative_indices = np.flatnonzero(dataset.is_negative & dataset.has_profile)
    positive_indices = np.flatnonzero(dataset.is_positive & dataset.has_profile)
    if min(len(negative_indices), len(positive_indices)) < _MIN_CLASS_WELL_COUNT:
        return None
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=1))
    control_indices = np.concatenate([negative_indices, positive_indices])
    roles = dataset.wells["role"].to_numpy()[control_indices].astype(str)
    validation = _cross_validate(dataset, "svm", model, features, control_indices, roles)

    training_indices = np.concatenate(
        [_remove_outliers(features, negative_indices), _remove_outliers(features, positive_indices)]
    )
    model.fit(features[training_indices], dataset.is_positive[training_indices])
    scores = compute_group_means(np.where(dataset.has_profile, model.decision_function(features), np.nan), treatments)
    positive_viability = np.nan_to_num(compute_nanmean(dataset.viability[positive_indices]))
    min_viability = min(dataset.settings.hits.toxic_below, positive_viability / 2)
    is_toxic = compute_group_means(dataset.viability, treatments) < min_viability
    return MethodResult("svm", scores, (scores > 0) & ~is_toxic, validation)


def classify_with_forest(dataset: WellDataset, features: Array, treatments: list[Array]) -> MethodResult | None:
    """Estimate each well's class probabilities by a random forest; out of bag for the training wells.

    `features` has shape (wells, features). The score of each array of well indices in `treatments` is its probability
    of not being a negative control, if those are a class. Returns `None` if there are fewer than two classes.
    """
    labels = _assign_class_labels(dataset)
    class_names = _list_trainable_classes(dataset, labels)
    if len(class_names) < 2:
        return None
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(_TREE_COUNT, random_state=dataset.seed, class_weight="balanced")
    indices = np.flatnonzero(dataset.has_profile & np.isin(labels, class_names))
    validation = _cross_validate(dataset, "random forest", model, features, indices, labels[indices])
    model.set_params(oob_score=True).fit(features[indices], labels[indices])
    probabilities = model.predict_proba(features)
    probabilities[indices] = model.oob_decision_function_
    probabilities[~dataset.has_profile] = np.nan
    share_columns = dict(zip(_format_share_columns(class_names), probabilities.T, strict=True))
    class_shares = dataset.describe_wells().with_columns(**share_columns)

    is_negative_class = np.isin(class_names, labels[dataset.is_negative])
    if not is_negative_class.any():
        return MethodResult("random forest", None, None, validation, class_shares)
    scores = np.array([1 - compute_nanmean(probabilities[group])[is_negative_class].sum() for group in treatments])
    return MethodResult("random forest", scores, scores > _MIN_HIT_PROBABILITY, validation, class_shares)


def list_class_share_columns(dataset: WellDataset) -> list[str]:
    """Return the names that `classify_with_forest` gives to its probability columns, without training it."""
    return _format_share_columns(_list_trainable_classes(dataset, _assign_class_labels(dataset)))


def _format_share_columns(class_names: Array) -> list[str]:
    return [f"Class_{re.sub(r'[^0-9A-Za-z]+', '', name) or index}_Share" for index, name in enumerate(class_names)]


def _list_trainable_classes(dataset: WellDataset, labels: Array) -> Array:
    """Return the sorted labels that have enough wells with a profile."""
    names, well_counts = np.unique(labels[dataset.has_profile & (labels != _UNLABELED)], return_counts=True)
    min_well_count = _MIN_NAMED_CLASS_WELL_COUNT if dataset.settings.hits.classes else _MIN_CLASS_WELL_COUNT
    return np.asarray(names[well_counts >= min_well_count])


def _assign_class_labels(dataset: WellDataset) -> Array:
    """Return each well's class: the last of `hits.classes` that matches it, or by default its role as a control."""
    roles = dataset.wells["role"].to_numpy().astype(str)
    if not dataset.settings.hits.classes:
        return np.where(np.isin(roles, [SAMPLE, EMPTY]), _UNLABELED, roles)
    columns = [
        dataset.wells[name].fill_null("").str.to_lowercase().to_numpy() for name in ("treatment", "role", "mechanism")
    ]
    labels = np.full(len(roles), _UNLABELED, object)
    for name in dataset.settings.hits.classes:
        is_member = np.any([column == name.lower() for column in columns], axis=0)
        if not is_member.any():
            candidates = set(np.concatenate(columns)) - {""}
            raise SettingsError(f"hits.classes: no well is named '{name}'. {suggest_name(name, candidates)}")
        labels[is_member] = name
    return labels.astype(str)


def _remove_outliers(features: Array, indices: Array) -> Array:
    distances = np.linalg.norm(features[indices] - np.median(features[indices], axis=0), axis=1)
    max_distance = np.median(distances) + _MAX_CONTROL_DISTANCE_MADS * compute_scaled_mad(distances)
    return np.asarray(indices[distances <= max_distance])


def _cross_validate(
    dataset: WellDataset, method: str, model: Any, features: Array, indices: Array, labels: Array
) -> pl.DataFrame:
    """Return a row of `classifiers`. Plates are held out if every training set keeps every class; else wells are."""
    from sklearn.metrics import cohen_kappa_score
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    held_out_by = "plate"
    fold_indices = assign_folds(labels, _PLATE_FOLD_COUNT, groups=dataset.plate_ids[indices])
    if any(set(labels[fold_indices != fold_index]) != set(labels) for fold_index in np.unique(fold_indices)):
        held_out_by = "well"
        fold_indices = assign_folds(labels, _WELL_FOLD_COUNT)
    predicted = cross_val_predict(model, features[indices], labels, cv=PredefinedSplit(fold_indices))
    row = {
        "method": method,
        "classes": ", ".join(np.unique(labels)),
        "wells": len(indices),
        "held_out_by": held_out_by,
        "accuracy": float(np.mean(predicted == labels)),
        "kappa": cohen_kappa_score(labels, predicted),
    }
    return pl.DataFrame([row])
