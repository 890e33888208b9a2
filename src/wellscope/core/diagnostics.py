"""Records of what was excluded, and messages for the reader of the results."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Level = Literal["file", "field", "object", "well", "feature", "analysis"]


@dataclass(frozen=True)
class Exclusion:
    """One row of `excluded.csv`."""

    level: Level
    name: str
    reason: str


@dataclass(frozen=True)
class Diagnostic:
    """A message that states an inferred choice or, if `warning` is true, a reason to distrust the results."""

    text: str
    warning: bool = False


@dataclass
class DiagnosticLog:
    """The messages and exclusions of one step. A step fills its own log and returns it; logs are not shared.

    >>> log = DiagnosticLog()
    >>> log.exclude("well", ["plate1 B03"], "dry")
    >>> len((log + log).exclusions)
    2
    """

    notes: list[Diagnostic] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)

    def add_note(self, text: str, *, warning: bool = False) -> None:
        """Append a message."""
        self.notes.append(Diagnostic(text, warning))

    def exclude(self, level: Level, names: Iterable[str], reason: str) -> None:
        """Record that each of `names` is excluded for `reason`."""
        self.exclusions += [Exclusion(level, name, reason) for name in names]

    def __add__(self, other: DiagnosticLog) -> DiagnosticLog:
        return DiagnosticLog(self.notes + other.notes, self.exclusions + other.exclusions)
