"""The contract of an analysis: what it declares, and what it receives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.preparation import PreparedScreen
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.settings import AnalysisSettings


@dataclass(frozen=True)
class AnalysisInput:
    """The read-only input of one analysis."""

    screen: PreparedScreen
    auxiliary_tables: Mapping[str, pl.DataFrame]
    """The declared tables that the user supplied, by the key of the setting that names each."""
    upstream_tables: Mapping[str, Mapping[str, pl.DataFrame]]
    """The tables of the declared dependencies, by analysis and table name. A skipped analysis may have none."""

    @property
    def dataset(self) -> WellDataset:
        """One row for each well, at its endpoint."""
        return self.screen.by_well.dataset

    @property
    def settings(self) -> AnalysisSettings:
        """The settings of all analyses."""
        return self.dataset.settings


@dataclass(frozen=True)
class Requirement:
    """A condition on the input without which an analysis does not run."""

    is_met: Callable[[AnalysisInput], bool]
    reason: str | None = None
    """Recorded if the condition fails. `None` for an analysis that does not apply to such data at all."""


@dataclass(frozen=True)
class Dependency:
    """An earlier analysis whose tables another reads. It runs even if the `analyses` setting omits it."""

    name: str
    is_needed: Callable[[PreparedScreen, Mapping[str, pl.DataFrame]], bool] = lambda screen, auxiliary_tables: True
    """Whether the tables are read for this screen and these auxiliary tables."""


@dataclass(frozen=True)
class Analysis:
    """A pure function from an `AnalysisInput` to an `AnalysisResult`, with a declaration of what it needs."""

    run: Callable[[AnalysisInput], AnalysisResult]
    """May raise `NotTestableError` for a condition that only its own computation reveals."""
    requirements: tuple[Requirement, ...] = ()
    """Checked in order; the first that fails gives the reason for skipping."""
    dependencies: tuple[Dependency, ...] = ()
    auxiliary_tables: tuple[str, ...] = ()
    """The keys of the settings whose tables it reads."""
