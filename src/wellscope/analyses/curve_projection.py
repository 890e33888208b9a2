"""The responses for curves of the distance readout: projections of the profiles, which are linear in the effect.

A distance adds noise and effect in quadrature, so its EC50 would depend on the effect size.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from wellscope.analyses.curve_responses import SeriesResponses, build_position_covariance, subsample_controls
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.readout import Readout
from wellscope.core.arrays import Array
from wellscope.profiles.whitening import Whitener

_MIN_HALF_CONTROL_COUNT = 2
_SERIES_FOLD_COUNT = 4
"""The replicates of the series in the other folds enter the whitening of a series."""
_MAX_WHITENING_ROW_COUNT = 600
_MAX_NORM_RATIO = 2
"""The limit on the length of a noise vector, as a multiple of the median, so that no well dominates the whitening."""


@dataclass(frozen=True, eq=False)
class _ControlHalf:
    """Half of a condition's negative controls, and a whitening that does not depend on the other half."""

    indices: Array
    whitener: Whitener


@dataclass(frozen=True, eq=False)
class ProjectionSource:
    """Each well's whitened profile, projected on the direction in which the other wells of its series have moved.

    One half of the controls gives the origin of the direction, and the other half gives the responses at dose 0; then
    the halves change roles. No well thus contributes to the direction on which it is projected.
    """

    normalized: NormalizedProfiles
    readout: Readout
    unit: str = "SD along the series' own direction"
    _halves: dict[tuple[int, int], list[_ControlHalf]] = field(default_factory=dict, init=False)
    """By condition and fold of series."""

    def compute_responses(self, series_indices: Array, is_fitted: Array) -> SeriesResponses:
        """Return the projections of the wells `series_indices`. Those in `is_fitted` give the direction."""
        dataset = self.normalized.dataset
        has_value = self._has_value[series_indices]
        treated_indices = series_indices[has_value]
        # Weights that depend on the responses would bias the projections of an inert series.
        weights = (dataset.dose_ranks[treated_indices] + 1.0) ** 2 * is_fitted[has_value]
        halves = self._get_halves(int(series_indices[0]))
        if not halves or np.count_nonzero(weights) < 2:
            return SeriesResponses(series_indices[:0], np.empty(0), np.empty((0, 0)))
        weights /= weights.sum()
        control_groups = [self._select_controls(half, series_indices) for half in halves]
        treated_values = np.zeros(len(treated_indices))
        control_values = []
        effect_norm = 0.0
        total_variance = 0.0
        for half, origin_indices, held_out_indices in zip(halves, control_groups, control_groups[::-1], strict=True):
            treated = self._whiten(half, treated_indices, origin_indices)
            held_out = self._whiten(half, held_out_indices, origin_indices)
            held_out_mean = held_out.mean(axis=0)
            effect = weights @ treated
            directions = _scale_to_unit_length(effect - weights[:, None] * treated)
            treated_values += np.einsum("ij,ij->i", treated - held_out_mean, directions) / len(halves)
            control_values.append((held_out - held_out_mean) @ _scale_to_unit_length(effect))
            total_variance += float(held_out.var(axis=0, ddof=1).sum()) / len(halves)
            effect_norm += float(np.linalg.norm(effect)) / len(halves)
        indices = np.concatenate([treated_indices, *control_groups[::-1]])
        noise_std = float(np.concatenate(control_values).std(ddof=len(halves))) or 1.0
        weights = np.pad(weights, (0, len(indices) - len(weights)))
        covariance = self._build_covariance(indices, weights, effect_norm / noise_std, total_variance / noise_std**2)
        return SeriesResponses(indices, np.concatenate([treated_values, *control_values]) / noise_std, covariance)

    def _build_covariance(self, indices: Array, weights: Array, effect_norm: float, total_variance: float) -> Array:
        """Return the shared covariance of the projections, in their noise variance.

        `effect_norm` is the length of the effect, and `total_variance` the noise summed over features, on that scale.
        """
        variances = self.normalized.position.shared_variances[indices]
        # The direction leans towards a position error that its wells share, up to the whole length of that error.
        alignment = min(total_variance * (weights @ variances) / (effect_norm**2 or 1), 1)
        errors = np.sqrt(variances * (1 + alignment * total_variance))
        # Each pair of wells enters two projections, which doubles the null variance of the trend along `weights`.
        trend_covariance = np.outer(weights, weights) / (weights @ weights)
        return np.asarray(build_position_covariance(self.normalized.dataset, indices, errors) + trend_covariance)

    def _select_controls(self, half: _ControlHalf, series_indices: Array) -> Array:
        """Return the controls of `half` in the blocks of the series, or all if those are too few."""
        blocks = self.normalized.dataset.blocks
        indices = half.indices[np.isin(blocks[half.indices], blocks[series_indices])]
        return subsample_controls(indices if len(indices) >= _MIN_HALF_CONTROL_COUNT else half.indices)

    def _whiten(self, half: _ControlHalf, indices: Array, origin_indices: Array) -> Array:
        profiles = self.normalized.morphology.z_scores
        return half.whitener.whiten_differences(profiles[indices] - profiles[origin_indices].mean(axis=0))

    def _get_halves(self, well_index: int) -> list[_ControlHalf]:
        dataset = self.normalized.dataset
        key = (int(dataset.condition_ids[well_index]), int(dataset.series_ids[well_index] % _SERIES_FOLD_COUNT))
        if key not in self._halves:
            self._halves[key] = self._fit_halves(*key)
        return self._halves[key]

    def _fit_halves(self, condition_id: int, fold_index: int) -> list[_ControlHalf]:
        dataset = self.normalized.dataset
        profiles = self.normalized.morphology.z_scores
        is_usable = self._has_value & (dataset.condition_ids == condition_id)
        indices = np.flatnonzero(is_usable & dataset.is_negative)
        if len(indices) < 2 * _MIN_HALF_CONTROL_COUNT:
            return []
        # A random order within blocks spreads each half over the plates and their positions.
        tie_breakers = np.random.default_rng(dataset.seed).random(len(indices))
        indices = indices[np.lexsort([tie_breakers, dataset.blocks[indices]])]
        contrasts = self._compute_replicate_contrasts(
            is_usable & (dataset.series_ids % _SERIES_FOLD_COUNT != fold_index)
        )
        halves = []
        for members in (indices[::2], indices[1::2]):
            rows = np.vstack([profiles[members], *contrasts])
            rows = rows[:: len(rows) // _MAX_WHITENING_ROW_COUNT + 1]
            norms = np.linalg.norm(rows, axis=1, keepdims=True)
            limit = _MAX_NORM_RATIO * np.median(norms) or 1.0
            halves.append(_ControlHalf(members, Whitener.fit(rows * (limit / np.maximum(norms, limit)))))
        return halves

    def _compute_replicate_contrasts(self, is_selected: Array) -> list[Array]:
        """Return orthonormal contrasts between the replicates of each treatment: vectors of noise alone."""
        profiles = self.normalized.morphology.z_scores
        groups = self.normalized.dataset.group_treatments(is_selected)
        return [helmert(len(indices)) @ profiles[indices] for indices in groups if len(indices) > 1]

    @cached_property
    def _has_value(self) -> Array:
        return np.asarray(np.isfinite(self.readout.corrected_values))


def _scale_to_unit_length(vectors: Array) -> Array:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(norms > 0, norms, 1))
