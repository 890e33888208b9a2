"""A unit of work: a group of fields under one workflow."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2

from wellscope.core.memory import configure_allocator
from wellscope.errors import FieldError
from wellscope.plates.fields import Field
from wellscope.results.serialization import SerializedFieldResult, serialize_failure, serialize_field_result
from wellscope.workflow.execution import FieldResult, run_workflow
from wellscope.workflow.graph import Workflow
from wellscope.workflow.plate_calibration import PlateCalibration

_RETRY_DELAYS_S = (0.2, 1.0)
"""Before each further attempt at a file that the system could not read."""


@dataclass(frozen=True)
class Task:
    """It is picklable, and gives the same results on any worker."""

    fields: Sequence[Field]
    fingerprints: Sequence[str]
    """Of each field's image files."""
    cache_key: str
    workflow: Workflow
    plate: PlateCalibration
    returns_features: bool = True
    """Whether to return the features' specifications, which are the same for every field."""

    def run(self) -> list[SerializedFieldResult]:
        """Return a result for each field. A field that cannot be measured gets a record of its failure."""
        cv2.setNumThreads(1)
        configure_allocator()
        try:
            outcomes = run_workflow(self.workflow, self.fields, self.plate)
            for delay in _RETRY_DELAYS_S:
                if any(map(_is_transient_error, outcomes)):
                    time.sleep(delay)
                    outcomes = run_workflow(self.workflow, self.fields, self.plate)
        except MemoryError:
            return self.report_failure("There was not enough memory. Run again with fewer --workers.")
        return list(map(self._serialize, self.fields, self.fingerprints, outcomes, strict=True))

    def report_failure(self, error_message: str) -> list[SerializedFieldResult]:
        """Return the records that every field failed with `error_message`."""
        return [
            serialize_failure(field, fingerprint, error_message)
            for field, fingerprint in zip(self.fields, self.fingerprints, strict=True)
        ]

    def _serialize(self, field: Field, fingerprint: str, outcome: FieldResult | FieldError) -> SerializedFieldResult:
        if isinstance(outcome, FieldError):
            return serialize_failure(field, fingerprint, str(outcome))
        result = outcome if self.returns_features else replace(outcome, features={})
        return serialize_field_result(field, self.cache_key, fingerprint, result)


def _is_transient_error(outcome: FieldResult | FieldError) -> bool:
    cause = outcome.__cause__ if isinstance(outcome, FieldError) else None
    return isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError)
