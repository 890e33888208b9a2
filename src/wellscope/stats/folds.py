"""Assignment of samples to cross-validation folds."""

import numpy as np

from wellscope.core.arrays import Array


def assign_folds(strata: Array, fold_count: int, *, groups: Array | None = None, seed: int | None = None) -> Array:
    """Return the index of the fold, from 0 to `fold_count - 1`, in which each sample is held out.

    `strata` has one value for each sample, such as its class or its block; pass a constant array for no
    stratification. `groups` has one value for each sample, such as its well or plate: no group is split across folds.

    | `seed`  | `groups` | Assignment                                                                     |
    |---------|----------|--------------------------------------------------------------------------------|
    | None    | None     | Round-robin over the samples, stably sorted by `strata`                        |
    | None    | given    | Round-robin over the sorted distinct `groups`; `strata` is ignored             |
    | integer | None     | scikit-learn's `StratifiedKFold(fold_count, shuffle=True, random_state=seed)`  |
    | integer | given    | scikit-learn's `StratifiedGroupKFold`, with the same arguments                 |

    Round-robin assignment interleaves neighboring wells, where scikit-learn's unshuffled splitters would hold out
    contiguous runs of them. It leaves the last folds empty if there are fewer samples or groups than `fold_count`,
    whereas scikit-learn raises `ValueError`. Iterate over `np.unique(fold_indices)`, or pass the result to
    scikit-learn's `PredefinedSplit`.

    >>> assign_folds(np.array(["b", "a", "b", "a", "a"]), 2).tolist()
    [1, 0, 0, 1, 0]
    >>> assign_folds(np.zeros(5), 2, groups=np.array([7, 7, 8, 9, 9])).tolist()
    [0, 0, 1, 0, 0]
    """
    if seed is not None:
        return _assign_shuffled_folds(strata, fold_count, groups, seed)
    if groups is not None:
        group_codes = np.unique(groups, return_inverse=True)[1]
        return np.asarray(group_codes % fold_count)
    fold_indices = np.empty(len(strata), int)
    fold_indices[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % fold_count
    return fold_indices


def _assign_shuffled_folds(strata: Array, fold_count: int, groups: Array | None, seed: int) -> Array:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    splitter_class = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = splitter_class(fold_count, shuffle=True, random_state=seed)
    fold_indices = np.empty(len(strata), int)
    for fold_index, (_, test_indices) in enumerate(splitter.split(strata, strata, groups)):
        fold_indices[test_indices] = fold_index
    return fold_indices
