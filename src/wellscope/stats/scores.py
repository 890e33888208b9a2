"""The feature or linear score that best separates positive from negative controls, selected inside the folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.profiles.whitening import Whitener
from wellscope.stats.folds import assign_folds

_FEATURE_COUNTS = (1, 4, 16, 64)
_MIN_WIDTH_RATIO = 0.8
"""More features are used only if they reduce 1 - Z' below this ratio, since some of many fit by chance."""
_MAX_Z_PRIME_LOSS = 0.1
"""A preferred feature is selected if its Z' is within this of the best, or within `_MIN_WIDTH_RATIO` of it."""
_MIN_WELLS_PER_CLASS = 4
"""With fewer wells of either control, the score has one feature."""
_FOLD_COUNT = 8
_SMALL_SAMPLE_FOLD_COUNT = 32
_MAX_SMALL_SAMPLE_SIZE = 64
_SATURATED_FEATURE_WEIGHT = 1e-6
"""The factor on the effect size of a feature that is constant in one class, as a fraction at 0 or 1 is."""
_MIN_WELLS_FOR_SATURATION = 6


@dataclass(frozen=True)
class LinearScore:
    """A weighted sum of `columns` that is 0 at the training mean of the negative controls and 1 at the positive."""

    columns: Array
    weights: Array
    offset: float

    def __call__(self, values: Array) -> Array:
        """Return the score of each row of `values`."""
        return np.asarray(values[:, self.columns] @ self.weights + self.offset)


def fit_score(values: Array, is_positive: Array, preferred_columns: Sequence[Array] = ()) -> LinearScore:
    """Fit a score to `values` (control wells, features; no NaN), where `is_positive` marks the positive controls.

    `preferred_columns` are groups of columns, the most preferred first. The score is the best feature of the first
    group whose cross-validated Z' is close to the best. Otherwise cross-validation selects the number of features.

    >>> values = np.array([[5, 0.0], [1, 0.2], [4, 2.0], [2, 2.2]])
    >>> fit_score(values, np.array([False, False, True, True])).columns.tolist()
    [1]
    """
    groups = [columns for columns in preferred_columns if len(columns)]
    if min(is_positive.sum(), (~is_positive).sum()) < _MIN_WELLS_PER_CLASS:
        candidates = _fit_discriminants(values, is_positive, groups, (1,))
        scores = np.array([score(values) for score in candidates])
        return candidates[_select_candidate(scores, is_positive, len(groups))]
    test_scores = np.empty((len(groups) + len(_FEATURE_COUNTS), len(values)))
    fold_indices = assign_folds(is_positive, _FOLD_COUNT)
    for fold_index in np.unique(fold_indices):
        is_test = fold_indices == fold_index
        candidates = _fit_discriminants(values[~is_test], is_positive[~is_test], groups, _FEATURE_COUNTS)
        test_scores[:, is_test] = [score(values[is_test]) for score in candidates]
    candidates = _fit_discriminants(values, is_positive, groups, _FEATURE_COUNTS)
    return candidates[_select_candidate(test_scores, is_positive, len(groups))]


def cross_validate_scores(
    values: Array, is_positive: Array, final_score: LinearScore, preferred_columns: Sequence[Array] = ()
) -> Array:
    """Return each control well's score from a feature selection and a fit that exclude it.

    `final_score` is `fit_score` of the other arguments. If it has one feature and the training wells select that same
    feature, there are no weights to overfit, and the test wells get their value of `final_score`.
    """
    scores = np.empty(len(values))
    fold_count = _SMALL_SAMPLE_FOLD_COUNT if len(values) <= _MAX_SMALL_SAMPLE_SIZE else _FOLD_COUNT
    fold_indices = assign_folds(is_positive, fold_count)
    for fold_index in np.unique(fold_indices):
        is_test = fold_indices == fold_index
        score = fit_score(values[~is_test], is_positive[~is_test], preferred_columns)
        if len(score.columns) == 1 and np.array_equal(score.columns, final_score.columns):
            score = final_score
        scores[is_test] = score(values[is_test])
    return scores


def _select_candidate(scores: Array, is_positive: Array, preferred_count: int) -> int:
    """Return the first row of `scores` (candidates, wells) whose width, 1 - Z', is close to the smallest."""
    positive_scores = scores[:, is_positive]
    negative_scores = scores[:, ~is_positive]
    differences = positive_scores.mean(axis=1) - negative_scores.mean(axis=1)
    std_sums = positive_scores.std(axis=1) + negative_scores.std(axis=1)
    widths = np.divide(3 * std_sums, differences, out=np.full(len(scores), np.inf), where=differences > 0)
    is_close = _MIN_WIDTH_RATIO * widths <= widths.min()
    is_close[:preferred_count] |= widths[:preferred_count] <= widths.min() + _MAX_Z_PRIME_LOSS
    return int(is_close.argmax())


def _fit_discriminants(
    values: Array, is_positive: Array, groups: Sequence[Array], feature_counts: tuple[int, ...]
) -> list[LinearScore]:
    """Return the best column of each of `groups`, then a shrunken linear discriminant for each of `feature_counts`."""
    negative_mean = values[~is_positive].mean(axis=0)
    positive_mean = values[is_positive].mean(axis=0)
    differences = positive_mean - negative_mean
    residuals = values - np.where(is_positive[:, None], positive_mean, negative_mean)
    std_sums = residuals[is_positive].std(axis=0) + residuals[~is_positive].std(axis=0)
    effect_sizes = np.abs(differences) / np.where(std_sums > 0, std_sums, np.inf)
    if len(values) >= _MIN_WELLS_FOR_SATURATION:
        is_variable = np.minimum(np.ptp(values[is_positive], axis=0), np.ptp(values[~is_positive], axis=0)) > 0
        effect_sizes = effect_sizes * np.where(is_variable, 1, _SATURATED_FEATURE_WEIGHT)
    ranking = np.argsort(-effect_sizes, kind="stable")
    selections = [columns[[effect_sizes[columns].argmax()]] for columns in groups]
    selections += [ranking[:feature_count] for feature_count in feature_counts]
    scores = []
    for columns in selections:
        scale = np.maximum(std_sums[columns], 1e-12)
        scaled_difference = differences[columns] / scale
        direction = scaled_difference
        if len(columns) > 1:
            # Shrinkage grows with the number of features per well, up to 0.25.
            shrinkage = min(0.5, 4 * len(columns) / len(values) + 0.01) * 0.5
            whitener = Whitener.fit(residuals[:, columns] / scale, shrinkage=shrinkage)
            # Whitening twice multiplies by the inverse covariance.
            direction = whitener.whiten_differences(whitener.whiten_differences(scaled_difference[None]))[0]
        weights = direction / (direction @ scaled_difference or np.inf) / scale
        scores.append(LinearScore(columns, weights, float(-negative_mean[columns] @ weights)))
    return scores
