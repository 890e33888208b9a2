"""Reporting a run's messages and progress."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from wellscope.core.diagnostics import Diagnostic


class ProgressReporter:
    """Receives a run's progress, and ignores it. `advance` may raise `KeyboardInterrupt` to stop the run resumably."""

    def log_message(self, note: Diagnostic) -> None:
        """Receive `note`. The same one may come more than once."""

    @contextmanager
    def track_fields(self, total: int, done: int) -> Iterator[None]:
        """Enclose the measurement of `total` fields, of which `done` are finished."""
        yield

    def advance(self) -> None:
        """Count one finished field."""


class TerminalReporter(ProgressReporter):
    """Prints each message once, and a progress bar."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._printed_notes: set[Diagnostic] = set()
        self._progress_bar = Progress(
            TextColumn("Measuring"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("fields, time left"),
            TimeRemainingColumn(),
            console=self._console,
        )

    def log_message(self, note: Diagnostic) -> None:
        """Print `note`, unless it was printed before."""
        if note in self._printed_notes:
            return
        self._printed_notes.add(note)
        if note.warning:
            self._console.print(f"Warning: {note.text}", style="yellow")
        else:
            self._console.print(note.text)

    @contextmanager
    def track_fields(self, total: int, done: int) -> Iterator[None]:
        """Show a bar from `done` to `total` fields."""
        self._task = self._progress_bar.add_task("", total=total, completed=done)
        with self._progress_bar:
            yield

    def advance(self) -> None:
        """Move the bar by one field."""
        self._progress_bar.advance(self._task)


def resolve_reporter(progress: bool | ProgressReporter | None) -> ProgressReporter:
    """Return the reporter that a `progress` argument means. None prints only on a terminal."""
    if isinstance(progress, ProgressReporter):
        return progress
    is_printed = sys.stdout.isatty() if progress is None else progress
    return TerminalReporter() if is_printed else ProgressReporter()


@contextmanager
def report_compilation(reporter: ProgressReporter) -> Iterator[None]:
    """Tell `reporter` when numba first compiles a kernel within the block."""

    class CompilationListener(event.Listener):  # type: ignore[misc]
        has_reported = False

        def on_start(self, _: Any) -> None:
            if not self.has_reported:
                self.has_reported = True
                text = "Compiling for this machine. It takes under a minute, and only happens once."
                reporter.log_message(Diagnostic(text))

        def on_end(self, _: Any) -> None: ...

    with event.install_listener("numba:compile", CompilationListener()):
        yield
