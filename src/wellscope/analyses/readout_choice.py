"""The choice of the readout from the settings, the controls and the assay."""

from dataclasses import dataclass, replace

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.normalized import COUNT_ROLES, NormalizedProfiles
from wellscope.analyses.readout import COUNT_READOUT, SCORE_READOUT, Readout, compute_distance_readout, resolve_readout
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.features import FeatureRole, FeatureSpec
from wellscope.stats.scores import cross_validate_scores, fit_score

_MIN_CONTROL_COUNT = 2
"""Wells of each of the two controls that fitting a score requires. Cross-validating it requires one more."""
_AMOUNT_MEASURES = frozenset({"MeanIntensity", "MedianIntensity", "IntegratedIntensity", "Area", "Volume"})
_AMOUNT_FAMILIES = frozenset({"Intensity", "AreaShape", "Spots"})
_COUNTING_UNITS = frozenset({"count", "share"})
_ABSTRACT_FAMILIES = frozenset({"AreaShape", "Voxels"})
"""Their counts and shares, such as an Euler number or a learned category, name no biological quantity."""


@dataclass(frozen=True)
class _Choice:
    readout: Readout
    reason: str


def choose_readout(normalized: NormalizedProfiles) -> tuple[Readout | None, DiagnosticLog]:
    """Return the readout of `normalized`, and a note that gives the reason; `None` if there is no candidate.

    In order of precedence: the `readout` setting; a table's only measure; the count, if the positive controls are
    toxic; a ratio, count, share, intensity or size that separates the controls nearly as well as anything; what best
    separates them; the assay's default; the distance from the negative controls.
    """
    log = DiagnosticLog()
    choice = _make_choice(normalized)
    if choice is None:
        return None, log
    log.add_note(f"The readout is {choice.readout.name}: {choice.reason}.")
    return choice.readout, log


def _make_choice(normalized: NormalizedProfiles) -> _Choice | None:
    dataset = normalized.dataset
    traits = dataset.traits

    def choose_named(name: str, reason: str) -> _Choice:
        return _Choice(resolve_readout(normalized, name, "readout"), reason)

    if dataset.settings.readout is not None:
        return choose_named(dataset.settings.readout, "as set")
    has_only_counts = all(feature.role in COUNT_ROLES for feature in dataset.features)
    if len(dataset.features) == 1 or (dataset.features and has_only_counts):
        return choose_named(dataset.feature_names[0], "the table's own measure")
    if min(dataset.is_positive.sum(), dataset.is_negative.sum()) >= _MIN_CONTROL_COUNT:
        if np.median(dataset.viability[dataset.is_positive]) < dataset.settings.hits.toxic_below:
            name = traits.survival_readout or COUNT_READOUT
            return choose_named(name, "because the positive controls kill the cells")
        if not traits.is_readout_fixed and (choice := _fit_control_readout(normalized)):
            return choice
    if traits.readout is not None:
        return choose_named(traits.readout, "the assay's own measure")
    distance = compute_distance_readout(normalized)
    return _Choice(distance, "the Mahalanobis distance from the negative controls") if distance else None


def _fit_control_readout(normalized: NormalizedProfiles) -> _Choice | None:
    """Return an interpretable feature that separates the two controls, else the best feature or linear score."""
    dataset = normalized.dataset
    control_indices, is_positive = dataset.find_profiled_controls()
    control_count = min(is_positive.sum(), (~is_positive).sum())
    if control_count < _MIN_CONTROL_COUNT or not normalized.feature_count:
        return None
    features = normalized.z_scores[:, normalized.phenotypic_columns].astype(float)
    if dataset.is_library:
        _center_on_negative_controls(dataset, features)
    specifications = [dataset.features[index] for index in normalized.feature_indices[normalized.phenotypic_columns]]
    preferred_columns = _group_interpretable_columns(specifications)
    score = fit_score(features[control_indices], is_positive, preferred_columns)
    names = [normalized.feature_names[column] for column in normalized.phenotypic_columns[score.columns]]
    values = np.where(dataset.has_profile, score(features), np.nan)
    values[control_indices] = np.nan
    if control_count > _MIN_CONTROL_COUNT:
        values[control_indices] = cross_validate_scores(
            features[control_indices], is_positive, score, preferred_columns
        )

    if len(names) > 1:
        weights = dict(zip(names, score.weights.tolist(), strict=True))
        noise_std = score(features[control_indices[~is_positive]]).std(ddof=1)
        errors = noise_std * np.sqrt(normalized.position.shared_variances)
        readout = Readout(
            SCORE_READOUT, "0 negative, 1 positive", values, values, weights=weights, position_errors=errors
        )
        return _Choice(readout, f"a linear score of {len(names)} features, 0 for negative and 1 for positive controls")
    readout = resolve_readout(normalized, names[0], "readout")
    if np.isfinite(values[control_indices]).all():
        score_changes = values[control_indices] - score(features[control_indices])
        readout = _shift_control_values(readout, control_indices, is_positive, score_changes)
    if any(score.columns[0] in columns for columns in preferred_columns):
        return _Choice(readout, "an interpretable feature that tells the controls apart about as well as any score")
    return _Choice(readout, "the feature that best tells the controls apart")


def _group_interpretable_columns(features: list[FeatureSpec]) -> list[Array]:
    """Return the indices of the ratios between compartments; of the counts and shares; and of intensities and sizes.

    These are near linear in an effect, whereas a correlation or a texture saturates and so shifts an EC50. Ratios come
    first because they do not depend on the amount of the stain.
    """
    is_ratio = [feature.family == "Ratio" for feature in features]
    is_counted = [
        feature.role is FeatureRole.CLASS_SHARE
        or (feature.unit in _COUNTING_UNITS and feature.family not in _ABSTRACT_FAMILIES)
        for feature in features
    ]
    is_amount = [feature.family in _AMOUNT_FAMILIES and feature.measure in _AMOUNT_MEASURES for feature in features]
    return [np.flatnonzero(is_member) for is_member in (is_ratio, is_counted, is_amount)]


def _shift_control_values(readout: Readout, indices: Array, is_positive: Array, score_changes: Array) -> Readout:
    """Shift the controls at `indices`, which chose the feature, by the change in their score when they are held out."""
    negative_mean = readout.corrected_values[indices[~is_positive]].mean()
    positive_mean = readout.corrected_values[indices[is_positive]].mean()
    shifts = np.zeros(len(readout.values))
    shifts[indices] = (positive_mean - negative_mean) * score_changes
    return replace(readout, values=readout.values + shifts, corrected_values=readout.corrected_values + shifts)


def _center_on_negative_controls(dataset: WellDataset, values: Array) -> None:
    """Subtract the median of each block's negative controls from `values`, in place."""
    is_control = dataset.is_negative & dataset.has_profile
    for indices in group_indices_by_code(dataset.blocks):
        control_indices = indices[is_control[indices]]
        if len(control_indices):
            values[indices] -= np.median(values[control_indices], axis=0)
