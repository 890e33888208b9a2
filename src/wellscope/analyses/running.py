"""Execution of the selected analyses. One that the design cannot support is recorded as skipped, with the reason."""

from collections.abc import Mapping
from types import MappingProxyType

import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.preparation import PreparedScreen, prepare_screen
from wellscope.analyses.registry import ANALYSES
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.core.traits import AssayTraits
from wellscope.curate.result import CurationResult
from wellscope.errors import NotTestableError


def analyze_wells(
    curated: CurationResult,
    group_by: tuple[str, ...],
    settings: AnalysisSettings,
    traits: AssayTraits,
    auxiliary_tables: dict[str, pl.DataFrame],
    *,
    seed: int,
    factors: tuple[str, ...] = (),
) -> AnalysisResult:
    """Normalize the wells of `curated`, run `settings.analyses` and their dependencies, and merge the output.

    `group_by` lists the columns whose values are conditions with their own controls. `auxiliary_tables` holds the
    tables that settings name, by the key of the setting. `seed` seeds every random draw. `factors` lists the further
    columns that identify a treatment.
    """
    dataset = WellDataset(
        wells=curated.wells,
        group_by=group_by,
        factors=factors,
        settings=settings,
        features=curated.features,
        values=curated.values,
        seed=seed,
        traits=traits,
        object_tables=curated.object_tables,
        object_features=curated.object_features,
        excluded_indices=curated.excluded_indices,
    )
    screen, preparation_result = prepare_screen(dataset)
    return preparation_result.merge(run_analyses(screen, auxiliary_tables))


def run_analyses(
    screen: PreparedScreen, auxiliary_tables: Mapping[str, pl.DataFrame], registry: Mapping[str, Analysis] = ANALYSES
) -> AnalysisResult:
    """Run the analyses that the settings of `screen` select, in the order of `registry`, and merge their output.

    Each receives only those of `auxiliary_tables`, and of the earlier analyses' tables, that it declares.
    """
    results: dict[str, AnalysisResult] = {}
    merged = AnalysisResult()
    for name, dependency_names in _plan_analyses(screen, auxiliary_tables, registry).items():
        analysis = registry[name]
        declared_tables = {key: auxiliary_tables[key] for key in analysis.auxiliary_tables if key in auxiliary_tables}
        upstream_tables = {key: MappingProxyType(results[key].tables) for key in dependency_names}
        inputs = AnalysisInput(screen, MappingProxyType(declared_tables), MappingProxyType(upstream_tables))
        results[name] = _run_analysis(analysis, inputs)
        merged = merged.merge(results[name])
        if reason := results[name].skip_reason:
            log = DiagnosticLog()
            log.exclude("analysis", [name], reason)
            merged = merged.merge(AnalysisResult(diagnostics=log))
    return merged


def _plan_analyses(
    screen: PreparedScreen, auxiliary_tables: Mapping[str, pl.DataFrame], registry: Mapping[str, Analysis]
) -> dict[str, list[str]]:
    """Return the analyses to run, in execution order, each with the names of the dependencies that it needs."""
    selected = set(screen.by_well.dataset.settings.analyses)
    plan = {}
    for name in reversed(list(registry)):
        if name in selected:
            dependencies = registry[name].dependencies
            plan[name] = [item.name for item in dependencies if item.is_needed(screen, auxiliary_tables)]
            selected.update(plan[name])
    return dict(reversed(plan.items()))


def _run_analysis(analysis: Analysis, inputs: AnalysisInput) -> AnalysisResult:
    for requirement in analysis.requirements:
        if not requirement.is_met(inputs):
            return AnalysisResult(skip_reason=requirement.reason)
    try:
        return analysis.run(inputs)
    except NotTestableError as error:
        return AnalysisResult(skip_reason=str(error))
