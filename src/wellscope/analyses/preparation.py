"""The steps that precede every analysis: the reduction to endpoints, normalization and the choice of the readout."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.embedding_input import EmbeddingInput, build_embedding_input
from wellscope.analyses.endpoints import reduce_to_endpoints
from wellscope.analyses.majority import select_library_reference
from wellscope.analyses.normalization import normalize_wells
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.readout import Readout
from wellscope.analyses.readout_choice import choose_readout
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.summary import AnalysisSummary
from wellscope.analyses.well_tables import build_profile_tables, build_readout_tables
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import format_list


@dataclass(frozen=True, eq=False)
class PreparedScreen:
    """The normalized wells that all analyses share."""

    by_well: NormalizedProfiles
    """One row for each well, at its endpoint."""
    by_time: NormalizedProfiles
    """One row for each well and time point. It is `by_well` if there is one time point."""
    readout: Readout | None
    """Aligned with `by_well`. `None` if none can be chosen, or if no analysis is selected."""

    @cached_property
    def embedding_input(self) -> EmbeddingInput:
        """The points that are clustered and mapped. Raises `NotTestableError` if there are too few."""
        return build_embedding_input(self.by_time)


def prepare_screen(dataset: WellDataset) -> tuple[PreparedScreen, AnalysisResult]:
    """Return the input of the analyses, and the well-level tables, summary and diagnostics of preparing it.

    The `wells` and `profiles` tables do not depend on which analyses are selected.
    """
    endpoints, endpoint_log = reduce_to_endpoints(dataset)
    checked, reference_log = select_library_reference(endpoints)
    if checked is not endpoints:
        dataset = replace(dataset, settings=checked.settings)
        endpoints, endpoint_log = reduce_to_endpoints(dataset)
    log = DiagnosticLog(dataset.validate_design()) + reference_log + endpoint_log
    by_well, normalization_log = normalize_wells(endpoints)
    by_time = by_well if endpoints is dataset else _normalize_time_points(dataset, by_well)
    profile_result = build_profile_tables(by_time)
    log += normalization_log + profile_result.diagnostics + _log_untested_wells(by_well.dataset)

    readout = None
    if dataset.settings.analyses:
        readout, readout_log = choose_readout(by_well)
        log += readout_log
    summary = AnalysisSummary(
        readout=readout.name if readout else None,
        readout_unit=readout.unit if readout else None,
        group_by=list(dataset.group_by),
        treatment_columns=dataset.treatment_columns,
        normalization_method=by_well.method,
        is_library=by_well.dataset.is_library,
    )
    tables = {**profile_result.tables, **build_readout_tables(by_well.dataset, readout)}
    return PreparedScreen(by_well, by_time, readout), AnalysisResult(tables, summary, log)


def _normalize_time_points(dataset: WellDataset, by_well: NormalizedProfiles) -> NormalizedProfiles:
    """Normalize each time point, without the wells that `by_well` excludes. Its diagnostics would be repeats."""
    inherited_indices = np.flatnonzero(np.isin(dataset.well_ids, by_well.dataset.excluded_indices))
    excluded_indices = np.union1d(dataset.excluded_indices, inherited_indices)
    by_time, _ = normalize_wells(replace(dataset, excluded_indices=excluded_indices))
    return by_time


def _log_untested_wells(dataset: WellDataset) -> DiagnosticLog:
    log = DiagnosticLog()
    sparse_indices = np.flatnonzero(dataset.is_included & ~dataset.has_profile)
    log.exclude("well", dataset.get_well_names(sparse_indices), "too few objects for a profile; its count is kept")
    uncontrolled_indices = np.flatnonzero(dataset.is_included & ~dataset.has_reference)
    log.exclude(
        "well",
        dataset.get_well_names(uncontrolled_indices),
        "not tested: its plate and condition have no negative control",
    )
    if len(uncontrolled_indices):
        plates = format_list(dataset.wells["plate"][uncontrolled_indices].unique(maintain_order=True))
        log.add_note(
            f"{len(uncontrolled_indices)} wells on {plates} have no negative control on their plate, so they are not"
            " tested. To use the controls of other plates: --set profiles.within=screen",
            warning=True,
        )
    return log
