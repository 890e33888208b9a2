"""Correlation-based feature selection with best-first search (Hall 1999)."""

import heapq
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from wellscope.core.arrays import Array, validate_matrix

_MAX_STALE_EXPANSIONS = 5
"""The search stops after this many consecutive expansions without improvement, as Weka's BestFirst does."""
_MIN_MERIT_GAIN = 1e-5
_MIN_ASSOCIATION = 1e-9


class _SearchNode(NamedTuple):
    """A subset of columns. Nodes sort by descending merit, which is `relevance_sum / sqrt(redundancy_sum)`."""

    negated_merit: float
    columns: tuple[int, ...]
    relevance_sum: float
    redundancy_sum: float


def cfs(features: ArrayLike, classes: ArrayLike, *, locally_predictive: bool = True) -> tuple[list[int], float]:
    """Select features that are associated with the class but not with each other.

    Parameters
    ----------
    features
        Finite values, with shape (samples, features).
    classes
        The class of each sample.
    locally_predictive
        Whether to add, after the search, each column that is associated with the class at least as strongly as with
        every selected column.

    Returns
    -------
    The sorted indices of the selected columns, and the merit (0 to 1) of the subset that the search found. There are
    no indices if no column predicts the class.

    >>> classes = np.repeat([0, 1], 10)
    >>> columns, merit = cfs(np.column_stack([np.arange(20) % 2, np.arange(20)]), classes)
    >>> columns, round(merit, 3)
    ([1], 1.0)
    """
    values = validate_matrix(features, "features")
    class_codes = np.unique(np.asarray(classes), return_inverse=True)[1]
    class_indicators = np.eye(class_codes.max() + 1)[class_codes]
    bin_codes = [_bin_column(column_values, class_indicators) for column_values in values.T]
    relevances = [_compute_symmetric_uncertainty(codes, class_codes) for codes in bin_codes]
    candidates = [column for column, relevance in enumerate(relevances) if relevance > 0]

    @cache
    def compute_ordered_redundancy(lower_column: int, upper_column: int) -> float:
        # As in Weka, a pair of features with an association of 0 counts as fully redundant.
        return _compute_symmetric_uncertainty(bin_codes[lower_column], bin_codes[upper_column]) or 1.0

    def compute_redundancy(column: int, other_column: int) -> float:
        return compute_ordered_redundancy(*sorted((column, other_column)))

    selected, merit = _search_best_first(candidates, relevances, compute_redundancy)
    if locally_predictive:
        for column in sorted(candidates, key=lambda column: -relevances[column]):
            if column in selected:
                continue
            if all(compute_redundancy(column, other_column) <= relevances[column] for other_column in selected):
                selected.append(column)
    return sorted(selected), merit


def _search_best_first(
    candidates: list[int], relevances: list[float], compute_redundancy: Callable[[int, int], float]
) -> tuple[list[int], float]:
    """Return the best subset of `candidates` that a forward search finds, and its merit."""
    best_columns: tuple[int, ...] = ()
    best_merit = 0.0
    frontier = [_SearchNode(0.0, (), 0.0, 0.0)]
    visited = set()
    stale_count = 0
    while frontier and stale_count < _MAX_STALE_EXPANSIONS:
        node = heapq.heappop(frontier)
        stale_count += 1
        for column in candidates:
            columns = tuple(sorted((*node.columns, column)))
            if column in node.columns or columns in visited:
                continue
            visited.add(columns)
            relevance_sum = node.relevance_sum + relevances[column]
            added_redundancy = sum(compute_redundancy(column, other_column) for other_column in node.columns)
            redundancy_sum = node.redundancy_sum + 1 + 2 * added_redundancy
            merit = float(relevance_sum / np.sqrt(redundancy_sum))
            heapq.heappush(frontier, _SearchNode(-merit, columns, relevance_sum, redundancy_sum))
            if merit > best_merit + _MIN_MERIT_GAIN:
                best_columns = columns
                best_merit = merit
                stale_count = 0
    return list(best_columns), best_merit


def _compute_entropy(counts: Array) -> Array:
    """Return the entropy of `counts` along the last axis, in bits."""
    total = counts.sum(axis=-1)
    return np.asarray((xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / np.maximum(total, 1) / np.log(2))


def _compute_symmetric_uncertainty(codes: Array, other_codes: Array) -> float:
    """Return the normalized mutual information of two arrays of codes, from 0 to 1."""
    joint_counts = np.bincount(codes * (other_codes.max() + 1) + other_codes)
    entropy_sum = float(_compute_entropy(np.bincount(codes)) + _compute_entropy(np.bincount(other_codes)))
    association = 2 * (1 - float(_compute_entropy(joint_counts)) / entropy_sum) if entropy_sum > 0 else 0.0
    return association if association > _MIN_ASSOCIATION else 0.0


def _bin_column(values: Array, class_indicators: Array) -> Array:
    order = np.argsort(values)
    return np.asarray(np.searchsorted(_find_cut_points(values[order], class_indicators[order]), values))


def _find_cut_points(values: Array, class_indicators: Array) -> list[float]:
    """Return the MDL cut points (Fayyad and Irani 1993) of sorted `values` with one-hot `class_indicators`."""
    boundary_indices = np.flatnonzero(np.diff(values) > 0)
    if not len(boundary_indices):
        return []
    total_counts = class_indicators.sum(axis=0)
    left_counts = np.cumsum(class_indicators, axis=0)[boundary_indices]
    right_counts = total_counts - left_counts
    left_sizes = boundary_indices + 1
    left_bits = left_sizes * _compute_entropy(left_counts)
    right_bits = (len(values) - left_sizes) * _compute_entropy(right_counts)
    split_entropies = (left_bits + right_bits) / len(values)
    best_index = int(split_entropies.argmin())
    counts = np.array([total_counts, left_counts[best_index], right_counts[best_index]])
    class_counts = np.count_nonzero(counts, axis=1)
    entropies = _compute_entropy(counts)
    coding_cost = np.log2(3.0 ** class_counts[0] - 2) - (class_counts * entropies) @ [1, -1, -1]
    if entropies[0] - split_entropies[best_index] <= (np.log2(len(boundary_indices)) + coding_cost) / len(values):
        return []
    split_index = left_sizes[best_index]
    return [
        *_find_cut_points(values[:split_index], class_indicators[:split_index]),
        (values[split_index - 1] + values[split_index]) / 2,
        *_find_cut_points(values[split_index:], class_indicators[split_index:]),
    ]
