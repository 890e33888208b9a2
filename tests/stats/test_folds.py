"""Fold assignment, against its invariants and scikit-learn's splitters."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from wellscope.stats.folds import assign_folds

STRATA = np.random.default_rng(0).integers(3, size=61)
GROUPS = np.random.default_rng(1).integers(12, size=61)


@pytest.mark.parametrize("seed", [None, 3])
def test_assign_folds_balances_each_stratum(seed):
    fold_indices = assign_folds(STRATA, 5, seed=seed)
    for stratum in range(3):
        assert np.ptp(np.bincount(fold_indices[stratum == STRATA], minlength=5)) <= 1


@pytest.mark.parametrize("seed", [None, 3])
def test_assign_folds_does_not_split_groups(seed):
    fold_indices = assign_folds(STRATA, 4, groups=GROUPS, seed=seed)
    assert set(fold_indices) == {0, 1, 2, 3}
    assert len(set(zip(GROUPS, fold_indices, strict=True))) == len(set(GROUPS))


@pytest.mark.parametrize(("splitter_class", "groups"), [(StratifiedKFold, None), (StratifiedGroupKFold, GROUPS)])
def test_assign_folds_with_seed_matches_scikit_learn(splitter_class, groups):
    fold_indices = assign_folds(STRATA, 4, groups=groups, seed=3)
    splits = splitter_class(4, shuffle=True, random_state=3).split(STRATA, STRATA, groups)
    for fold_index, (train_indices, test_indices) in enumerate(splits):
        np.testing.assert_array_equal(np.flatnonzero(fold_indices != fold_index), train_indices)
        np.testing.assert_array_equal(np.flatnonzero(fold_indices == fold_index), test_indices)


def test_assign_folds_with_fewer_samples_than_folds_is_leave_one_out():
    assert assign_folds(np.zeros(3), 8).tolist() == [0, 1, 2]
