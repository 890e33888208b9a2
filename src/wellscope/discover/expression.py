"""Genes whose expression is associated with a class of samples, or with a measurement of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import digamma, logit, polygamma

from wellscope.core.arrays import Array, validate_matrix
from wellscope.discover.partitions import standardize_rows
from wellscope.errors import InputError
from wellscope.stats.folds import assign_folds
from wellscope.stats.testing import benjamini_hochberg, compute_two_sided_p_value

_PERMUTATION_COUNT = 1000
_LABEL_PERMUTATION_COUNT = 500
_MAX_NULL_GENE_COUNT = 1000
_MAX_FACTORIAL_ARGUMENT = 20
_SVM_FOLD_COUNT = 4
_MIN_RELATIVE_VARIANCE = 1e-5
"""The floor of a gene's variance as a fraction of the median, as in limma's fitFDist."""


class ModeratedT(NamedTuple):
    """The result of `moderated_t`. Each array has one value for each gene."""

    log_fold_change: Array
    t: Array
    p_value: Array
    q_value: Array
    prior_df: float
    """The degrees of freedom of the prior; infinite if the variances differ only by sampling error."""
    prior_variance: float


def moderated_t(expression: ArrayLike, in_class: ArrayLike) -> ModeratedT:
    """Test each gene between one class of samples and the rest, with empirical Bayes variances (Smyth 2004).

    Parameters
    ----------
    expression
        Finite values on a log scale, with shape (genes, samples): at least two genes and three samples.
    in_class
        A boolean for each sample. Both values must occur.

    Returns
    -------
    A `ModeratedT`, whose fold changes are the class minus the rest, on the scale of `expression`.

    >>> moderated_t([[5, 6, 1, 2], [3, 4, 4, 3]], [True, True, False, False]).log_fold_change.tolist()
    [4.0, 0.0]
    """
    values = validate_matrix(expression, "expression")
    is_member = np.asarray(in_class, bool)
    residual_df = len(is_member) - 2
    has_both_classes = is_member.any() and not is_member.all()
    if is_member.shape != values.shape[1:] or not has_both_classes or residual_df < 1 or len(values) < 2:
        raise InputError(
            f"expression has shape {values.shape}, and in_class has {is_member.size} values of which "
            f"{is_member.sum()} are true. Give at least two genes and three samples, and a boolean for each sample, "
            "with both values present."
        )
    class_values = values[:, is_member]
    other_values = values[:, ~is_member]
    class_size = is_member.sum()
    other_size = (~is_member).sum()
    variances = (class_values.var(axis=1) * class_size + other_values.var(axis=1) * other_size) / residual_df
    prior_df, prior_variance = _fit_variance_prior(variances, residual_df)
    if np.isfinite(prior_df):
        posterior_variances = (prior_df * prior_variance + residual_df * variances) / (prior_df + residual_df)
    else:
        posterior_variances = np.full(len(values), prior_variance)
    log_fold_changes = class_values.mean(axis=1) - other_values.mean(axis=1)
    t = log_fold_changes / np.sqrt(posterior_variances * (1 / class_size + 1 / other_size))
    p_values = compute_two_sided_p_value(t, min(prior_df + residual_df, residual_df * len(values)))
    return ModeratedT(log_fold_changes, t, p_values, benjamini_hochberg(p_values), prior_df, prior_variance)


def _fit_variance_prior(variances: Array, residual_df: int) -> tuple[float, float]:
    """Return the degrees of freedom and the variance of the prior, by the moments of the log `variances`."""
    variances = np.maximum(variances, _MIN_RELATIVE_VARIANCE * (np.median(variances) or 1))
    log_variances = np.log(variances) - digamma(residual_df / 2) + np.log(residual_df / 2)
    excess_variance = log_variances.var(ddof=1) - float(polygamma(1, residual_df / 2))
    if not excess_variance > 1e-9:
        return np.inf, float(variances.mean())
    prior_df = 2 * brentq(lambda half_df: float(polygamma(1, half_df)) - excess_variance, 1e-8, 1e10, xtol=1e-14)
    return prior_df, float(np.exp(log_variances.mean() + digamma(prior_df / 2) - np.log(prior_df / 2)))


def compute_permutation_p_values(expression: Array, in_class: Array, test: ModeratedT, rng: Generator) -> Array:
    """Return the two-sided p-value of each moderated t in `test`, against permutations of `in_class` drawn by `rng`.

    The null distribution is pooled over the genes of `expression` (genes, samples). Unlike the t distribution, it holds
    for a small class when expression is skewed or has a detection floor.
    """
    labelings = np.unique(rng.permuted(np.tile(in_class, (_LABEL_PERMUTATION_COUNT, 1)), axis=1), axis=0)
    is_observed = (labelings == in_class).all(axis=1) | (labelings != in_class).all(axis=1)
    contrasts = standardize_rows(np.vstack([in_class, labelings[~is_observed]]).astype(float), min_norm=1e-12)
    explained_squares = (contrasts @ expression.T) ** 2
    squared_t = explained_squares
    if np.isfinite(test.prior_df):
        residual_squares = len(in_class) * expression.var(axis=1) - explained_squares
        # The factor that is common to all genes and labelings is omitted.
        squared_t = explained_squares / (test.prior_df * test.prior_variance + residual_squares)
    return _compute_pooled_p_values(squared_t[0], squared_t[1:])


def _compute_pooled_p_values(statistics: Array, null_statistics: Array) -> Array:
    """Return the upper-tail p-value of each of the non-negative `statistics` among all of `null_statistics`."""
    sorted_null = np.sort(null_statistics.astype(np.float32), axis=None)
    # The tolerance counts ties as exceedances despite float32 rounding.
    thresholds = (statistics * (1 - 1e-6)).astype(np.float32)
    exceedance_counts = len(sorted_null) - np.searchsorted(sorted_null, thresholds)
    return np.asarray((exceedance_counts + 1) / (len(sorted_null) + 1))


def compute_svm_errors(expression: Array, in_class: Array) -> Array:
    """Return the cross-validated error rate of an RBF SVM that predicts `in_class` from each row of `expression`."""
    from sklearn.svm import SVC

    fold_indices = assign_folds(in_class, _SVM_FOLD_COUNT)
    error_counts = np.zeros(len(expression))
    for fold_index in np.unique(fold_indices):
        is_test = fold_indices == fold_index
        for gene_index, values in enumerate(expression[..., None]):
            model = SVC().fit(values[~is_test], in_class[~is_test])
            error_counts[gene_index] += (model.predict(values[is_test]) != in_class[is_test]).sum()
    return error_counts / len(in_class)


def correlate_genes(expression: Array, feature: Array, rng: Generator, *, logistic: bool) -> tuple[Array, Array]:
    """Return Pearson's r of each gene of `expression` (genes, samples) with `feature`, and its two-sided p-value.

    The null distribution is pooled over genes, from permutations of the samples that `rng` draws. If `logistic`,
    `feature` is rescaled to the open interval from 0 to 1 and replaced by its logit.
    """
    sample_count = len(feature)
    if logistic:
        margin = 1 / (2 * sample_count)
        feature = logit(margin + (1 - 2 * margin) * (feature - feature.min()) / (np.ptp(feature) or 1))
    genes = standardize_rows(expression, min_norm=1e-12)
    feature = standardize_rows(feature, min_norm=1e-12)
    permuted_features = rng.permuted(np.tile(feature, (_PERMUTATION_COUNT, 1)), axis=1)
    null_genes = rng.permutation(genes)[:_MAX_NULL_GENE_COUNT]
    correlations = genes @ feature
    p_values = _compute_pooled_p_values(np.abs(correlations), np.abs(permuted_features @ null_genes.T))
    # Pooling over genes adds no distinct permutations of the samples.
    min_p_value = 1 / math.factorial(min(sample_count, _MAX_FACTORIAL_ARGUMENT))
    return correlations, np.maximum(p_values, min_p_value)
