"""DNA content and cell-cycle phases, from the integrated intensity of the nuclear stain."""

from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.curate.controls import MIN_CONTROL_OBJECT_COUNT, ControlWells
from wellscope.curate.histograms import Distribution, sample_distribution
from wellscope.curate.staining import estimate_staining_gains
from wellscope.imaging.filters import blur

_PHASE_NAMES = ("SubG1", "G1", "S", "G2M", "Polyploid")
_PHASE_BOUNDARIES = (1.5, 2.5, 3.4, 5.0)
"""The DNA contents between consecutive phases, in units of N."""
_G1_DNA_CONTENT = 2
"""In units of N."""
_MAX_SUB_G1_FRACTION = 0.2
"""If a larger fraction of the control nuclei is below G1, the stain does not measure DNA content."""

_BIN_COUNT = 200
_HALF_RANGE_OCTAVES = 2.5
"""The histogram of log2 intensities extends this far to each side of the median, so an octave has 40 bins."""
_SMOOTHING_SIGMAS = (1e-3, 3.0)
"""In bins, for a histogram that is an image with one row."""
_HALF_MODE_OFFSETS = (48, 31)
"""The range of bins below the highest mode in which to search for a mode at half its intensity."""
_MIN_HALF_MODE_HEIGHT = 0.3
"""As a fraction of the height of the highest mode."""
_MAX_SADDLE_HEIGHT = 0.75
"""The density between the two modes must fall below this fraction of the height of the lower one."""


@dataclass(frozen=True)
class PhaseResult:
    """The cell-cycle phases of one table's nuclei."""

    classes: dict[str, Array]
    """A membership mask for each phase. Empty if the controls have no sharp G1 peak."""
    distribution: Distribution


def estimate_g1_peak(intensities: Array) -> float:
    """Return the mode of the positive integrated `intensities`, or a distinct mode at half of it if G2 predominates.

    >>> intensities = np.repeat([100.0, 200.0], [400, 600]) * np.random.default_rng(0).lognormal(0, 0.05, 1000)
    >>> round(estimate_g1_peak(intensities), -1)
    100.0
    """
    log_intensities = np.log2(intensities)
    log_median = np.median(log_intensities)
    log_range = (log_median - _HALF_RANGE_OCTAVES, log_median + _HALF_RANGE_OCTAVES)
    counts, bin_edges = np.histogram(log_intensities, _BIN_COUNT, log_range)
    density = blur(counts[None], _SMOOTHING_SIGMAS)[0]
    mode_index = int(density.argmax())

    max_offset, min_offset = _HALF_MODE_OFFSETS
    search_start = max(mode_index - max_offset, 0)
    search_stop = max(mode_index - min_offset, 1)
    half_mode_index = search_start + int(density[search_start:search_stop].argmax())
    is_high = density[half_mode_index] > _MIN_HALF_MODE_HEIGHT * density[mode_index]
    is_separate = density[half_mode_index : mode_index + 1].min() < _MAX_SADDLE_HEIGHT * density[half_mode_index]
    peak_index = half_mode_index if is_high and is_separate else mode_index
    return float(2 ** bin_edges[peak_index : peak_index + 2].mean())


def compute_dna_content(
    integrated_intensities: Array,
    mean_intensities: Array,
    background_level: float,
    well_indices: Array,
    controls: ControlWells,
) -> Array:
    """Return each nucleus's DNA content in units of N: the G1 peak of its block's controls is 2.

    Each well's staining gain relative to those controls, from `estimate_staining_gains`, is divided out.
    The intensities and `background_level`, which is subtracted, are in camera counts. The content is NaN where
    `well_indices` is -1, and in blocks with too few control nuclei.
    """
    background_fractions = background_level / np.where(mean_intensities > 0, mean_intensities, np.nan)
    intensities = integrated_intensities * (1 - background_fractions)
    dna_content = np.full(len(intensities), np.nan)
    for block in controls.split_into_blocks(well_indices, intensities):
        control_intensities = block.control_values[block.control_values > 0]
        if len(control_intensities) >= MIN_CONTROL_OBJECT_COUNT:
            g1_peak = estimate_g1_peak(control_intensities)
            dna_content[block.object_indices] = _G1_DNA_CONTENT * intensities[block.object_indices] / g1_peak
    dna_content /= estimate_staining_gains(dna_content / _G1_DNA_CONTENT, well_indices, controls.is_control)
    return dna_content


def classify_phases(dna_content: Array, well_indices: Array, controls: ControlWells) -> PhaseResult:
    """Return the phase of each nucleus from `dna_content` (in units of N). A nucleus with NaN is in no phase."""
    blocks = controls.split_into_blocks(well_indices, dna_content)
    control_content = np.concatenate([block.control_values for block in blocks])
    has_g1_peak = np.mean(control_content < _PHASE_BOUNDARIES[0]) <= _MAX_SUB_G1_FRACTION
    thresholds = _PHASE_BOUNDARIES if has_g1_peak else ()
    distribution = sample_distribution("Cell cycle", "DNA content (N)", thresholds, dna_content, well_indices, controls)
    if not has_g1_peak:
        return PhaseResult({}, distribution)
    phase_indices = np.where(np.isfinite(dna_content), np.searchsorted(_PHASE_BOUNDARIES, dna_content), -1)
    return PhaseResult({name: phase_indices == index for index, name in enumerate(_PHASE_NAMES)}, distribution)
