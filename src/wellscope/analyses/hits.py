"""Hit calling: the verdict on each treatment, what each test says alone, and a check on sham treatments."""

import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Requirement
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_checks import MIN_MULTIVARIATE_CONTROL_COUNT, MIN_T_TEST_CONTROL_COUNT
from wellscope.analyses.hit_tables import build_compound_table, build_hit_table, build_method_table, sort_hits
from wellscope.analyses.measures import TreatmentScores, score_measure
from wellscope.analyses.reagents import summarize_reagents
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.self_check import check_false_hits
from wellscope.analyses.summary import AnalysisSummary
from wellscope.analyses.verdicts import HIT, NOT_TESTABLE, Verdicts, decide_verdicts
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import format_count, format_list


def call_hits(inputs: AnalysisInput) -> AnalysisResult:
    """Return `hits`, with a row for each treatment even if none is testable.

    If any is, also return `hits_by_method` and `self_check`, and `reagents` or `compounds` where the design has them.
    """
    dataset = inputs.dataset
    verdicts = decide_verdicts(inputs.screen)
    hits = build_hit_table(inputs.screen, verdicts)
    tables = {"hits": sort_hits(hits)}
    log = _log_untestable(dataset, hits)
    tests = _name_tests(dataset, verdicts)
    if not tests or (verdicts.calls == NOT_TESTABLE).all():
        return AnalysisResult(tables, diagnostics=log)

    tables["hits_by_method"] = build_method_table(dataset, verdicts, tests)
    if "reagent" in dataset.treatment_columns:
        tables["reagents"] = summarize_reagents(inputs.screen.by_well, hits, verdicts.treatments)
    elif dataset.has_dose_series:
        tables["compounds"] = build_compound_table(dataset, verdicts, hits)
    against_controls = tables["hits_by_method"].filter(pl.col("method").is_in(["mahalanobis", "t-test"]))
    if dataset.is_library and len(against_controls):
        control_hit_count = against_controls.filter("hit").n_unique(dataset.treatment_columns)
        log.add_note(
            f"Against the other samples, {(verdicts.calls == HIT).sum()} are hits. Against the negative controls,"
            f" {control_hit_count} of {len(hits)} would be hits."
        )
    primary_method = next(result.method for result in verdicts.scores if result.method)
    result = AnalysisResult(tables, AnalysisSummary(hit_method=primary_method), log)
    return result.merge(check_false_hits(dataset, verdicts))


def _name_tests(dataset: WellDataset, verdicts: Verdicts) -> dict[str, TreatmentScores]:
    """Return the tests that gave a p-value. A library's readout and morphology are tested against the controls too."""
    tests: dict[str, TreatmentScores] = {}
    for item, result in zip(verdicts.evidence, verdicts.scores, strict=True):
        results = [result]
        if dataset.is_library and item.kind != "count":
            treatments, is_control = verdicts.treatments, dataset.is_negative
            results.append(score_measure(item.measure, treatments, is_control, is_against_samples=False))
        for test in results:
            if test.method:
                tests.setdefault(item.name if item.kind == "count" else test.method, test)
    return tests


def _log_untestable(dataset: WellDataset, hits: pl.DataFrame) -> DiagnosticLog:
    log = DiagnosticLog()
    untestable = hits.filter(call=NOT_TESTABLE)
    if len(untestable) == len(hits) and untestable["reason"].str.contains("negative control").all():
        remedy = "Name the negative controls with controls.negative."
        if dataset.is_negative.sum() >= MIN_T_TEST_CONTROL_COUNT:
            remedy = "Name one feature that varies, as in --set readout=count."
        log.add_note(
            f"Hits are not testable: comparing all features takes {MIN_MULTIVARIATE_CONTROL_COUNT} negative control"
            f" wells on one or two plates, and one readout takes {MIN_T_TEST_CONTROL_COUNT}. {remedy}",
            warning=bool(dataset.is_negative.any()),
        )
        return log
    for (reason,), rows in untestable.group_by("reason", maintain_order=True):
        names = format_list(rows["treatment"].unique(maintain_order=True), 4)
        log.add_note(f"Not testable ({reason}): {format_count(len(rows), 'treatment')}, of {names}.", warning=True)
    return log


def _has_samples(inputs: AnalysisInput) -> bool:
    return bool((inputs.dataset.treatment_ids >= 0).any())


HITS = Analysis(call_hits, requirements=(Requirement(_has_samples, "No well is a sample."),))
