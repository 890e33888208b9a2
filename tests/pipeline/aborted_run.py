"""A script whose run ends abnormally: `python aborted_run.py block|crash PLATE_DIRECTORY`."""

import os
import sys
import threading
from pathlib import Path

import wellscope as ws
from wellscope.pipeline.progress import ProgressReporter
from wellscope.workflow.step import BaseStep, StepResult

FINISHED_FIELD_COUNT = 5
CRASHING_WELL = "C03"
CRASH_EXIT_CODE = 70


class BlockingReporter(ProgressReporter):
    """Prints `blocked` after `FINISHED_FIELD_COUNT` fields, and then never returns."""

    finished_count = 0

    def advance(self):
        self.finished_count += 1
        if self.finished_count == FINISHED_FIELD_COUNT:
            print("blocked", flush=True)
            threading.Event().wait()


class CrashingStep(BaseStep):
    """Terminates its process on `CRASHING_WELL`, without raising an exception."""

    def apply(self, fields):
        if any(data.field.key.well == CRASHING_WELL for data in fields):
            os._exit(CRASH_EXIT_CODE)
        return [StepResult() for _ in fields]

    def fingerprint(self, field):
        return "constant"


def run_plate(mode, directory):
    options = {"progress": BlockingReporter()} if mode == "block" else {"steps": [CrashingStep()]}
    ws.run(
        directory / "images", directory / "platemap.csv", directory / "results", features="basic", workers=1, **options
    )


if __name__ == "__main__":
    run_plate(sys.argv[1], Path(sys.argv[2]))
