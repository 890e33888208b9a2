"""The removal of position effects from z-scores, with the uncertainty that it leaves in each well."""

from dataclasses import dataclass

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.line_effects import remove_dose_trend, remove_stripes
from wellscope.analyses.majority import MAX_Z_SCORE, sample_features
from wellscope.analyses.position_estimator import PositionEstimator
from wellscope.core.arrays import Array
from wellscope.stats.norms import compute_mean_squares, estimate_inlier_variance

_MAX_LEVERAGE = 0.75


@dataclass(frozen=True, eq=False)
class PositionEffect:
    """What `remove_position_effects` estimated. Every array has one entry for each well."""

    is_anchor: Array
    variances: Array
    """Of the corrected value's own error, in noise variances: below 1 in a well that the fit has followed."""
    shared_variances: Array
    """Of the correction's error, in noise variances, which replicates at one position share."""
    family_names: tuple[str, ...]
    """What the values vary with; empty if nothing was removed."""
    standard_deviation: float
    """Of what was removed, over wells and features, in the unit of the corrected values."""
    is_confounded: Array
    """Whether the well's row or column is shifted in a way that may be position or treatment."""


def remove_position_effects(dataset: WellDataset, z_scores: Array, has_value: Array) -> PositionEffect:
    """Subtract the position effects from `z_scores` (wells, features; no NaN), in place, where `has_value` is true."""
    estimator = PositionEstimator(dataset, has_value)
    sample = np.clip(sample_features(z_scores), -MAX_Z_SCORE, MAX_Z_SCORE)
    state = estimator.iterate(sample, estimator.is_candidate)
    if not estimator.has_plausible_anchors(state):
        state = estimator.iterate(sample, np.zeros(len(has_value), bool))
    effects, variances = estimator.predict(state.fit, z_scores, state.is_anchor, state.weights)
    names = state.fit.family_names if state.fit else ()
    leverages = np.minimum(variances, _MAX_LEVERAGE) * state.weights * (state.is_anchor | estimator.is_control)
    shared_variances = np.where(leverages > 0, variances * (1 - state.weights), variances)
    is_confounded = estimator.find_shifted_lines(state, sample)
    z_scores -= effects
    is_typical = state.is_anchor if dataset.is_library else state.is_anchor | estimator.is_control
    noise_variance = (
        estimate_inlier_variance(state.mean_squares[is_typical], state.dimension) if is_typical.any() else 0
    )
    if state.fit is not None and noise_variance:
        remove_lines = remove_stripes if dataset.is_library else remove_dose_trend
        line_variances, is_line_confounded = remove_lines(dataset, z_scores, has_value, noise_variance, state.dimension)
        shared_variances += line_variances
        is_confounded |= is_line_confounded
        names += ("whole rows or columns",) if line_variances.any() else ()
    standard_deviation = float(np.sqrt(compute_mean_squares(effects)[has_value].mean())) if names else 0.0
    return PositionEffect(state.is_anchor, 1 - leverages, shared_variances, names, standard_deviation, is_confounded)
