"""Well values as z-scores about their reference wells, by the well model, and the log of what that left out."""

from dataclasses import replace

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_checks import MIN_MULTIVARIATE_CONTROL_COUNT
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.well_model import correct_values, fit_well_model
from wellscope.core.arrays import Array, compute_scaled_mad, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import SettingsError, format_list
from wellscope.stats.norms import compute_mean_squares

MAX_MISSING_FRACTION = 0.2
"""A feature that is missing in a larger fraction of the reference wells is dropped."""
_OUTLIER_MAD_COUNT = 5
_MIN_OUTLIER_RATIO = 6
"""An outlying control's mean square is at least this multiple of the median, and `_OUTLIER_MAD_COUNT` MADs in logs."""
_CONTROLS_PER_OUTLIER = 10


def normalize_wells(dataset: WellDataset) -> tuple[NormalizedProfiles, DiagnosticLog]:
    """Return the z-scores of `dataset`, and a log of the wells and features that were dropped or imputed."""
    if np.isfinite(dataset.density).any():
        density = np.where(dataset.is_included, dataset.density, np.nan)
        dataset = replace(dataset, count_factors=correct_values(dataset, density, is_multiplicative=True).factors)
    normalized, log = _compute_z_scores(dataset)
    if not dataset.settings.profiles.drop_outlying_controls or dataset.wells["time"].n_unique() > 1:
        return normalized, log
    outlier_indices = _find_outlying_controls(normalized)
    if not len(outlier_indices):
        return normalized, log
    if not dataset.is_library:
        normalized, log = _compute_z_scores(replace(dataset, outlying_indices=outlier_indices))
    well_names = dataset.get_well_names(outlier_indices)
    log.exclude("well", well_names, "an outlying negative control: not in its plate's level, but in Z′ and the null")
    log.add_note(
        f"Negative controls lie far from the others: {format_list(well_names, 6)}. They do not set their plate's level,"
        " but stay in Z′ and in the null, since samples can have the same fault.",
        warning=True,
    )
    return normalized, log


def _find_outlying_controls(normalized: NormalizedProfiles) -> Array:
    """Return the rows of at most a tenth of each condition's negative controls, and never all of a block's."""
    dataset = normalized.dataset
    outlier_indices = [np.empty(0, int)]
    is_control = dataset.is_negative & dataset.has_profile & (normalized.feature_count > 0)
    for indices in group_indices_by_code(np.where(is_control, dataset.condition_ids, -1)):
        if len(indices) - len(set(dataset.blocks[indices])) < MIN_MULTIVARIATE_CONTROL_COUNT:
            continue
        z_scores = normalized.morphology.z_scores[indices]
        logarithms = np.log(np.maximum(compute_mean_squares(z_scores - np.median(z_scores, axis=0)), 1e-12))
        margin = max(_OUTLIER_MAD_COUNT * float(compute_scaled_mad(logarithms)), np.log(_MIN_OUTLIER_RATIO))
        largest = np.argsort(-logarithms)[: len(indices) // _CONTROLS_PER_OUTLIER]
        outlier_indices.append(indices[largest[logarithms[largest] > np.median(logarithms) + margin]])
    outliers = np.sort(np.concatenate(outlier_indices))
    is_control[outliers] = False
    return outliers[np.isin(dataset.blocks[outliers], dataset.blocks[is_control])]


def _choose_method(dataset: WellDataset) -> str:
    method = dataset.settings.profiles.normalise
    if method == "bscore" and dataset.positions is None:
        raise SettingsError("profiles.normalise=bscore requires wells with rows and columns. Use robust.")
    if method:
        return method
    if dataset.is_library and dataset.positions is not None and not dataset.position_confounded_columns:
        return "bscore"
    return "robust"


def _compute_z_scores(dataset: WellDataset) -> tuple[NormalizedProfiles, DiagnosticLog]:
    method = _choose_method(dataset)
    has_profile = dataset.has_profile
    is_reference = dataset.is_reference & has_profile
    if not is_reference.any():
        is_reference = has_profile
    is_missing = ~np.isfinite(dataset.values)
    is_sparse = is_missing[is_reference].sum(axis=0) > MAX_MISSING_FRACTION * is_reference.sum()
    model = fit_well_model(dataset, np.where(is_missing | is_sparse, np.float32(np.nan), dataset.values), has_profile)
    is_usable = np.isfinite(model.scales).any(axis=0) & ~is_sparse
    z_scores = model.z_scores if is_usable.all() else model.z_scores[:, is_usable]
    z_scores.flags.writeable = False

    log = DiagnosticLog()
    names = np.array(dataset.feature_names, object)
    log.exclude("feature", names[is_sparse], f"missing in more than {MAX_MISSING_FRACTION:.0%} of the reference wells")
    log.exclude("feature", names[~is_usable & ~is_sparse], "the same in every well")
    if (model.uses_all_wells & is_usable).any() and is_reference.sum() > 1:
        log.add_note(
            "Features that do not vary among the controls are scaled by the spread of all wells:"
            f" {format_list(names[model.uses_all_wells & is_usable], 3)}."
        )
    if missing_count := np.count_nonzero(is_missing[has_profile][:, is_usable]):
        log.add_note(f"{missing_count} missing well values add nothing to a distance, and are 0 in the saved profiles.")
    if model.position.family_names:
        sources = "controls, replicates and inactive samples" if model.position.is_anchor.any() else "replicate wells"
        log.add_note(
            f"The features vary with position ({format_list(model.position.family_names)}), by"
            f" {model.position.standard_deviation:.2g} SD, as estimated from {sources}. This is removed."
        )
    scales = model.scales[:, is_usable]
    return NormalizedProfiles(dataset, np.flatnonzero(is_usable), z_scores, method, model.position, scales), log
