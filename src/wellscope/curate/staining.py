"""Each well's gain of the nuclear stain, from the positions of the peaks of its DNA content.

A gain moves every peak of the histogram of log content by the same distance, whereas a treatment moves nuclei between
peaks that stay in position. Each well is therefore fitted by a mixture with fixed components and free weights, at each
of a range of shifts. The range is well under an octave, so a G2/M arrest is never taken for a doubled gain.

Contents, widths and shifts are in octaves (log2 units) from the G1 peak of the controls.
"""

import numpy as np
from scipy.special import ndtr

from wellscope.core.arrays import Array, compute_scaled_mad

_BIN_WIDTH = 0.04
_BIN_EDGES = np.arange(-75, 76) * _BIN_WIDTH
_SHIFTS = np.arange(-16, 17) * _BIN_WIDTH
"""Gains from 0.64 to 1.56."""
_SHIFT_PRIOR_STD = 0.25
_COMPONENTS = (
    # The phase index (sub-G1, G1, S, G2/M, polyploid), and the bounds of a uniform distribution before blurring.
    (0, -3.5, -2.0),
    (0, -2.0, -1.4),
    (0, -1.4, -0.9),
    (0, -0.9, -0.4),
    (1, -0.01, 0.01),
    (2, 0.15, 0.5),
    (2, 0.4, 0.7),
    (2, 0.5, 0.85),
    (3, 0.99, 1.01),
    (4, 1.3, 1.9),
    (4, 1.99, 2.01),
    (4, 2.1, 3.5),
)
_PHASE_MEMBERSHIP = np.eye(5)[[phase_index for phase_index, _, _ in _COMPONENTS]]
_CYCLING_PHASE_FRACTIONS = np.array([0.03, 0.55, 0.15, 0.24, 0.03])
"""Typical of a cell line in culture. The controls are first aligned under these fractions."""
_PHASE_CHANGE_PENALTY = 0.3
"""The log likelihood that is charged for each nucleus by which a well's phases differ from those of the controls."""
_MAX_FREE_SHIFT = 0.45
_SHIFT_PENALTY = 3.0
"""For each nucleus and each octave beyond `_MAX_FREE_SHIFT`. Of two fits an octave apart, it selects the nearer."""
_MIN_PROBABILITY = 1e-4
"""Added to each bin of each component, so that no nucleus is impossible."""
_INITIAL_PEAK_WIDTH = 0.1
_PEAK_WIDTH_RANGE = (0.05, 0.25)
_G1_HALF_RANGE = 0.35
"""The width of the G1 peak is estimated from the nuclei within this distance of it."""
_MIN_NUCLEUS_COUNT = 20
"""A well with fewer nuclei has the gain 1."""
_ITERATION_COUNT = 12


def estimate_staining_gains(relative_contents: Array, well_indices: Array, is_control: Array) -> Array:
    """Return the staining gain of each nucleus's well, or 1 where it cannot be estimated.

    `relative_contents` is each nucleus's integrated intensity over the G1 peak of its pooled controls. `well_indices`
    (-1 if excluded) indexes `is_control`, which has one entry for each well.
    """
    gains = np.ones(len(relative_contents))
    is_valid = (well_indices >= 0) & (relative_contents > 0)
    wells, well_codes = np.unique(well_indices[is_valid], return_inverse=True)
    is_control_well = is_control[wells]
    if not is_control_well.any():
        return gains
    contents = np.log2(relative_contents[is_valid])
    histograms = np.histogram2d(well_codes, contents, (np.arange(len(wells) + 1), _BIN_EDGES))[0]

    shifts = np.zeros(len(wells))
    shifts[is_control_well], control_fractions = _fit_shifts(
        histograms[is_control_well], _INITIAL_PEAK_WIDTH, _CYCLING_PHASE_FRACTIONS
    )
    control_contents = (contents - shifts[well_codes])[is_control_well[well_codes]]
    g1_contents = control_contents[np.abs(control_contents) < _G1_HALF_RANGE]
    if len(g1_contents) < _MIN_NUCLEUS_COUNT:
        return gains
    peak_width = float(np.clip(compute_scaled_mad(g1_contents), *_PEAK_WIDTH_RANGE))
    shifts, _ = _fit_shifts(histograms, peak_width, control_fractions.mean(axis=0))
    gains[is_valid] = 2 ** shifts[well_codes]
    return gains


def _fit_shifts(histograms: Array, peak_width: float, expected_fractions: Array) -> tuple[Array, Array]:
    """Return the posterior mean shift of each row of `histograms`, and its phase fractions at the best shift."""
    counts = histograms.sum(axis=1)
    frequencies = histograms / np.maximum(counts, 1)[:, None]
    log_posteriors = np.empty((len(_SHIFTS), len(histograms)))
    phase_fractions = np.empty((*log_posteriors.shape, len(expected_fractions)))
    for index, shift in enumerate(_SHIFTS):
        components = _build_components(shift, peak_width)
        weights = np.full((len(histograms), len(components)), 1 / len(components))
        for _ in range(_ITERATION_COUNT):  # Expectation maximization.
            weights *= (frequencies / (weights @ components + _MIN_PROBABILITY**2)) @ components.T
        phase_fractions[index] = weights @ _PHASE_MEMBERSHIP
        log_likelihoods = (frequencies * np.log(weights @ components + _MIN_PROBABILITY**2)).sum(axis=1)
        changed_fractions = np.abs(phase_fractions[index] - expected_fractions).sum(axis=1) / 2
        penalties = _PHASE_CHANGE_PENALTY * changed_fractions + _SHIFT_PENALTY * max(abs(shift) - _MAX_FREE_SHIFT, 0)
        log_prior = -0.5 * (shift / _SHIFT_PRIOR_STD) ** 2
        log_posteriors[index] = counts * (log_likelihoods - penalties) + log_prior
    posteriors = np.exp(log_posteriors - log_posteriors.max(axis=0))
    shifts = np.where(counts >= _MIN_NUCLEUS_COUNT, _SHIFTS @ posteriors / posteriors.sum(axis=0), 0)
    return shifts, phase_fractions[log_posteriors.argmax(axis=0), np.arange(len(histograms))]


def _build_components(shift: float, peak_width: float) -> Array:
    """Return the probability of each bin under each of `_COMPONENTS`, shifted and blurred; shape (components, bins)."""
    _, lower_bounds, upper_bounds = np.array(_COMPONENTS).T[:, :, None]
    centers = _BIN_EDGES[:-1] + _BIN_WIDTH / 2 - shift
    densities = ndtr((centers - lower_bounds) / peak_width) - ndtr((centers - upper_bounds) / peak_width)
    return np.asarray(densities / densities.sum(axis=1, keepdims=True) + _MIN_PROBABILITY)
