"""Execution of one run or analysis at a time, on a background thread."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any, Literal

from wellscope.core.diagnostics import Diagnostic
from wellscope.errors import ResultsError, WellscopeError
from wellscope.pipeline.progress import ProgressReporter

type JobState = Literal["idle", "running", "done", "cancelled", "failed"]


class Job(ProgressReporter):
    """The state and the progress of the latest background task."""

    def __init__(self) -> None:
        self._reset_state("idle")

    def _reset_state(self, state: JobState) -> None:
        self.state = state
        self.error_message = ""
        self.field_count = 0
        self.completed_count = 0
        self.is_cancel_requested = False
        self.diagnostics: dict[Diagnostic, None] = {}  # An ordered set.

    def require_idle(self) -> None:
        """Raise `ResultsError` if a task is running."""
        if self.state == "running":
            raise ResultsError("A run is in progress. Wait for it, or cancel it.")

    def start_task(self, task: Callable[[], object]) -> None:
        """Call `task` on a new thread. Raises `ResultsError` if another task is running."""
        self.require_idle()
        self._reset_state("running")
        Thread(target=self._run_task, args=(task,), daemon=True).start()

    def _run_task(self, task: Callable[[], object]) -> None:
        try:
            task()
            self.state = "done"
        except KeyboardInterrupt:
            self.state = "cancelled"
        except Exception as error:
            if not isinstance(error, WellscopeError):
                logging.getLogger(__name__).exception("The run failed.")
            self.error_message = str(error) or repr(error)
            self.state = "failed"

    def log_message(self, note: Diagnostic) -> None:
        """Record `note`, unless it repeats an earlier one."""
        self.diagnostics[note] = None

    @contextmanager
    def track_fields(self, total: int, done: int) -> Iterator[None]:
        """Record that `done` of `total` fields are already measured."""
        self.field_count = total
        self.completed_count = done
        yield

    def advance(self) -> None:
        """Count one measured field. Raises `KeyboardInterrupt`, which stops the run, if cancellation was requested."""
        self.completed_count += 1
        if self.is_cancel_requested:
            raise KeyboardInterrupt

    def get_status(self) -> dict[str, Any]:
        """Return the state and the progress, as the page polls them.

        >>> Job().get_status()
        {'state': 'idle', 'error': '', 'total': 0, 'done': 0, 'notes': []}
        """
        return {
            "state": self.state,
            "error": self.error_message,
            "total": self.field_count,
            "done": self.completed_count,
            "notes": list(self.diagnostics),
        }
