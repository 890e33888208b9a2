"""Alternative hit calls (thresholds, an SVM and a random forest), and the overlap between all methods."""

from itertools import combinations

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Dependency
from wellscope.analyses.dataset import WellDataset, compute_group_means
from wellscope.analyses.readout import Readout
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.well_classifiers import MethodResult, classify_with_forest, classify_with_svm
from wellscope.core.arrays import Array, compute_nanmean
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.plates.design import POSITIVE

_PRIMARY_SCREEN_TABLE = "hits.primary"
_MAX_Z_SCORE = 50
"""The classifiers' features are clipped to this."""
_OVERLAP_COLUMNS = ["one", "other", "hits_of_one", "hits_of_other", "shared"]


def call_alternative_hits(inputs: AnalysisInput) -> AnalysisResult:
    """Return `hits_by_method` extended by the methods that apply, with `overlap`, `classifiers` and `class_shares`."""
    dataset = inputs.dataset
    normalized = inputs.screen.by_well
    hit_tables = inputs.upstream_tables["hits"]
    treatments = dataset.group_treatments(dataset.is_included)
    features = np.clip(normalized.z_scores[:, normalized.selected_columns], -_MAX_Z_SCORE, _MAX_Z_SCORE)
    candidates = [_apply_thresholds(dataset, inputs.screen.readout, treatments)]
    if features.size:
        candidates.append(classify_with_svm(dataset, features, treatments))
        candidates.append(classify_with_forest(dataset, features, treatments))
    methods = [method for method in candidates if method is not None]

    tables = {}
    if validations := [method.validation for method in methods if method.validation is not None]:
        tables["classifiers"] = pl.concat(validations)
    calls = [hit_tables["hits_by_method"]] if "hits_by_method" in hit_tables else []
    for method in methods:
        if method.class_shares is not None:
            tables["class_shares"] = method.class_shares
        if treatments and method.is_hit is not None:
            metadata = dataset.describe_groups(treatments)
            calls.append(metadata.with_columns(method=pl.lit(method.name), score=method.scores, hit=method.is_hit))
    if not calls:
        reason = "Other ways to call hits need a readout, or several kinds of control."
        return AnalysisResult(tables, skip_reason=reason)
    tables["hits_by_method"] = pl.concat(calls, how="diagonal")

    log = DiagnosticLog()
    overlap_rows = _count_method_overlaps(tables["hits_by_method"], dataset.treatment_columns)
    if _PRIMARY_SCREEN_TABLE in inputs.auxiliary_tables and "hits" in hit_tables:
        primary_hits, current_hits = _find_retested_hits(
            inputs.auxiliary_tables[_PRIMARY_SCREEN_TABLE], hit_tables["hits"]
        )
        confirmed_count = len(primary_hits & current_hits)
        overlap_rows.append(("primary screen", "this screen", len(primary_hits), len(current_hits), confirmed_count))
        log.add_note(
            f"Of {len(primary_hits)} hits of the primary screen that were tested again, {confirmed_count} are"
            " confirmed."
        )
    if overlap_rows:
        tables["overlap"] = pl.DataFrame(overlap_rows, schema=_OVERLAP_COLUMNS, orient="row")
    return AnalysisResult(tables, diagnostics=log)


def _apply_thresholds(dataset: WellDataset, readout: Readout | None, treatments: list[Array]) -> MethodResult | None:
    """Call hits by `hits.fold` and `hits.viability`. A linear score has no fold change."""
    if not treatments or readout is None or readout.weights or not dataset.is_negative.any():
        return None
    values = 2**readout.values if readout.unit.startswith("log2") else readout.values
    well_fold_changes = dataset.compute_fold_changes(values)
    if not np.isfinite(well_fold_changes).any():
        return None
    is_positive = dataset.has_role(POSITIVE)
    if is_positive.any():
        expects_decrease = bool(compute_nanmean(well_fold_changes[is_positive]) < 1)
    else:
        expects_decrease = readout.measures_viability
    settings = dataset.settings.hits
    fold_changes = compute_group_means(well_fold_changes, treatments)
    is_hit = fold_changes < 1 / settings.fold if expects_decrease else fold_changes > settings.fold
    if not readout.measures_viability:
        # An unknown viability (NaN) passes.
        is_hit &= ~(compute_group_means(dataset.viability, treatments) <= settings.viability)
    return MethodResult("thresholds", fold_changes, is_hit)


def _count_method_overlaps(calls: pl.DataFrame, treatment_columns: list[str]) -> list[tuple[str, str, int, int, int]]:
    """Return a row of `_OVERLAP_COLUMNS` for each pair of methods."""
    hit_sets = {
        str(method): set(method_calls.filter("hit").select(treatment_columns).rows())
        for (method,), method_calls in calls.group_by("method", maintain_order=True)
    }
    return [
        (method, other_method, len(hits), len(other_hits), len(hits & other_hits))
        for (method, hits), (other_method, other_hits) in combinations(hit_sets.items(), 2)
    ]


def _find_retested_hits(primary: pl.DataFrame, current: pl.DataFrame) -> tuple[set[str], set[str]]:
    """Return the hits of each of two `hits` tables, among the treatments that both contain."""
    retested = set(primary["treatment"]) & set(current["treatment"])
    return set(primary.filter("hit")["treatment"]) & retested, set(current.filter("hit")["treatment"]) & retested


CLASSES = Analysis(call_alternative_hits, dependencies=(Dependency("hits"),), auxiliary_tables=(_PRIMARY_SCREEN_TABLE,))
