"""Tests of one measure, a value or a vector for each well, against the controls or a library's samples.

Each test takes `treatments`: the row indices of each treatment's wells, which may be empty.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import ndtri

from wellscope.analyses.corroboration import corroborate_single_wells
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_checks import MIN_MULTIVARIATE_CONTROL_COUNT
from wellscope.analyses.deviation_test import score_deviations
from wellscope.analyses.deviations import Comparison, compute_deviations
from wellscope.analyses.position import PositionEffect
from wellscope.analyses.t_test import compare_with_controls
from wellscope.analyses.well_model import fit_well_model
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.stats.norms import compute_mean_squares

MAHALANOBIS_METHOD = "mahalanobis"
LIBRARY_MAHALANOBIS_METHOD = "mahalanobis in library"
LIBRARY_Z_SCORE_METHOD = "z-score in library"
T_TEST_METHOD = "t-test"
_MIN_DEGREES_OF_FREEDOM = MIN_MULTIVARIATE_CONTROL_COUNT - 2
"""Allows the minimum number of controls to be split over two blocks."""
_MIN_CONTRAST_COUNT = 16
"""Differences between replicates that make up for controls that are spread over many blocks."""
_MIN_LIBRARY_TREATMENT_COUNT = 16
_MIN_LIBRARY_WELLS_PER_BLOCK = 4
"""The mean number of wells from which a block's center can be estimated."""
_MIN_DISTANCE_DEGREES_OF_FREEDOM = 3
_MIN_POOLED_TREATMENT_COUNT = 8
"""With fewer treatments, one value is tested by a t-test for each."""
_INTERVAL_Z_SCORE = float(ndtri(0.975))


@dataclass(frozen=True, eq=False)
class TreatmentScores:
    """The result of one test. Arrays have one entry for each treatment; NaN for one that cannot be tested."""

    methods: Array
    scores: Array
    """A distance as a multiple of a typical well's; a mean z-score; or t."""
    p_values: Array
    effects: Array
    """Shape (treatments, 3): the effect and its 95% interval, in z-scores. A distance's is less that of noise."""

    @classmethod
    def create_untested(cls, treatment_count: int) -> Self:
        """Return NaN for each of `treatment_count` treatments."""
        values = np.full((5, treatment_count), np.nan)
        return cls(np.full(treatment_count, None, object), values[0], values[1], values[2:].T)

    @property
    def method(self) -> str | None:
        """The method of the first treatment that was tested."""
        return next(filter(None, self.methods), None)


@dataclass(frozen=True, eq=False)
class Measure:
    """Corrected z-scores that are tested as one vector."""

    dataset: WellDataset
    z_scores: Array
    """Shape (wells, features)."""
    has_value: Array
    position: PositionEffect
    count_variances: Array | float = 1.0
    convert_effects: Callable[[Array, Array], Array] = field(default=lambda effects, condition_ids: effects)
    """From (treatments, 3) effects in z-scores, and each treatment's condition, to the measure's own unit."""

    def build_comparisons(
        self, treatments: Sequence[Array], is_control: Array, *, is_against_samples: bool
    ) -> Iterator[tuple[Array, Comparison]]:
        """Yield each condition's comparison, with the indices into `treatments` of those that it can test."""
        dataset = self.dataset
        is_control = is_control & self.has_value
        is_reference = self.position.is_anchor if is_against_samples else is_control
        is_testable = self.has_value & (np.bincount(dataset.blocks, is_reference)[dataset.blocks] > 0)
        testable = [indices[is_testable[indices]] for indices in treatments]
        condition_ids = np.array([dataset.condition_ids[indices[0]] if len(indices) else -1 for indices in testable])
        for members in group_indices_by_code(condition_ids):
            controls = np.flatnonzero(is_control & (dataset.condition_ids == condition_ids[members[0]]))
            groups = [testable[index] for index in members]
            yield (
                members,
                Comparison(
                    dataset, self.z_scores, self.position, groups, controls, is_against_samples, self.count_variances
                ),
            )


def build_value_measure(dataset: WellDataset, values: Array, transform: str = "linear") -> Measure:
    """Return the measure of the uncorrected `values` (wells, features), on a `linear`, `sqrt` or `log` scale."""
    transforms: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
        "linear": (np.array, np.array),
        "sqrt": (lambda counts: np.sqrt(np.maximum(counts, 0)), lambda roots: np.maximum(roots, 0) ** 2),
        "log": (lambda counts: np.log1p(np.maximum(counts, 0)), np.expm1),
    }
    forward, inverse = transforms[transform]
    has_value = np.isfinite(values).any(axis=1) & dataset.is_included
    model = fit_well_model(dataset, forward(values.astype(float)), has_value)

    def convert_effects(effects: Array, condition_ids: Array) -> Array:
        levels = model.levels[condition_ids, :1]
        return np.asarray(inverse(levels + model.scales[condition_ids, :1] * effects) - inverse(levels))

    return Measure(dataset, model.z_scores, has_value, model.position, convert_effects=convert_effects)


def score_measure(
    measure: Measure, treatments: Sequence[Array], is_control: Array, *, is_against_samples: bool
) -> TreatmentScores:
    """Test `measure` against the wells where `is_control` is true, or against the samples that look inactive."""
    result = TreatmentScores.create_untested(len(treatments))
    if not measure.z_scores.shape[1]:
        return result
    is_scalar = measure.z_scores.shape[1] == 1
    for members, comparison in measure.build_comparisons(treatments, is_control, is_against_samples=is_against_samples):
        scores = None
        is_small = is_scalar and len(members) < _MIN_POOLED_TREATMENT_COUNT
        if has_enough_references(comparison) and not is_small:
            scores = _score_against_null(comparison)
        if scores is None and is_scalar and not is_against_samples:
            scores = _run_t_tests(comparison, measure.has_value)
        if scores is not None:
            result.methods[members] = scores.methods
            result.scores[members] = scores.scores
            result.p_values[members] = scores.p_values
            condition_ids = measure.dataset.condition_ids[[indices[0] for indices in comparison.treatments]]
            result.effects[members] = measure.convert_effects(scores.effects, condition_ids)
    return result


def has_enough_references(comparison: Comparison) -> bool:
    """Return whether `comparison` has the controls or the samples from which to estimate a null distribution."""
    blocks = comparison.dataset.blocks
    if comparison.is_against_samples:
        sample_blocks = blocks[np.concatenate(comparison.treatments)]
        has_large_blocks = len(sample_blocks) >= _MIN_LIBRARY_WELLS_PER_BLOCK * len(set(sample_blocks))
        return len(comparison.treatments) >= _MIN_LIBRARY_TREATMENT_COUNT and has_large_blocks
    controls = comparison.control_indices
    degrees_of_freedom = len(controls) - len(set(blocks[controls]))
    contrast_count = sum(len(indices) - 1 for indices in comparison.treatments)
    has_noise = degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM or (
        degrees_of_freedom and contrast_count >= _MIN_CONTRAST_COUNT
    )
    return len(controls) >= MIN_MULTIVARIATE_CONTROL_COUNT and bool(has_noise)


def _score_against_null(comparison: Comparison) -> TreatmentScores | None:
    deviations = compute_deviations(comparison)
    scores = score_deviations(comparison, deviations)
    if scores is None:
        return None
    means = np.array([deviations.vectors[indices].mean(axis=0) for indices in comparison.treatments], float)
    if means.shape[1] == 1:
        method = LIBRARY_Z_SCORE_METHOD if comparison.is_against_samples else T_TEST_METHOD
        effects = means + np.outer(np.sqrt(scores.error_variances), [0, -_INTERVAL_Z_SCORE, _INTERVAL_Z_SCORE])
        values = means[:, 0] / np.sqrt(scores.error_variances)
        if comparison.is_against_samples:
            values = means[:, 0]
        return TreatmentScores(np.full(len(means), method, object), values, scores.p_values, effects)
    method = LIBRARY_MAHALANOBIS_METHOD if comparison.is_against_samples else MAHALANOBIS_METHOD
    references = deviations.anchor_indices if comparison.is_against_samples else deviations.control_indices
    unit = float(np.median(compute_mean_squares(deviations.vectors[references]))) or 1
    squares = np.maximum(scores.squared_effects, 0)
    errors = np.sqrt((4 * squares + 2 * scores.error_variances) * scores.error_variances / scores.noise.dimension)
    limits = squares[:, None] + np.outer(errors, [0, -_INTERVAL_Z_SCORE, _INTERVAL_Z_SCORE])
    distances = np.sqrt(compute_mean_squares(means) / unit)
    effects = np.sqrt(np.maximum(limits, 0) / unit)
    p_values = corroborate_single_wells(comparison, deviations, scores)
    return TreatmentScores(np.full(len(means), method, object), distances, p_values, effects)


def _run_t_tests(comparison: Comparison, has_value: Array) -> TreatmentScores:
    result = TreatmentScores.create_untested(len(comparison.treatments))
    values = np.where(has_value[:, None], comparison.z_scores, np.nan)
    for index, well_indices in enumerate(comparison.treatments):
        test = compare_with_controls(comparison.dataset, well_indices, comparison.control_indices, values)
        if np.isfinite(test.p_values[0]):
            result.methods[index] = T_TEST_METHOD
            result.scores[index] = test.t_values[0]
            result.p_values[index] = test.p_values[0]
            result.effects[index] = test.differences[0] + test.margins[0] * np.array([0, -1, 1])
    return result


def compute_well_distances(measure: Measure) -> Array:
    """Return each well's Mahalanobis distance from the negative controls, over the median held-out control's.

    It is NaN in a condition with too few controls.
    """
    dataset = measure.dataset
    distances = np.full(len(dataset.wells), np.nan)
    groups = group_indices_by_code(np.where(dataset.is_negative, -1, dataset.replicate_group_ids))
    for _, comparison in measure.build_comparisons(groups, dataset.is_negative, is_against_samples=False):
        deviations = compute_deviations(comparison)
        controls = deviations.control_indices
        if len(controls) - len(set(dataset.blocks[controls])) >= _MIN_DISTANCE_DEGREES_OF_FREEDOM:
            indices = np.concatenate([controls, *comparison.treatments])
            distances[indices] = np.sqrt(compute_mean_squares(deviations.vectors[indices]))
            distances[indices] /= np.median(distances[controls]) or 1
    return distances
