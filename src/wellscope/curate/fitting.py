"""Fitting of estimators with scikit-learn, and their conversion to plain arrays.

Throughout, `values` is a finite matrix (objects, features), and `targets` has each object's class index, from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from wellscope.core.arrays import Array
from wellscope.curate.estimators import EstimatorArrays, compute_normal_scores
from wellscope.stats.testing import compute_welch_t

type ModelType = Literal["lda", "linear svm", "rbf svm"]

_SVM_KERNELS = {"linear svm": "linear", "rbf svm": "rbf"}
_LDA_SHRINKAGE = 1e-6
_SVM_STEEPNESS = 2.0
"""The slope of the logistic link. An object on the margin gets a probability near 0.9, as in Platt scaling."""
_MIN_SCALE = 1e-300
"""Added to a standard deviation, so that a constant feature is standardized to 0."""

_ENSEMBLE_FEATURE_COUNT = 150
_TREE_COUNT = 150
_MAX_QUANTILE_COUNT = 200
_MAX_DISCRETE_VALUE_COUNT = 3
"""After the rank transform, a feature with so few distinct values would weigh as much as a continuous one."""
_MIN_CONTINUOUS_FRACTION = 1 / 3
"""Discrete features are dropped only if more than this fraction of the features is continuous."""


@dataclass(frozen=True)
class FittedModel:
    """Estimators, and the columns of the training matrix that are their input."""

    column_indices: Array
    estimators: list[EstimatorArrays]


type ModelTrainer = Callable[[Array, Array], FittedModel]
"""Selects features and fits estimators, given `values` and `targets`."""


def compute_separations(values: Array, targets: Array) -> Array:
    """Return each column's largest absolute Welch's t between one class and the other classes."""
    t_statistics = [
        compute_welch_t(values[targets == target], values[targets != target]) for target in np.unique(targets)
    ]
    return np.asarray(np.abs(t_statistics).max(axis=0))


def _select_top_columns(values: Array, targets: Array, count: int) -> Array:
    return np.argsort(-compute_separations(values, targets), kind="stable")[:count]


@dataclass(frozen=True)
class MarginModelTrainer:
    """A `ModelTrainer` that fits an LDA or an SVM to the `feature_count` best features, standardized."""

    feature_count: int
    model_type: ModelType
    cost: float = 1.0
    """The penalty C of an SVM."""
    gamma: float | None = None
    """The coefficient of the RBF kernel. Default: 1 over the number of features."""

    def __call__(self, values: Array, targets: Array) -> FittedModel:
        """Return the model fitted on `values` (objects, features) and their class indices `targets`."""
        column_indices = _select_top_columns(values, targets, self.feature_count)
        selected_values = values[:, column_indices]
        means = selected_values.mean(axis=0)
        scales = selected_values.std(axis=0, ddof=1) + _MIN_SCALE
        z_scores = (selected_values - means) / scales
        if self.model_type == "lda":
            estimator = _fit_lda(z_scores, targets)
        else:
            estimator = _fit_svm(z_scores, targets, _SVM_KERNELS[self.model_type], self.cost, self.gamma)
        return FittedModel(column_indices, [estimator | {"centre": means, "scale": scales}])


def fit_ensemble(values: Array, targets: Array, *, seed: int) -> FittedModel:
    """Fit an RBF SVM on normal scores, a random forest and extra trees to the 150 best features; `seed` the trees."""
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    column_indices = _select_top_columns(values, targets, _ENSEMBLE_FEATURE_COUNT)
    distinct_counts = np.array([len(np.unique(values[:, index])) for index in column_indices])
    is_continuous = distinct_counts > _MAX_DISCRETE_VALUE_COUNT
    if is_continuous.mean() > _MIN_CONTINUOUS_FRACTION:
        column_indices = column_indices[is_continuous]
    selected_values = values[:, column_indices]
    levels = np.linspace(0, 1, min(_MAX_QUANTILE_COUNT, len(selected_values)))
    quantiles = np.quantile(selected_values, levels, axis=0)
    svm = _fit_svm(compute_normal_scores(selected_values, quantiles), targets, "rbf")
    estimators = [svm | {"quantiles": quantiles}]
    for forest_class in (RandomForestClassifier, ExtraTreesClassifier):
        forest = forest_class(_TREE_COUNT, random_state=seed).fit(selected_values, targets)
        estimators.append(_export_forest(forest))
    return FittedModel(column_indices, estimators)


def _fit_lda(values: Array, targets: Array) -> EstimatorArrays:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=_LDA_SHRINKAGE).fit(values, targets)
    return {"weights": model.coef_.T, "offset": model.intercept_, "steepness": np.array(1.0)}


def _fit_svm(
    values: Array, targets: Array, kernel: str, cost: float = 1.0, gamma: float | None = None
) -> EstimatorArrays:
    """Fit one SVM for two classes, else one for each class against the rest."""
    from sklearn.svm import SVC

    gamma = gamma or 1 / values.shape[1]
    class_count = targets.max() + 1
    positive_classes = [1] if class_count == 2 else range(class_count)
    models = [SVC(kernel=kernel, C=cost, gamma=gamma).fit(values, targets == target) for target in positive_classes]
    dual_coefficients = np.zeros((len(values), len(models)))
    for model_index, model in enumerate(models):
        dual_coefficients[model.support_, model_index] = model.dual_coef_[0]
    link = {"offset": np.concatenate([model.intercept_ for model in models]), "steepness": np.array(_SVM_STEEPNESS)}
    if kernel == "linear":
        return link | {"weights": values.T @ dual_coefficients}
    is_support = dual_coefficients.any(axis=1)
    return link | {"support": values[is_support], "weights": dual_coefficients[is_support], "gamma": np.array(gamma)}


def _export_forest(forest: Any) -> EstimatorArrays:
    """Concatenate the nodes of a scikit-learn forest's trees, with child indices into the concatenation."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    node_offsets = np.repeat(roots, node_counts)
    left_children = np.concatenate([tree.children_left for tree in trees])
    right_children = np.concatenate([tree.children_right for tree in trees])
    return {
        "roots": roots,
        "left": np.where(left_children < 0, -1, left_children + node_offsets),
        "right": np.where(right_children < 0, -1, right_children + node_offsets),
        "feature": np.concatenate([tree.feature for tree in trees]),
        "cut": np.concatenate([tree.threshold for tree in trees]),
        "shares": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
    }
