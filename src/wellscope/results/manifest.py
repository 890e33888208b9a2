"""The content of `run.json`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.diagnostics import Diagnostic, Exclusion
from wellscope.workflow.record import WorkflowRecord

FORMAT_VERSION = 2


class RunInputs(BaseModel):
    """Where the results came from. `images` or `tables` is set, unless nothing has run yet."""

    model_config = ConfigDict(frozen=True)

    images: str | None = None
    """The root directory of the images."""
    images_argument: str | None = None
    """What the user named: that directory, one image file, or a list of images."""
    tables: str | None = None
    """The path of another program's tables."""
    platemap: tuple[str, ...] = ()


class ClassifierRecord(BaseModel):
    """The classifier that `curate.labels` applied. Further keys of its training summary are kept."""

    model_config = ConfigDict(frozen=True, extra="allow")

    model: str
    classes: list[str]


class RunManifest(BaseModel):
    """A results directory's inputs, settings, steps and conclusions.

    >>> RunManifest().format_version, RunManifest().complete
    (2, False)
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    program: Literal["wellscope"] = "wellscope"
    format_version: int = FORMAT_VERSION
    libraries: dict[str, str] = {}
    """The versions of wellscope and of the libraries that can change a result."""
    complete: bool = False
    inputs: RunInputs = RunInputs()
    settings: dict[str, Any] = {}
    """Those that differ from the defaults."""
    workflow: WorkflowRecord | None = None
    """The steps as they ran. None for imported tables."""
    input_notes: tuple[Diagnostic, ...] = ()
    """What was found and inferred when the images were listed."""
    skipped_files: tuple[Exclusion, ...] = ()
    classifier: ClassifierRecord | None = None
    summary: AnalysisSummary = AnalysisSummary()
    notes: tuple[Diagnostic, ...] = ()
    """All messages, including `input_notes`."""
