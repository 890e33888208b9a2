"""The return value of an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.diagnostics import DiagnosticLog


@dataclass(frozen=True)
class AnalysisResult:
    """The output of one analysis, or the merged output of several."""

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    summary: AnalysisSummary = field(default_factory=AnalysisSummary)
    diagnostics: DiagnosticLog = field(default_factory=DiagnosticLog)
    skip_reason: str | None = None
    """Why one analysis lacks its main table. The runner records it as an exclusion, and keeps any other output."""

    def merge(self, other: AnalysisResult) -> AnalysisResult:
        """Return the output of both, without `skip_reason`. Tables and summary fields of `other` take precedence.

        >>> AnalysisResult({"a": pl.DataFrame()}).merge(AnalysisResult({"b": pl.DataFrame()})).tables.keys()
        dict_keys(['a', 'b'])
        """
        tables = {**self.tables, **other.tables}
        return AnalysisResult(tables, self.summary.merge(other.summary), self.diagnostics + other.diagnostics)
