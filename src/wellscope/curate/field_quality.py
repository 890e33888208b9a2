"""Detection of failed fields relative to their plate. An effect of a treatment is a result, not a failure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import bdtrc

from wellscope.core.arrays import Array, compute_nanmedian, compute_scaled_mad, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import COUNT_COLUMN
from wellscope.core.traits import AssayTraits

_MIN_FIELD_COUNT = 4
"""The number of fields that a plate needs to serve as their reference."""
_REASONS = ("out of focus", "saturated", "bright debris", "empty, unlike the other fields of its well")
_MAX_COINCIDENCE_PROBABILITY = 0.01
"""That independent failures are concentrated in any one replicate group of the screen."""

# A defocused field. Edge widths are Gaussian sigmas in pixels, and ratios are to the plate's median.
_DEFOCUS_WIDTH_RATIO = 1.7
_DEFOCUS_MAD_COUNT = 6
_MAX_DEFOCUS_MARGIN_RATIO = 2
"""Limits the margin of `_DEFOCUS_MAD_COUNT` MADs above the median."""
_MIN_CHANNEL_WIDTH_RATIO = 1.15
"""Every channel of a defocused field is at least this much wider."""

# A defocused plate, by its median edge width.
_SHARP_WIDTH_PERCENTILE = 5
_PLATE_WIDTH_RATIO = 1.2 * _DEFOCUS_WIDTH_RATIO
"""Relative to the width at `_SHARP_WIDTH_PERCENTILE`."""
_MIN_PLATE_WIDTH_LIMIT_PX = 2.5
_PLATE_DIAMETER_FRACTION = 0.16
"""Relative to the diameter of a nucleus."""
_MIN_DIAMETER_WIDTH_LIMIT_PX = 3.5

# Saturation and debris. Fractions are of a field's pixels, and ratios are to the plate's median.
_MIN_SATURATED_FRACTION = 0.05
_SATURATION_RATIO = 8
_MIN_DEBRIS_FRACTION = 0.015
_DEBRIS_RATIO = 10
_MIN_DEBRIS_SQUARED_DIAMETERS = 6
"""The area of debris, in squared diameters of a nucleus."""

# An empty field.
_MIN_SIGNAL_CONTRAST = 5.0
"""A channel with a lower `Contrast` measure shows noise only."""
_MIN_POPULATED_OBJECT_COUNT = 15
"""With this median count in the other fields of its well, an empty field is not a sampling effect."""


@dataclass(frozen=True)
class FieldFailures:
    """The outcome of the quality checks on a table of fields."""

    reasons: list[str | None]
    """The reason to exclude each field, or None."""
    diagnostics: DiagnosticLog
    """A warning for each plate that is mostly out of focus, and a note on the effects that resemble failures."""


def detect_field_failures(
    fields: pl.DataFrame, well_indices: Array, replicate_group_ids: Array, traits: AssayTraits
) -> FieldFailures:
    """Return which of the measured `fields` are out of focus, saturated, covered by debris or empty.

    `well_indices` gives each field's index in `replicate_group_ids`, which has one entry for each well. What the
    replicates of a treatment reproduce, over all plates, is not a failure. A plate with fewer than 4 fields has no
    failures. `traits` supplies the channels and the diameter of a nucleus in pixels.
    """
    failure_masks = {reason: np.zeros(len(fields), bool) for reason in _REASONS}
    is_checked = np.zeros(len(fields), bool)
    diagnostics = DiagnosticLog()
    plate_names, plate_codes = np.unique(fields["Metadata_Plate"].to_numpy().astype(str), return_inverse=True)
    for plate_name, field_indices in zip(plate_names, group_indices_by_code(plate_codes), strict=True):
        plate_fields = fields[field_indices]
        edge_widths = _get_main_measure(plate_fields, "EdgeWidth", traits).astype(float)
        diagnostics += _check_plate_focus(plate_name, edge_widths[np.isfinite(edge_widths)], traits.nucleus_diameter)
        if len(field_indices) < _MIN_FIELD_COUNT:
            continue
        is_checked[field_indices] = True
        plate_masks = (
            _detect_defocus(edge_widths, _get_measures(plate_fields, "EdgeWidth", traits.channels)),
            _detect_saturation(plate_fields, traits),
            _detect_debris(plate_fields, traits),
            _detect_empty_fields(plate_fields, well_indices[field_indices], traits.channels),
        )
        for reason, is_failed in zip(_REASONS, plate_masks, strict=True):
            failure_masks[reason][field_indices] = is_failed

    groups = group_indices_by_code(np.where(is_checked, replicate_group_ids[well_indices], -1))
    reasons = np.full(len(fields), None, object)
    is_effect = np.zeros(len(fields), bool)
    for reason, is_failed in failure_masks.items():
        reasons[is_failed] = reason
        is_reproduced = is_failed & _find_reproduced_failures(is_failed, well_indices, groups)
        if is_reproduced.any():
            diagnostics.add_note(
                f"The quality check '{reason}' flags {is_reproduced.sum()} fields whose replicate wells are flagged"
                " too. That is an effect of the treatment, so they are included."
            )
        is_effect |= is_reproduced
    reasons[is_effect] = None
    return FieldFailures(list(reasons), diagnostics)


def _format_column_name(measure: str, channel: str | None) -> str:
    return f"Image_Quality_{measure}_{channel}"


def _get_main_measure(fields: pl.DataFrame, measure: str, traits: AssayTraits) -> Array:
    return fields[_format_column_name(measure, traits.main_channel)].to_numpy()


def _get_measures(fields: pl.DataFrame, measure: str, channels: Sequence[str]) -> Array:
    """Return an array with a row for each field, and a column for each of `channels` that the assay measures."""
    column_names = [_format_column_name(measure, channel) for channel in channels]
    return fields.select(pl.selectors.by_name(column_names, require_all=False)).to_numpy().astype(float)


def _detect_defocus(main_widths: Array, channel_widths: Array) -> Array:
    """Defocus widens the edges in every channel, whereas a drug widens those of the stain that it acts on."""
    median_width = compute_nanmedian(main_widths)
    margin = min(_DEFOCUS_MAD_COUNT * compute_scaled_mad(main_widths), _MAX_DEFOCUS_MARGIN_RATIO * median_width)
    is_wide = main_widths > max(_DEFOCUS_WIDTH_RATIO * median_width, median_width + margin)
    has_sharp_channel = (channel_widths < _MIN_CHANNEL_WIDTH_RATIO * compute_nanmedian(channel_widths)).any(axis=1)
    return np.asarray(is_wide & ~has_sharp_channel)


def _detect_saturation(fields: pl.DataFrame, traits: AssayTraits) -> Array:
    fractions = _get_main_measure(fields, "Saturated", traits)
    return np.asarray(fractions > max(_MIN_SATURATED_FRACTION, _SATURATION_RATIO * np.median(fractions)))


def _detect_debris(fields: pl.DataFrame, traits: AssayTraits) -> Array:
    fractions = _get_main_measure(fields, "BrightPatch", traits)
    min_area = _MIN_DEBRIS_SQUARED_DIAMETERS * (traits.nucleus_diameter or 0) ** 2
    threshold = max(_MIN_DEBRIS_FRACTION, _DEBRIS_RATIO * np.median(fractions), min_area / fields["Metadata_Pixels"][0])
    return np.asarray(fractions > threshold)


def _find_reproduced_failures(is_failed: Array, well_indices: Array, groups: list[Array]) -> Array:
    """Return a mask of the fields of each of the replicate `groups` in which the failure follows the treatment.

    Several of its wells, and most of them, have a failed field; and either most of its fields fail, or more than the
    failure rate of the other groups explains.
    """
    is_reproduced = np.zeros(len(is_failed), bool)
    if len(groups) < 2:
        return is_reproduced
    total_field_count = sum(map(len, groups))
    total_failure_count = is_failed[np.concatenate(groups)].sum()
    for field_indices in groups:
        failed_indices = field_indices[is_failed[field_indices]]
        if len(set(well_indices[failed_indices])) <= max(1, len(set(well_indices[field_indices])) / 2):
            continue
        # Laplace's estimate, which is never 0.
        other_rate = (total_failure_count - len(failed_indices) + 1) / (total_field_count - len(field_indices) + 2)
        p_value = bdtrc(len(failed_indices) - 1, len(field_indices), other_rate)
        is_majority = len(failed_indices) > len(field_indices) / 2
        is_reproduced[field_indices] = is_majority or p_value * len(groups) < _MAX_COINCIDENCE_PROBABILITY
    return is_reproduced


def _detect_empty_fields(fields: pl.DataFrame, well_indices: Array, channels: Sequence[str]) -> Array:
    """Return a mask of the fields without objects or signal, in wells whose other fields are well populated."""
    counts = fields[COUNT_COLUMN].to_numpy()
    has_no_signal = (_get_measures(fields, "Contrast", channels) < _MIN_SIGNAL_CONTRAST).all(axis=1)
    is_empty = (counts == 0) & has_no_signal
    min_count = max(_MIN_POPULATED_OBJECT_COUNT, np.median(counts) / 2)
    for field_indices in group_indices_by_code(well_indices):
        other_counts = counts[field_indices[~is_empty[field_indices]]]
        is_populated = len(other_counts) > 0 and np.median(other_counts) >= min_count
        is_empty[field_indices] &= is_populated
    return np.asarray(is_empty)


def _check_plate_focus(plate_name: str, edge_widths: Array, nucleus_diameter: float | None) -> DiagnosticLog:
    """Warn if the median width is large for the plate's sharpest fields or for its nuclei. No field is an outlier."""
    diagnostics = DiagnosticLog()
    if not len(edge_widths):
        return diagnostics
    median_width = np.median(edge_widths)
    sharp_width = np.percentile(edge_widths, _SHARP_WIDTH_PERCENTILE, method="lower")
    width_limits = []
    if len(edge_widths) >= _MIN_FIELD_COUNT and sharp_width > 0:
        width_limits.append(max(_PLATE_WIDTH_RATIO * sharp_width, _MIN_PLATE_WIDTH_LIMIT_PX))
    if nucleus_diameter:
        width_limits.append(max(_PLATE_DIAMETER_FRACTION * nucleus_diameter, _MIN_DIAMETER_WIDTH_LIMIT_PX))
    if any(median_width > limit for limit in width_limits):
        diagnostics.add_note(
            f"Plate {plate_name} seems mostly out of focus: its edges are typically {median_width:.1f} pixels wide, and"
            f" {sharp_width:.1f} in its sharpest fields.",
            warning=True,
        )
    return diagnostics
