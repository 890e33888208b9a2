"""The built-in assays. Each is a calibration that builds a workflow."""

from typing import TYPE_CHECKING

from wellscope.core.registry import Registry

if TYPE_CHECKING:
    from wellscope.workflow.presets.base import Preset

PRESETS: Registry[type[Preset]] = Registry(
    {
        "cells": "wellscope.workflow.presets.cells:CellsPreset",
        "puncta": "wellscope.workflow.presets.puncta:PunctaPreset",
        "voxels": "wellscope.workflow.presets.voxels:VoxelsPreset",
        "organoids": "wellscope.workflow.presets.organoids:OrganoidsPreset",
        "colonies": "wellscope.workflow.presets.colonies:ColoniesPreset",
    }
)
"""By the value of the `assay` setting."""
DEFAULT_ASSAY = "cells"
