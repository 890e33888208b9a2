"""Cross-validation of classifiers, and the model search of Hill et al. (2007).

Throughout, `values` is a finite matrix (objects, features), and `targets` has each object's class index, from 0.
`groups` has each object's well, or is None. `seed` seeds the assignment of folds.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from wellscope.core.arrays import Array
from wellscope.curate.estimators import predict_mean_probabilities
from wellscope.curate.fitting import FittedModel, MarginModelTrainer, ModelTrainer, ModelType
from wellscope.stats.folds import assign_folds

_MODEL_TYPES: tuple[ModelType, ...] = ("lda", "linear svm", "rbf svm")
_FEATURE_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30)
_SEARCH_FOLD_COUNT = 5
_TUNING_FOLD_COUNT = 10
_SVM_COSTS = (1.0, 0.3, 3.0)
"""The default comes first, so that it wins a tie."""
_RBF_GAMMA_FACTORS = (1, 0.3, 2.33)
"""Gamma times the number of features. The last gives the paper's 0.333 for its seven features."""


@dataclass(frozen=True)
class SearchResult:
    """The model that a search selected."""

    trainer: MarginModelTrainer
    summary: dict[str, Any]
    """For `Classifier.summary`: the model, its parameters and the accuracy of each candidate."""


def compute_standard_error(accuracies: Array) -> float:
    """Return the standard error of the mean of `accuracies`, which has one value for each fold."""
    return float(accuracies.std(ddof=1) / np.sqrt(len(accuracies)))


def cross_validate_trainer(
    trainer: ModelTrainer, values: Array, targets: Array, groups: Array | None, fold_count: int, seed: int
) -> Array:
    """Return the held-out accuracy of `trainer` in each stratified fold.

    `fold_count` is limited to the size of the smallest class. No group is split across folds, unless some class
    occurs in fewer groups than there are folds.
    """
    fold_count = min(fold_count, int(np.bincount(targets).min()))
    if groups is not None and any(len(set(groups[targets == target])) < fold_count for target in np.unique(targets)):
        groups = None
    fold_indices = assign_folds(targets, fold_count, groups=groups, seed=seed)
    accuracies = []
    for fold_index in np.unique(fold_indices):
        is_test = fold_indices == fold_index
        model = trainer(values[~is_test], targets[~is_test])
        probabilities = predict_mean_probabilities(model.estimators, values[np.ix_(is_test, model.column_indices)])
        accuracies.append(np.mean(probabilities.argmax(axis=1) == targets[is_test]))
    return np.array(accuracies)


def search_hill_models(values: Array, targets: Array, groups: Array | None, seed: int) -> SearchResult:
    """Select the model with the fewest features within one standard error of the best accuracy, then tune it."""
    feature_counts = [count for count in _FEATURE_COUNTS if count <= values.shape[1]]
    candidates = [MarginModelTrainer(count, model_type) for count, model_type in product(feature_counts, _MODEL_TYPES)]
    fold_accuracies = {
        trainer: cross_validate_trainer(trainer, values, targets, groups, _SEARCH_FOLD_COUNT, seed)
        for trainer in candidates
    }
    accuracies = {trainer: float(fold_accuracies[trainer].mean()) for trainer in candidates}
    best_trainer = max(candidates, key=lambda trainer: accuracies[trainer])
    min_accuracy = accuracies[best_trainer] - compute_standard_error(fold_accuracies[best_trainer])
    eligible_trainers = [trainer for trainer in candidates if accuracies[trainer] >= min_accuracy]
    simplest_trainer = min(eligible_trainers, key=lambda trainer: (trainer.feature_count, -accuracies[trainer]))
    tuned_trainer = _tune_parameters(simplest_trainer, values, targets, groups, seed)
    summary = {
        "model": f"{tuned_trainer.model_type} on {tuned_trainer.feature_count} features",
        "cost": tuned_trainer.cost,
        "gamma": tuned_trainer.gamma,
        "search": [
            {"model": trainer.model_type, "features": trainer.feature_count, "accuracy": accuracy}
            for trainer, accuracy in accuracies.items()
        ],
    }
    return SearchResult(tuned_trainer, summary)


def fit_hill_search(values: Array, targets: Array, *, seed: int) -> FittedModel:
    """Run `search_hill_models` and fit its selection. Cross-validating this function nests the whole search."""
    return search_hill_models(values, targets, None, seed).trainer(values, targets)


def _tune_parameters(
    trainer: MarginModelTrainer, values: Array, targets: Array, groups: Array | None, seed: int
) -> MarginModelTrainer:
    costs = (trainer.cost,) if trainer.model_type == "lda" else _SVM_COSTS
    gamma_factors = _RBF_GAMMA_FACTORS if trainer.model_type == "rbf svm" else (1,)
    candidates = [
        replace(trainer, cost=cost, gamma=gamma_factor / trainer.feature_count)
        for cost, gamma_factor in product(costs, gamma_factors)
    ]
    accuracies = [
        cross_validate_trainer(candidate, values, targets, groups, _TUNING_FOLD_COUNT, seed).mean()
        for candidate in candidates
    ]
    return candidates[np.argmax(accuracies)]
