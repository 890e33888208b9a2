"""The model of a well: value = block level + block gain × (position effect + treatment effect + noise)."""

from dataclasses import dataclass, replace

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.position import PositionEffect, remove_position_effects
from wellscope.core.arrays import Array, compute_nanmedian, group_indices_by_code
from wellscope.profiles.normalization import compute_block_medians, compute_pooled_scale

_MIN_GAIN_DEGREES_OF_FREEDOM = 8
_MIN_LEVEL_IN_MADS = 4
"""A feature whose level is nearer to 0 than this many median absolute deviations has no meaningful ratio."""
_MAD_LIKELIHOOD_WEIGHT = 0.74
"""Twice the Gaussian efficiency of the MAD: the information on a log scale in each reference well."""
_GAIN_LOG_PRIOR_ODDS = 1.0
_MIN_POSITION_FACTOR = 0.2


@dataclass(frozen=True, eq=False)
class WellModel:
    """Values as deviations from their block's reference wells, free of plate gain and position."""

    z_scores: Array
    """Shape (wells, features), in standard deviations of the reference wells. Missing values are 0."""
    levels: Array
    """Shape (conditions, features): the reference level, in each feature's own unit."""
    scales: Array
    """Shape (conditions, features): one standard deviation, in each feature's own unit; NaN for a constant feature."""
    uses_all_wells: Array
    """Whether each feature is constant among the reference wells, so that its scale is that of all wells."""
    position: PositionEffect


@dataclass(frozen=True, eq=False)
class CorrectedValues:
    """One value for each well, in its own unit, without the differences between blocks and positions."""

    values: Array
    position_errors: Array
    """The standard error of each well's correction, in the same unit. Wells at one position share that error."""
    factors: Array
    """For a multiplicative correction, what position multiplies each well's value by; else 1."""
    position: PositionEffect


def fit_well_model(dataset: WellDataset, values: Array, has_value: Array) -> WellModel:
    """Fit the rows of `values` (wells, features) where `has_value` is true. `values` becomes the z-scores, in place."""
    is_reference = dataset.is_reference & has_value
    if not is_reference.any():
        is_reference = has_value
    is_missing = np.isnan(values)
    centers = compute_block_medians(values, dataset.blocks, is_reference)
    values -= centers
    conditions = group_indices_by_code(dataset.condition_ids)
    levels = np.empty((len(conditions), values.shape[1]))
    for condition_id, indices in enumerate(conditions):
        levels[condition_id] = _divide_by_gains(dataset, values, centers, indices, is_reference)
    scales, uses_all_wells = _standardize(dataset, values, has_value, is_reference, np.abs(levels))
    values[np.isnan(values)] = 0
    position = remove_position_effects(dataset, values, has_value)
    if dataset.is_library and position.is_anchor.any():
        is_reference = position.is_anchor
    if position.family_names or dataset.is_library:
        values[is_missing] = np.nan
        values -= compute_block_medians(values, dataset.blocks, is_reference)
        residual_scales, _ = _standardize(dataset, values, has_value, is_reference, np.ones_like(levels))
        scales *= residual_scales
        sizes = position.standard_deviation / np.nan_to_num(compute_nanmedian(residual_scales.ravel()), nan=1)
        position = replace(position, standard_deviation=float(sizes))
        values[np.isnan(values)] = 0
    return WellModel(values, levels, scales, uses_all_wells, position)


def correct_values(dataset: WellDataset, values: Array, *, is_multiplicative: bool = False) -> CorrectedValues:
    """Return `values`, one for each well or NaN, with every block at its condition's level and position removed.

    With `is_multiplicative`, as for counts, blocks and positions scale the values. They do so too where a subtraction
    would make a non-negative measure negative.
    """
    has_value = np.isfinite(values)
    if is_multiplicative:
        values = _equalize_block_levels(dataset, values)
    model = fit_well_model(dataset, values[:, None].astype(float), has_value & dataset.is_included)
    levels = model.levels[dataset.condition_ids, 0]
    scales = np.nan_to_num(model.scales[dataset.condition_ids, 0])
    corrected = np.where(has_value, levels + scales * model.z_scores[:, 0], np.nan)
    if not is_multiplicative and (corrected < 0).any() and not (values < 0).any() and (levels > 0).all():
        return correct_values(dataset, values, is_multiplicative=True)
    factors = np.ones(len(values))
    if is_multiplicative and model.position.family_names:
        np.divide(levels + values - corrected, levels, out=factors, where=has_value & (levels > 0))
        factors = np.where(model.position.is_confounded, 1, np.maximum(factors, _MIN_POSITION_FACTOR))
    if is_multiplicative:
        corrected = values / factors
    return CorrectedValues(corrected, scales * np.sqrt(model.position.shared_variances), factors, model.position)


def _equalize_block_levels(dataset: WellDataset, counts: Array) -> Array:
    """Scale each block's reference median to that of its condition. A block whose median is 0 stays as it is."""
    is_reference = dataset.is_reference & np.isfinite(counts)
    block_levels = compute_block_medians(counts[:, None], dataset.blocks, is_reference)[:, 0]
    condition_ids = factorize_columns(dataset.wells, [*dataset.group_by, "time"])
    levels = compute_block_medians(counts[:, None], condition_ids, is_reference)[:, 0]
    has_ratio = (block_levels > 0) & (levels > 0)
    return np.asarray(counts * np.divide(levels, block_levels, out=np.ones(len(counts)), where=has_ratio))


def _divide_by_gains(
    dataset: WellDataset, centered: Array, centers: Array, condition_indices: Array, is_reference: Array
) -> Array:
    """Divide the features whose noise grows with the block's level by its gain, in place; return the median level.

    Exposure and staining scale a feature's level, noise and effects alike, whereas a background shifts only its level.
    """
    blocks = [condition_indices[members] for members in group_indices_by_code(dataset.blocks[condition_indices])]
    block_levels = centers[[indices[0] for indices in blocks]].astype(float)
    level = compute_nanmedian(block_levels)
    references = [indices[is_reference[indices]] for indices in blocks]
    counts = np.array([max(len(indices) - 1, 0) for indices in references])
    if np.count_nonzero(counts) < 2 or counts.sum() < _MIN_GAIN_DEGREES_OF_FREEDOM:
        return level
    mads = np.nan_to_num([compute_nanmedian(np.abs(centered[indices])) for indices in references])
    has_ratio = (block_levels > _MIN_LEVEL_IN_MADS * mads).all(axis=0) & mads.any(axis=0)
    gains = block_levels[:, has_ratio] / level[has_ratio]
    mads = mads[:, has_ratio]
    log_likelihood_ratios = counts.sum() * np.log(counts @ mads / (counts @ (mads / gains))) - counts @ np.log(gains)
    is_scaled = _MAD_LIKELIHOOD_WEIGHT * log_likelihood_ratios + _GAIN_LOG_PRIOR_ODDS > 0
    divisors = np.ones(block_levels.shape, centered.dtype)
    divisors[:, has_ratio] = np.where(is_scaled, gains, 1)
    for indices, block_divisors in zip(blocks, divisors, strict=True):
        centered[indices] /= block_divisors
    return level


def _standardize(
    dataset: WellDataset, centered: Array, has_value: Array, is_reference: Array, magnitudes: Array
) -> tuple[Array, Array]:
    """Divide `centered` by each condition's scales, in place. Return those, and which had to come from all wells."""
    scales = np.empty(magnitudes.shape)
    uses_all_wells = np.zeros(centered.shape[1], bool)
    conditions = group_indices_by_code(dataset.condition_ids)
    for condition_id, indices in enumerate(conditions):
        rows = indices[has_value[indices]] if has_value[indices].any() else np.flatnonzero(has_value)
        scales[condition_id], is_fallback = compute_pooled_scale(
            centered[rows], dataset.blocks[rows], is_reference[rows], magnitudes[condition_id]
        )
        uses_all_wells |= is_fallback
    centered /= scales.astype(centered.dtype)[dataset.condition_ids if len(conditions) > 1 else 0]
    return scales, uses_all_wells
