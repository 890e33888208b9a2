"""Association of clusters with other labels and with features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wellscope.core.arrays import Array, group_indices_by_code

_PERMUTATION_COUNT = 50
_FAMILY_WISE_CONFIDENCE = 0.95


class Agreement(NamedTuple):
    """The result of `agreement`."""

    mutual_information: float
    """In bits."""
    by_chance: float
    """The mean mutual information after permutation of one labeling, in bits."""
    adjusted_rand_index: float


def agreement(labels: ArrayLike, others: ArrayLike, *, units: Array | None = None, seed: int = 0) -> Agreement:
    """Measure the agreement between two labelings of the same items.

    Parameters
    ----------
    labels, others
        One label of any type for each item.
    units
        Each item's experimental unit, such as its well. The items of a unit have the same value in `others`, and are
        permuted together. By default each item is a unit.
    seed
        The seed of the permutations.

    Returns
    -------
    An `Agreement`. Its adjusted Rand index is 1 for identical partitions, including those with a single cluster.

    >>> result = agreement([0, 0, 1, 1], ["b", "b", "a", "a"])
    >>> result.mutual_information, result.adjusted_rand_index
    (1.0, 1.0)
    """
    codes = np.unique(np.asarray(labels), return_inverse=True)[1]
    other_codes = np.unique(np.asarray(others), return_inverse=True)[1]
    if units is None:
        units = np.arange(len(codes))
    _, first_indices, unit_codes = np.unique(units, return_index=True, return_inverse=True)
    rng = np.random.default_rng(seed)
    null_information = []
    for _ in range(_PERMUTATION_COUNT):
        permuted_codes = rng.permutation(other_codes[first_indices])[unit_codes]
        null_information.append(_compute_mutual_information(_build_contingency_table(codes, permuted_codes)))
    table = _build_contingency_table(codes, other_codes)
    return Agreement(
        _compute_mutual_information(table), float(np.mean(null_information)), _compute_adjusted_rand_index(table)
    )


def run_tukey_kramer_test(values: Array, labels: Array) -> Array:
    """Return, as (clusters, features), the number of other clusters from which each differs at a family-wise 5%.

    `values` is (points, features), and `labels` holds consecutive cluster labels from 0.
    """
    from scipy.stats import studentized_range

    clusters = group_indices_by_code(labels)
    means = np.array([values[indices].mean(axis=0) for indices in clusters])
    sizes = np.array([len(indices) for indices in clusters])
    degrees_of_freedom = max(1, len(values) - len(clusters))
    variances = ((values - means[labels]) ** 2).sum(axis=0) / degrees_of_freedom
    standard_errors = np.sqrt(variances / 2 * (1 / sizes + 1 / sizes[:, None])[..., None])
    critical_value = studentized_range.ppf(_FAMILY_WISE_CONFIDENCE, len(clusters), degrees_of_freedom)
    is_significant = np.abs(means - means[:, None]) > critical_value * standard_errors
    return np.asarray(is_significant.sum(axis=1))


def _build_contingency_table(row_codes: Array, column_codes: Array) -> Array:
    row_count = row_codes.max() + 1
    column_count = column_codes.max() + 1
    counts = np.bincount(row_codes * column_count + column_codes, minlength=row_count * column_count)
    return counts.reshape(row_count, column_count)


def _compute_mutual_information(table: Array) -> float:
    joint = table / table.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    is_observed = table > 0
    return float(joint[is_observed] @ np.log2(joint[is_observed] / independent[is_observed]))


def _count_ordered_pairs(counts: Array) -> float:
    return float(np.sum(counts * (counts - 1.0)))


def _compute_adjusted_rand_index(table: Array) -> float:
    row_pairs = _count_ordered_pairs(table.sum(axis=1))
    column_pairs = _count_ordered_pairs(table.sum(axis=0))
    expected_pairs = row_pairs * column_pairs / (_count_ordered_pairs(table.sum()) or 1)
    max_excess = (row_pairs + column_pairs) / 2 - expected_pairs
    return (_count_ordered_pairs(table) - expected_pairs) / max_excess if max_excess else 1.0
