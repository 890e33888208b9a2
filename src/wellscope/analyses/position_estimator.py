"""Position effects, estimated from the controls, from replicates, and from the anchors: samples that look inactive.

The candidates for anchors are the lowest doses and the flat series of a dose-response design, or all treatments of a
single-dose screen. The fit and the choice of anchors alternate.
"""

from dataclasses import dataclass, replace

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.majority import (
    MAX_POSITION_EFFECT_SD,
    compute_shift_sizes,
    measure_majority_shift,
)
from wellscope.core.arrays import Array, average_by_code, group_indices_by_code
from wellscope.profiles.normalization import compute_block_medians
from wellscope.profiles.position_model import (
    LINE_FAMILIES,
    PlateWells,
    PositionFit,
    TermFamily,
    build_position_families,
    fit_position_model,
    predict_position_effects,
)
from wellscope.stats.inliers import find_inliers
from wellscope.stats.norms import (
    compute_inlier_limit,
    compute_mean_squares,
    compute_outlier_weights,
    estimate_dimension,
    estimate_inlier_variance,
)

_MAX_ITERATION_COUNT = 5
_MIN_SERIES_COUNT = 4
"""Dose series that it takes to presume their lowest doses inactive."""
_MIN_SINGLE_DOSE_TREATMENT_COUNT = 16
"""Treatments that it takes to presume their majority inactive."""
_MAX_ANCHOR_VARIANCE_RATIO = 1.7
"""Samples that scatter this much more than the controls, beyond sampling error, have effects of their own."""
_OFFSET_LOG_PRIOR_ODDS = 3.0
"""How strongly a design breaks the tie between position and an effect that all the anchors share."""
_MIN_LINE_ANCHOR_COUNT = 6


@dataclass(frozen=True, eq=False)
class EstimatorState:
    """One iteration's anchors, well weights and fit, and the z-scores that it corrected."""

    is_anchor: Array
    weights: Array
    fit: PositionFit | None
    mean_squares: Array
    """Of each well's corrected deviation from the median of its kind."""
    dimension: float
    corrected: Array


class PositionEstimator:
    """The parts of the fit that depend only on the design."""

    def __init__(self, dataset: WellDataset, has_value: Array) -> None:
        self._dataset = dataset
        self._has_value = has_value & dataset.has_reference
        self.is_control = dataset.is_negative & self._has_value
        self._is_sample = self._has_value & (dataset.treatment_ids >= 0)
        self.is_candidate = self._find_candidates()
        self._plates = group_indices_by_code(dataset.plate_ids)
        self._plate_blocks = np.unique(dataset.blocks * len(self._plates) + dataset.plate_ids, return_inverse=True)[1]
        self._families = []
        if dataset.positions is not None and dataset.settings.profiles.edge_correction:
            self._families = build_position_families(dataset.positions)
            if dataset.position_confounded_columns and not dataset.is_library:
                self._families = [family for family in self._families if family.name not in LINE_FAMILIES]
            self._terms = np.hstack([family.values for family in self._families], dtype=float)

    def iterate(self, z_scores: Array, is_candidate: Array) -> EstimatorState:
        """Alternate between fitting `z_scores` and choosing anchors, from those in `is_candidate`."""
        is_anchor = is_candidate
        weights = np.ones(len(z_scores))
        deviations = self._center_by_kind(z_scores, is_anchor)
        is_typical = is_anchor | self.is_control
        dimension = estimate_dimension(deviations[is_typical])
        state = EstimatorState(is_anchor, weights, None, compute_mean_squares(deviations), dimension, z_scores)
        for iteration in range(_MAX_ITERATION_COUNT if is_typical.any() else 0):
            fit = self._fit(z_scores, is_anchor, weights, dimension, may_have_actives=iteration == 0)
            effects, variances = self.predict(fit, z_scores, is_anchor, weights)
            corrected = z_scores - effects
            deviations = self._center_by_kind(corrected, is_anchor)
            mean_squares = compute_mean_squares(deviations)
            dimension = estimate_dimension(deviations[(is_anchor | self.is_control) & (weights >= 1)])
            state = EstimatorState(is_anchor, weights, fit, mean_squares, dimension, corrected)
            next_anchors = self._select_anchors(deviations, is_candidate, np.where(is_anchor, 0, variances), dimension)
            weights = self._weigh_wells(corrected, next_anchors, dimension)
            change_count = (next_anchors != is_anchor).sum()
            is_anchor = next_anchors
            if iteration and change_count <= is_anchor.sum() // 50:
                break
        return state

    def has_plausible_anchors(self, state: EstimatorState) -> bool:
        """Return whether the anchors of `state` lie and scatter about as the controls do. A library's always pass."""
        if self._dataset.is_library or not state.is_anchor.any():
            return True
        if self.is_control.sum() < 2 or self._is_majority_active(state.corrected, state.is_anchor):
            return False
        anchor_variance = estimate_inlier_variance(state.mean_squares[state.is_anchor], state.dimension)
        control_squares = state.mean_squares[self.is_control]
        control_variance = np.mean(control_squares * compute_outlier_weights(control_squares, state.dimension))
        sampling_factor = compute_inlier_limit(state.dimension * len(control_squares) / 2)
        return bool(anchor_variance <= _MAX_ANCHOR_VARIANCE_RATIO * sampling_factor * control_variance)

    def predict(
        self,
        fit: PositionFit | None,
        z_scores: Array,
        is_anchor: Array,
        weights: Array,
        is_used_term: Array | bool = True,
    ) -> tuple[Array, Array]:
        """Return the position effects in `z_scores` and their variances, relative to each block's reference wells."""
        effects = np.zeros_like(z_scores)
        if fit is None or not fit.family_names:
            return effects, np.zeros(len(z_scores))
        dataset = self._dataset
        offsets = self._build_offsets(is_anchor).values
        is_reference = is_anchor if dataset.is_library else dataset.is_reference & self._has_value
        reference_terms = average_by_code(self._terms, dataset.blocks, weights * is_reference)[dataset.blocks]
        terms = np.hstack([(self._terms - reference_terms) * is_used_term, np.zeros(offsets.shape)])
        plates = self._build_plates(z_scores, offsets, is_anchor, weights)
        common_variances, plate_variances = predict_position_effects(fit, plates, terms, effects)
        return effects, common_variances + plate_variances

    def find_shifted_lines(self, state: EstimatorState, z_scores: Array) -> Array:
        """Return whether the terms of each well's row and column exceed what position plausibly does."""
        if state.fit is None or not set(LINE_FAMILIES) & set(state.fit.family_names):
            return np.zeros(len(z_scores), bool)
        is_line_term = np.concatenate(
            [np.full(family.values.shape[1], family.name in LINE_FAMILIES) for family in self._families]
        )
        effects, _ = self.predict(state.fit, z_scores, state.is_anchor, state.weights, is_line_term)
        is_typical = state.is_anchor | self.is_control
        noise = np.sqrt(estimate_inlier_variance(state.mean_squares[is_typical], state.dimension))
        effects -= np.median(effects[self._has_value], axis=0)
        return np.asarray(compute_shift_sizes(effects) > MAX_POSITION_EFFECT_SD * noise)

    def _is_majority_active(self, z_scores: Array, is_anchor: Array) -> bool:
        """Return whether the anchors differ from the controls too much for position, or as other samples do not."""
        if not is_anchor.any() or not self.is_control.any():
            return False
        centered = z_scores - compute_block_medians(z_scores, self._dataset.blocks, self.is_control)
        shift = measure_majority_shift(centered, np.flatnonzero(is_anchor), np.flatnonzero(self._is_sample))
        return shift.size > MAX_POSITION_EFFECT_SD or shift.has_inactive_minority

    def _find_candidates(self) -> Array:
        dataset = self._dataset
        if dataset.has_dose_series and not dataset.is_library:
            is_low = self._is_sample & dataset.is_low_dose
            return np.asarray(is_low & (len(set(dataset.series_ids[is_low])) >= _MIN_SERIES_COUNT))
        compound_count = dataset.wells["treatment"].filter(self._is_sample).n_unique()
        return np.asarray(self._is_sample & (dataset.is_library or compound_count >= _MIN_SINGLE_DOSE_TREATMENT_COUNT))

    def _center_by_kind(self, z_scores: Array, is_anchor: Array) -> Array:
        """Return the controls about their medians, and the other wells about the anchors' (if any) or the controls'."""
        dataset = self._dataset
        if not self.is_control.any() and not is_anchor.any():
            return z_scores
        is_reference = is_anchor if dataset.is_library or not self.is_control.any() else self.is_control
        deviations = z_scores - compute_block_medians(z_scores, dataset.blocks, is_reference)
        for is_member, is_basis in ((self.is_control, self.is_control), (~self.is_control, is_anchor)):
            if is_basis.any() and is_basis is not is_reference:
                deviations[is_member] -= compute_block_medians(deviations, dataset.condition_ids, is_basis)[is_member]
        return np.asarray(deviations)

    def _select_anchors(self, deviations: Array, is_candidate: Array, variances: Array, dimension: float) -> Array:
        """Return the candidates, and the flat dose series, whose treatment means are inliers among the candidates."""
        if not is_candidate.any():
            return is_candidate
        dataset = self._dataset
        treatment_ids = dataset.treatment_ids + 1
        well_counts = np.bincount(treatment_ids, self._is_sample)
        means = average_by_code(deviations, treatment_ids, self._is_sample) * np.sqrt(well_counts)[:, None]
        mean_variances = 1 + np.bincount(treatment_ids, variances * self._is_sample)
        is_inlier = find_inliers(means, np.bincount(treatment_ids, is_candidate) > 0, mean_variances, dimension)
        is_inlier = is_inlier[treatment_ids] & self._is_sample
        is_flat = np.isin(dataset.series_ids, dataset.series_ids[is_inlier & dataset.is_top_dose])
        is_anchor: Array = is_inlier & (is_candidate | is_flat)
        return is_anchor if is_anchor.any() else is_candidate

    def _assign_groups(self, is_anchor: Array) -> Array:
        """Return a code for the wells of a plate that are compared with each other.

        Anchors are compared only at one rank of dose, so that a response that many series share is never a gradient.
        """
        dataset = self._dataset
        ranks = np.maximum(dataset.dose_ranks, 0)
        kinds = np.where(is_anchor | self.is_control, ranks, dataset.replicate_group_ids + ranks.max() + 1)
        return np.unique(self._plate_blocks * (kinds.max() + 1) + kinds, return_inverse=True)[1]

    def _weigh_wells(self, corrected: Array, is_anchor: Array, dimension: float) -> Array:
        is_typical = is_anchor | self.is_control
        deviations = self._center_by_kind(corrected, is_anchor)
        groups = self._assign_groups(is_anchor)
        deviations[~is_typical] -= average_by_code(deviations, groups, self._has_value)[groups[~is_typical]]
        is_compared = self._has_value & (np.bincount(groups, self._has_value)[groups] > 1)
        weights = np.ones(len(corrected))
        if is_compared.any():
            weights[is_compared] = compute_outlier_weights(compute_mean_squares(deviations[is_compared]), dimension)
        return weights

    def _build_offsets(self, is_anchor: Array) -> TermFamily:
        """Return an indicator of the anchors, which may differ from the controls by more than position."""
        dataset = self._dataset
        # No compound has one and the same effect at every dose, so flat series that differ from the controls do so by
        # their position.
        has_flat_series = (is_anchor & ~dataset.is_low_dose).any() and not dataset.is_library
        log_prior_odds = -_OFFSET_LOG_PRIOR_ODDS if has_flat_series else _OFFSET_LOG_PRIOR_ODDS
        return TermFamily("offset", is_anchor[:, None].astype(float), True, log_prior_odds)

    def _fit(
        self, z_scores: Array, is_anchor: Array, weights: Array, dimension: float, *, may_have_actives: bool
    ) -> PositionFit | None:
        """While actives may be among the anchors, only a library's long rows and columns have their own terms."""
        if not self._families:
            return None
        families = list(self._families)
        if may_have_actives and is_anchor.any():
            anchor_indices = np.flatnonzero(is_anchor)
            distinct_indices = anchor_indices[np.unique(self._dataset.position_ids[is_anchor], return_index=True)[1]]
            for index, family in enumerate(families):
                line_counts = family.values[distinct_indices].sum(axis=0)
                has_long_lines = self._dataset.is_library and np.median(line_counts) >= _MIN_LINE_ANCHOR_COUNT
                if family.name in LINE_FAMILIES and not has_long_lines:
                    families[index] = replace(family, log_prior_odds=-np.inf)
        offsets = self._build_offsets(is_anchor)
        if not self._dataset.is_library and self._is_majority_active(z_scores, is_anchor):
            offsets = replace(offsets, log_prior_odds=np.inf)
        plates = self._build_plates(z_scores, offsets.values, is_anchor, weights)
        return fit_position_model([*families, offsets], plates, dimension)

    def _build_plates(self, z_scores: Array, offsets: Array, is_anchor: Array, weights: Array) -> list[PlateWells]:
        groups = self._assign_groups(is_anchor)
        is_fitted = self._has_value & (np.bincount(groups, self._has_value)[groups] > 1)
        plates = []
        for indices in self._plates:
            fitted = indices[is_fitted[indices]]
            group_names, codes = np.unique(groups[fitted], return_inverse=True)
            terms, responses = (
                (values - average_by_code(values, codes, weights[fitted])[codes])
                * np.sqrt(weights[fitted, None]).astype(values.dtype)
                for values in (np.hstack([self._terms[fitted], offsets[fitted]]), z_scores[fitted])
            )
            plates.append(PlateWells(indices, terms, responses, len(fitted) - len(group_names)))
        return plates
