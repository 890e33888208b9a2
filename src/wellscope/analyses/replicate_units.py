"""A treatment's wells as independent units, and groups of controls that are laid out as its replicates are."""

from dataclasses import dataclass

import numpy as np

from wellscope.analyses.deviations import Comparison, Deviations
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.stats.norms import compute_mean_squares

_MAX_UNIT_COUNT = 4
"""More replicates than this are merged into this many."""
_MAX_UNIT_WELL_MEAN_SQUARE = 4
"""A well that is merged with two or more others is shortened to this multiple of their median mean square."""


@dataclass(frozen=True, eq=False)
class Replicates:
    """One treatment's independent units: its experiments or its wells."""

    vectors: Array
    """Shape (units, features), each divided by its standard deviation in well noise."""
    unit_variance: float
    center_variance: float
    """The covariance of two units, or the variance of the only one's center, in well noise."""
    fold_index: int
    is_anchor: bool


def form_replicates(comparison: Comparison, deviations: Deviations, indices: Array) -> Replicates:
    """Return the units of the wells `indices`: their experiments if there are several, else the wells themselves."""
    dataset = comparison.dataset
    vectors = deviations.vectors[indices]
    variances = deviations.variances[indices]
    blocks = dataset.blocks[indices]
    position_errors = np.sqrt(comparison.position.shared_variances[indices])
    covariances = (blocks[:, None] == blocks) * deviations.center_variances[indices]
    covariances += np.outer(position_errors, position_errors) * _share_position(comparison, indices)
    experiment_ids = dataset.experiment_ids[indices]
    has_experiments = (experiment_ids != experiment_ids[0]).any()
    if len(indices) > _MAX_UNIT_COUNT or (has_experiments and len(set(experiment_ids)) < len(indices)):
        ranks = np.unique(experiment_ids if has_experiments else indices, return_inverse=True)[1]
        unit_count = min(int(ranks.max()) + 1, _MAX_UNIT_COUNT)
        membership = ranks * unit_count // (ranks.max() + 1) == np.arange(unit_count)[:, None]
        averaging = membership / membership.sum(axis=1, keepdims=True)
        vectors = (averaging * _limit_lengths(vectors, membership)).astype(vectors.dtype) @ vectors
        variances = averaging**2 @ variances
        covariances = averaging @ covariances @ averaging.T
    unit_count = len(variances)
    center_variance = covariances.sum() - (covariances.trace() if unit_count > 1 else 0)
    center_variance /= max(unit_count * (unit_count - 1), 1)
    variances = variances + np.maximum(covariances.diagonal() - center_variance, 0)
    return Replicates(
        vectors / np.sqrt(variances[:, None]).astype(vectors.dtype),
        float(variances.sum() / unit_count),
        float(center_variance),
        int(deviations.fold_indices[indices[0]]),
        bool(comparison.position.is_anchor[indices[0]]),
    )


def _share_position(comparison: Comparison, indices: Array) -> Array:
    """Return the correlation of the errors of two wells' position corrections: 1 on one plate or at one position."""
    plate_ids = comparison.dataset.plate_ids[indices]
    position_ids = comparison.dataset.position_ids[indices]
    return np.asarray((plate_ids[:, None] == plate_ids) | (position_ids[:, None] == position_ids))


def _limit_lengths(vectors: Array, membership: Array) -> Array:
    """Return a factor for each well that limits the influence of an outlier on a unit of three or more wells."""
    mean_squares = compute_mean_squares(vectors)
    limit = _MAX_UNIT_WELL_MEAN_SQUARE * max(float(np.median(mean_squares)), 2 / np.sqrt(vectors.shape[1]))
    is_limited = (membership.sum(axis=1) @ membership > 2) & (mean_squares > limit)
    return np.asarray(np.sqrt(np.divide(limit, mean_squares, out=np.ones(len(vectors)), where=is_limited)))


def group_controls_by_position(comparison: Comparison, control_indices: Array) -> list[Array]:
    """Return the controls at each position of each set of plates on which treatments repeat at one position."""
    dataset = comparison.dataset
    plate_sets = dict.fromkeys(
        tuple(dataset.plate_ids[indices].tolist())
        for indices in comparison.treatments
        if len(indices) > 1 and len(set(dataset.position_ids[indices].tolist())) == 1
    )
    is_available = np.ones(len(control_indices), bool)
    groups = []
    for plate_ids in sorted(plate_sets, key=len, reverse=True):
        is_selected = is_available & np.isin(dataset.plate_ids[control_indices], plate_ids)
        is_available &= ~is_selected
        members = group_indices_by_code(np.where(is_selected, dataset.position_ids[control_indices], -1))
        groups += [control_indices[indices] for indices in members if len(indices) > 1]
    return groups
