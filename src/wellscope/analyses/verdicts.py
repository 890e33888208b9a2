"""The one verdict on each treatment, from all its evidence under one false discovery rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wellscope.analyses.dataset import WellDataset, compute_group_means
from wellscope.analyses.evidence import Evidence, collect_evidence, combine_evidence, score_evidence
from wellscope.analyses.measures import TreatmentScores
from wellscope.analyses.preparation import PreparedScreen
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.stats.testing import benjamini_hochberg, combine_p_values

HIT, TOXIC, NO_EFFECT, NOT_TESTABLE = "hit", "toxic", "no effect seen", "not testable"
_TOXICITY_MARGIN_STANDARD_ERRORS = 2
"""How far below the controls a toxic treatment's viability must lie."""
_MAX_UNDEFINED_FRACTION = 0.1
"""Of the morphological features. With more undefined, a treatment cannot be said to look like the controls."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Arrays have one entry for each treatment of the plate map, at each dose and in each condition."""

    first_indices: Array
    """A row of the dataset that has the treatment."""
    treatments: list[Array]
    """The included rows of each, which may be none."""
    evidence: list[Evidence]
    scores: list[TreatmentScores]
    """One for each of `evidence`."""
    p_values: Array
    q_values: Array
    series_p_values: Array
    """For any effect at any dose of the treatment's series."""
    series_q_values: Array
    viability: Array
    calls: Array
    reasons: Array
    """Why a treatment is not testable; else None."""

    @property
    def is_active(self) -> Array:
        """Whether each treatment is a hit or toxic."""
        return np.isin(self.calls, (HIT, TOXIC))


def decide_verdicts(screen: PreparedScreen) -> Verdicts:
    """Test every treatment of `screen`. A dose is significant only if its series is too, at the same rate."""
    dataset = screen.by_well.dataset
    all_wells = group_indices_by_code(dataset.treatment_ids)
    first_indices = np.array([indices[0] for indices in all_wells], int)
    treatments = [indices[dataset.is_included[indices]] for indices in all_wells]
    evidence = collect_evidence(screen.by_well, screen.readout)
    scores = score_evidence(evidence, treatments, dataset.is_negative)
    p_values = combine_evidence(evidence, scores, len(treatments))
    q_values = benjamini_hochberg(p_values)
    series_codes = np.unique(dataset.series_ids[first_indices], return_inverse=True)[1]
    series_p_values = _combine_doses(p_values, series_codes)
    series_q_values = benjamini_hochberg(series_p_values)[series_codes]
    if dataset.has_dose_series:
        q_values = np.maximum(q_values, series_q_values)

    viability = compute_group_means(dataset.viability, treatments)
    is_significant = q_values < dataset.settings.hits.fdr
    is_toxic = _detect_toxicity(dataset, viability, treatments) & ~(is_significant & _is_viability_the_readout(screen))
    reasons = _explain_untestable(screen, treatments, evidence, scores)
    reasons[is_toxic | is_significant] = None
    calls = np.select([is_toxic, is_significant, reasons.astype(bool)], [TOXIC, HIT, NOT_TESTABLE], NO_EFFECT)
    return Verdicts(
        first_indices=first_indices,
        treatments=treatments,
        evidence=evidence,
        scores=scores,
        p_values=p_values,
        q_values=q_values,
        series_p_values=series_p_values[series_codes],
        series_q_values=series_q_values,
        viability=viability,
        calls=calls,
        reasons=reasons,
    )


def _combine_doses(p_values: Array, series_codes: Array) -> Array:
    series = group_indices_by_code(series_codes)
    padded = np.full((len(series), max(map(len, series), default=0)), np.nan)
    for row, indices in zip(padded, series, strict=True):
        row[: len(indices)] = p_values[indices]
    return combine_p_values(padded, np.ones(padded.shape[1]))


def _is_viability_the_readout(screen: PreparedScreen) -> bool:
    """If so, a significant loss of objects is the effect that the screen looks for, and is a hit."""
    readout = screen.readout
    dataset = screen.by_well.dataset
    if readout is None or not readout.measures_viability or dataset.settings.hits.method == "mahalanobis":
        return False
    is_assay_default = readout.name == dataset.traits.readout and not dataset.traits.is_readout_fixed
    return bool(dataset.settings.readout or dataset.settings.hits.method) or not is_assay_default


def _detect_toxicity(dataset: WellDataset, viability: Array, treatments: Sequence[Array]) -> Array:
    """Where objects are few, as organoids are, a low count can be sampling error; so a margin applies too."""
    control_viability = dataset.viability[dataset.is_negative & np.isfinite(dataset.viability)]
    control_std = control_viability.std() if len(control_viability) > 1 else 0
    well_counts = np.array([max(len(indices), 1) for indices in treatments])
    margins = _TOXICITY_MARGIN_STANDARD_ERRORS * control_std / np.sqrt(well_counts)
    return np.asarray((viability < dataset.settings.hits.toxic_below) & (viability < 1 - margins))


def _explain_untestable(
    screen: PreparedScreen, treatments: Sequence[Array], evidence: Sequence[Evidence], scores: Sequence[TreatmentScores]
) -> Array:
    """Return why the absence of a significant result would say nothing about each treatment, or None."""
    normalized = screen.by_well
    dataset = normalized.dataset
    weighted = [(item, result) for item, result in zip(evidence, scores, strict=True) if item.weight]
    describing = [(item, result) for item, result in weighted if item.kind != "count"]
    is_tested = np.zeros(len(treatments), bool)
    for _, result in describing or weighted:
        is_tested |= np.isfinite(result.p_values)
    undefined_fractions = compute_group_means(normalized.undefined_fractions, treatments)
    is_undefined = undefined_fractions > _MAX_UNDEFINED_FRACTION
    is_undefined &= any(item.kind == "morphology" for item, _ in weighted)
    for item, _ in describing:
        is_undefined |= compute_group_means(item.measure.has_value, treatments) == 0
    is_confounded = np.zeros(len(treatments), bool)
    for item, _ in weighted:
        is_confounded |= compute_group_means(item.measure.position.is_confounded, treatments) > 0.5
    conditions = {
        "all its wells are left out": np.array([not len(indices) for indices in treatments], bool),
        "no negative control on its plate": compute_group_means(dataset.has_reference, treatments) == 0,
        "too few objects": compute_group_means(dataset.has_profile, treatments) == 0,
        "features are undefined in its wells": is_undefined,
        "too few negative controls": ~is_tested,
        "its whole row or column differs, by position or by treatment": is_confounded,
    }
    if not describing:
        del conditions["too few objects"]
    reasons = np.full(len(treatments), None, object)
    for reason, applies in reversed(conditions.items()):
        reasons[applies] = reason
    return reasons
