"""Checks of each plate that need no positive control: replicate agreement, position effects and brightness."""

import numpy as np
import polars as pl

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.readout import DISTANCE_READOUT, Readout, compute_uncorrected_readout
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.well_model import correct_values
from wellscope.core.arrays import Array, compute_nanmedian, compute_scaled_mad, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureSpec
from wellscope.errors import format_list
from wellscope.profiles.spatial import build_edge_indicators
from wellscope.stats.neighbors import compute_cosine_similarities
from wellscope.stats.testing import run_one_way_anova

_POSITION_TESTS = {"edge_p": "the edge", "row_p": "rows", "column_p": "columns"}
_POSITION_SIGNIFICANCE_LEVEL = 0.001
"""Over all plates, by the Bonferroni correction."""
_MIN_RANKED_WELL_COUNT = 3
_MAX_Z_SCORE = 8
"""Profiles are clipped to this, so that one feature cannot dominate a cosine."""
_MAX_REPLICATE_COUNT = 50
_MIN_AGREEMENT_FEATURE_COUNT = 3
_BRIGHTNESS_OBJECT_SETS = ("Nuclei", "Cells", "Organoids")
_MAX_BRIGHTNESS_RATIO = 1.5
_MAX_BRIGHTNESS_DEVIATION_MADS = 4
_MIN_MAD_PLATE_COUNT = 5
_MIN_INTENSITY = 1e-12
"""Keeps the logarithm finite."""


def assess_plates(normalized: NormalizedProfiles, readout: Readout | None) -> AnalysisResult:
    """Return the table `plates`, with warnings. Position is tested on the uncorrected `readout`, or the count."""
    dataset = normalized.dataset
    agreement = _compute_replicate_agreement(normalized)
    values = _get_uncorrected_values(normalized, readout)
    is_inactive = normalized.position.is_anchor | (dataset.is_reference & dataset.is_library)
    group_ids = np.where(is_inactive, dataset.condition_ids, len(dataset.wells) + dataset.replicate_group_ids)
    rows = []
    for indices in group_indices_by_code(dataset.plate_ids):
        plate = dataset.wells["plate"][int(indices[0])]
        well_count = int(dataset.is_included[indices].sum())
        p_values = _test_position_effects(dataset, indices, values, group_ids)
        rows.append((plate, well_count, float(compute_nanmedian(agreement[indices])), *p_values))
    table = pl.DataFrame(rows, schema=["plate", "wells", "replicate_agreement", *_POSITION_TESTS], orient="row")

    log = DiagnosticLog()
    is_corrected = bool(correct_values(dataset, values).position.family_names)
    subject = "readout" if readout and readout.name != DISTANCE_READOUT else "object count"
    for column, description in _POSITION_TESTS.items():
        plates = table.filter(pl.col(column) < _POSITION_SIGNIFICANCE_LEVEL / len(table))["plate"]
        if len(plates):
            outcome = "Hits and curves use corrected values." if is_corrected else "It is not corrected."
            log.add_note(
                f"The {subject} varies with {description} on {format_list(plates, 6)}. {outcome}", warning=True
            )
    if outliers := _describe_brightness_outliers(dataset):
        log.add_note(
            f"Controls are brighter or dimmer than on the other plates on {format_list(outliers, 6)}.", warning=True
        )
    return AnalysisResult({"plates": table}, diagnostics=log)


def _compute_replicate_agreement(normalized: NormalizedProfiles) -> Array:
    """Return each sample well's mean cosine similarity to its replicates; NaN if it has none."""
    profiles = np.clip(normalized.morphology.z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE)
    agreement = np.full(len(profiles), np.nan)
    if profiles.shape[1] < _MIN_AGREEMENT_FEATURE_COUNT:
        return agreement
    for treatment_indices in normalized.dataset.group_treatments(normalized.dataset.has_profile):
        indices = treatment_indices[:_MAX_REPLICATE_COUNT]
        if len(indices) > 1:
            similarities = compute_cosine_similarities(profiles[indices], profiles[indices])
            agreement[indices] = (similarities.sum(axis=1) - 1) / (len(indices) - 1)
    return agreement


def _get_uncorrected_values(normalized: NormalizedProfiles, readout: Readout | None) -> Array:
    """A distance is made of corrected features and has no sign, so the object count stands in for it."""
    dataset = normalized.dataset
    if readout is None or readout.name == DISTANCE_READOUT:
        return np.where(dataset.is_included, dataset.density, np.nan)
    return compute_uncorrected_readout(normalized, readout)


def _test_position_effects(dataset: WellDataset, plate_indices: Array, values: Array, group_ids: Array) -> list[float]:
    """Return p-values for the edge, rows and columns, from the ranks of `values` among wells with equal `group_ids`."""
    untested = [np.nan] * len(_POSITION_TESTS)
    if dataset.positions is None:
        return untested
    indices = plate_indices[np.isfinite(values[plate_indices])]
    groups = [indices[members] for members in group_indices_by_code(group_ids[indices])]
    groups = [group for group in groups if len(group) >= _MIN_RANKED_WELL_COUNT]
    if not groups:
        return untested
    ranks = np.concatenate([_compute_relative_ranks(values[group]) for group in groups])
    indices = np.concatenate(groups)
    is_on_edge = build_edge_indicators(*dataset.positions.T)[indices, 0]
    rows, columns = dataset.positions[indices].T
    return [float(run_one_way_anova(ranks[:, None], factor)[1][0]) for factor in (is_on_edge, rows, columns)]


def _compute_relative_ranks(values: Array) -> Array:
    """Ties get their mean rank, so that the order of the wells does not look like an effect of position."""
    ordered = np.sort(values)
    return np.asarray((np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2 / len(values))


def _is_mean_intensity(feature: FeatureSpec) -> bool:
    is_mean_intensity = (feature.family, feature.measure) == ("Intensity", "MeanIntensity")
    return is_mean_intensity and feature.object_set in _BRIGHTNESS_OBJECT_SETS


def _describe_brightness_outliers(dataset: WellDataset) -> list[str]:
    """Normalization hides a plate whose staining or exposure differs, though its segmentation may differ too."""
    columns = [index for index, feature in enumerate(dataset.features) if _is_mean_intensity(feature)]
    plates = group_indices_by_code(np.where(dataset.is_reference & dataset.has_profile, dataset.plate_ids, -1))
    if len(plates) < 2 or not columns:
        return []
    medians = [compute_nanmedian(dataset.values[np.ix_(indices, columns)]) for indices in plates]
    log_levels = np.log2(np.maximum(medians, _MIN_INTENSITY))
    log_ratios = log_levels - (compute_nanmedian(log_levels) if len(plates) > 2 else log_levels[0])
    limits = np.log2(_MAX_BRIGHTNESS_RATIO)
    if len(plates) >= _MIN_MAD_PLATE_COUNT:
        limits = np.maximum(limits, _MAX_BRIGHTNESS_DEVIATION_MADS * compute_scaled_mad(log_levels))
    descriptions = []
    for indices, plate_log_ratios in zip(plates, log_ratios, strict=True):
        if (np.abs(plate_log_ratios) > limits).any():
            ratio = 2 ** plate_log_ratios[np.nanargmax(np.abs(plate_log_ratios))]
            descriptions.append(f"{dataset.wells['plate'][int(indices[0])]} ({ratio:.2g} times)")
    return descriptions
