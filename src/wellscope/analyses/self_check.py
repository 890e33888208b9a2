"""The false hit rate of this screen, measured on sham treatments made of held-out controls and on the lowest doses."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import bdtrc

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_checks import MIN_MULTIVARIATE_CONTROL_COUNT, MIN_T_TEST_CONTROL_COUNT
from wellscope.analyses.evidence import combine_evidence, score_evidence
from wellscope.analyses.measures import Measure
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.verdicts import NOT_TESTABLE, Verdicts
from wellscope.core.arrays import Array, average_by_code, group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog

CONTROL_SHAMS = "held-out controls"
LOWEST_DOSES = "lowest doses"
_ROUND_COUNT = 3
"""Each round holds out another third of the controls."""
_MAX_VALUE_COUNT = 500_000
"""Wells times features. A larger screen gets one round, and then only its first plates."""
_MIN_FEATURE_COST = 200
"""A well takes as long as this many features do."""
_MIN_TREATMENT_COUNT = 400
_NOMINAL_RATE = 0.05
_WARNING_SIGNIFICANCE_LEVEL = 0.005
_SCHEMA = {"shams": pl.String, "tested": pl.Int64, "hits": pl.Int64, "hit_rate": pl.Float64, "p_below_005": pl.Int64}


def check_false_hits(dataset: WellDataset, verdicts: Verdicts) -> AnalysisResult:
    """Return `self_check`, with a row for each kind of sham, and a warning if too many have small p-values.

    A sham is a hit if its p-value would have made it one among the real treatments.
    """
    rows = []
    log = DiagnosticLog()
    sham_p_values = _test_control_shams(dataset, verdicts)
    if len(sham_p_values):
        false_discovery_rate = dataset.settings.hits.fdr
        significant_count = (verdicts.q_values < false_discovery_rate).sum()
        limit = false_discovery_rate * (significant_count + 1) / (np.isfinite(verdicts.p_values).sum() + 1)
        rows.append(_count_hits(CONTROL_SHAMS, sham_p_values, sham_p_values < limit))
        small_count = int((sham_p_values < _NOMINAL_RATE).sum())
        if small_count and bdtrc(small_count - 1, len(sham_p_values), _NOMINAL_RATE) < _WARNING_SIGNIFICANCE_LEVEL:
            log.add_note(
                f"{small_count} of {len(sham_p_values)} sham treatments made of negative controls have p < 0.05, where"
                " 5% should. The controls differ among themselves, so weak hits may be false.",
                warning=True,
            )
    is_lowest = (dataset.dose_ranks[verdicts.first_indices] == 0) & (verdicts.calls != NOT_TESTABLE)
    if is_lowest.any():
        rows.append(_count_hits(LOWEST_DOSES, verdicts.p_values[is_lowest], verdicts.is_active[is_lowest]))
    tables = {"self_check": pl.DataFrame(rows, schema=_SCHEMA, orient="row")} if rows else {}
    return AnalysisResult(tables, diagnostics=log)


def _count_hits(name: str, p_values: Array, is_hit: Array) -> tuple[str, int, int, float, int]:
    return name, len(is_hit), int(is_hit.sum()), float(is_hit.mean()), int((p_values < _NOMINAL_RATE).sum())


def _test_control_shams(dataset: WellDataset, verdicts: Verdicts) -> Array:
    """Return the combined p-value of each sham that could be tested."""
    treatments = [indices for indices in verdicts.treatments if len(indices)]
    max_row_count = _MAX_VALUE_COUNT // max(len(dataset.features), _MIN_FEATURE_COST)
    round_count = _ROUND_COUNT if len(dataset.wells) <= max_row_count else 1
    treatments = treatments[: max(_MIN_TREATMENT_COUNT, max_row_count)]
    is_control = dataset.is_negative & np.isin(dataset.blocks, dataset.blocks[np.concatenate(treatments)])
    evidence = [item for item in verdicts.evidence if item.weight]
    if dataset.is_library:
        centered = {item.measure: _center_controls(item.measure) for item in evidence}
        evidence = [replace(item, measure=centered[item.measure]) for item in evidence]
    p_values = [np.empty(0)]
    for round_index in range(round_count):
        shams = _select_shams(dataset, treatments, is_control, round_index)
        if shams:
            is_retained = is_control.copy()
            is_retained[np.concatenate(shams)] = False
            scores = score_evidence(evidence, [*shams, *treatments], is_retained)
            p_values.append(combine_evidence(evidence, scores, len(shams) + len(treatments))[: len(shams)])
    all_p_values = np.concatenate(p_values)
    return np.asarray(all_p_values[np.isfinite(all_p_values)])


def _select_shams(dataset: WellDataset, treatments: list[Array], is_control: Array, round_index: int) -> list[Array]:
    """Return groups of controls that are laid out as the replicates in `treatments` are, and that can be spared."""
    replicate_count = int(np.median([len(indices) for indices in treatments]))
    spans_blocks = np.mean([len(set(dataset.blocks[indices])) > 1 for indices in treatments]) >= 0.5
    shams = []
    for controls in group_indices_by_code(np.where(is_control, dataset.condition_ids, -1)):
        blocks = dataset.blocks[controls]
        controls = controls[np.lexsort((dataset.position_ids[controls], blocks))]
        if spans_blocks:
            sorted_blocks = np.sort(blocks)
            ranks = np.arange(len(controls)) - np.searchsorted(sorted_blocks, sorted_blocks)
            controls = controls[np.argsort(ranks, kind="stable")]
        has_many = len(controls) > MIN_MULTIVARIATE_CONTROL_COUNT
        spare_count = len(controls) - (MIN_MULTIVARIATE_CONTROL_COUNT if has_many else MIN_T_TEST_CONTROL_COUNT)
        size = max(min(replicate_count, spare_count, len(controls) // _ROUND_COUNT), 1)
        groups = list(controls[: len(controls) // size * size].reshape(-1, size))
        shams += groups[round_index::_ROUND_COUNT][: max(spare_count, 0) // size]
    return shams


def _center_controls(measure: Measure) -> Measure:
    """Return `measure` with each block's controls centered as its samples are, from which they may truly differ."""
    blocks = measure.dataset.blocks
    is_control = measure.dataset.is_negative & measure.has_value
    z_scores = measure.z_scores.copy()
    control_counts = np.maximum(np.bincount(blocks, is_control), 2)[blocks[is_control], None]
    z_scores[is_control] -= average_by_code(z_scores, blocks, is_control)[blocks[is_control]]
    z_scores[is_control] /= np.sqrt(1 - 1 / control_counts)
    return replace(measure, z_scores=z_scores)
