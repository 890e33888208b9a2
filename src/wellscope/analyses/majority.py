"""Checks of the presumption that most samples are inactive, against the negative controls."""

from dataclasses import dataclass, replace

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.core.arrays import Array, compute_nanmedian, compute_scaled_mad, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.profiles.normalization import compute_block_medians
from wellscope.stats.inliers import find_densest_half

MAX_POSITION_EFFECT_SD = 4.0
"""A larger shift is not put down to position unless wells of one kind show it among themselves."""
_SHIFT_QUANTILE = 0.96
"""Over the features, of a shift's size, so that a phenotype in a tenth of them counts in full."""
_MIN_MINORITY_FRACTION = 0.025
_MIN_SEPARATION_SD = 5
"""Between two groups of samples, in the noise of each."""
_MAX_FEATURE_COUNT = 256
MAX_Z_SCORE = 30
_MIN_CONTROL_COUNT = 6


@dataclass(frozen=True)
class MajorityShift:
    """How the main group of the samples differs from the negative controls."""

    size: float
    """In standard deviations of the controls."""
    has_inactive_minority: bool
    """Whether a separate group of the samples lies at the controls, which shows that the main group is active."""


def sample_features(values: Array) -> Array:
    """Return at most 256 evenly spaced columns of `values`."""
    return values[:, :: (values.shape[1] - 1) // _MAX_FEATURE_COUNT + 1]


def compute_shift_sizes(shifts: Array) -> Array:
    """Return the size of each row of `shifts` (rows, features): nearly that of its largest features."""
    return np.asarray(np.quantile(np.abs(shifts), _SHIFT_QUANTILE, axis=-1))


def measure_majority_shift(z_scores: Array, majority_indices: Array, sample_indices: Array) -> MajorityShift:
    """Compare the rows `majority_indices`, and all `sample_indices`, of `z_scores` about the negative controls."""
    shift = find_densest_half(z_scores[majority_indices])[0]
    size = float(compute_shift_sizes(shift))
    if not size:
        return MajorityShift(0, has_inactive_minority=False)
    direction = np.where(np.abs(shift) >= size / 2, shift, 0)
    fractions = z_scores @ direction / (direction @ direction)
    noise = float(find_densest_half(fractions[majority_indices, None])[1][0])
    is_separate = _MIN_SEPARATION_SD * noise < 1
    is_at_controls = np.abs(fractions[sample_indices]) < 0.25
    is_between = np.abs(fractions[sample_indices] - 0.5) <= 0.25
    has_minority = is_at_controls.mean() >= max(_MIN_MINORITY_FRACTION, is_between.mean())
    return MajorityShift(size, bool(is_separate and has_minority))


def select_library_reference(dataset: WellDataset) -> tuple[WellDataset, DiagnosticLog]:
    """Return `dataset` itself or, if its library is mostly active, with the controls as the reference."""
    settings = dataset.settings
    log = DiagnosticLog()
    if not dataset.is_library or settings.hits.against:
        return dataset, log
    shift = _measure_library_shift(dataset)
    if shift.has_inactive_minority:
        log.add_note(
            "Most samples of a plate differ from the negative controls, and others do not. So the controls are the"
            " reference, rather than the samples."
        )
        hit_settings = settings.hits.model_copy(update={"against": "controls"})
        return replace(dataset, settings=settings.model_copy(update={"hits": hit_settings})), log
    if shift.size > MAX_POSITION_EFFECT_SD:
        log.add_note(
            f"The typical sample of a plate differs from its negative controls by {shift.size:.0f} SD, and hits are the"
            " samples that differ from the typical one. If most are truly active: --set hits.against=controls",
            warning=True,
        )
    return dataset, log


def _measure_library_shift(dataset: WellDataset) -> MajorityShift:
    """Return the shift of the samples in the block of a library where it is largest; 0 without enough controls."""
    is_control = dataset.is_negative & dataset.has_profile
    has_controls = np.bincount(dataset.blocks, is_control)[dataset.blocks] > 1
    is_sample = (dataset.treatment_ids >= 0) & dataset.has_profile & has_controls
    if is_control.sum() < _MIN_CONTROL_COUNT or not is_sample.any() or not dataset.features:
        return MajorityShift(0, has_inactive_minority=False)
    values = sample_features(dataset.values).astype(float)
    values[~np.isfinite(values)] = np.nan
    values -= compute_block_medians(values, dataset.blocks, is_control)
    scales = compute_scaled_mad(values[is_control])
    z_scores = np.clip(np.nan_to_num(values / np.where(scales > 0, scales, np.nan)), -MAX_Z_SCORE, MAX_Z_SCORE)
    blocks = group_indices_by_code(np.where(is_sample, dataset.blocks, -1))
    sizes = compute_shift_sizes(np.array([compute_nanmedian(z_scores[indices]) for indices in blocks]))
    return measure_majority_shift(z_scores, blocks[sizes.argmax()], np.flatnonzero(is_sample))
