"""Settings of curation."""

from typing import Literal

from pydantic import Field, field_validator

from wellscope.core.settings import BaseSettings, Names
from wellscope.curate.expressions import parse_gate


class CurateSettings(BaseSettings):
    """Which fields, wells and objects are included, and the classes of objects."""

    field_quality: bool = True
    """Exclude fields that are out of focus, saturated, covered by debris or empty, relative to their plate."""
    subpopulations: bool = True
    """Find round, normal and pseudopod cells, and G1, S and G2/M nuclei."""
    class_features: Names = ()
    """Features to average within each class too. Default: areas and mean intensities."""
    labels: str | None = None
    """A table of labelled objects, or a saved classifier. Classes `well` and `poor` make it a segmentation filter."""
    filter_model: Literal["ensemble", "hill"] = "ensemble"
    """`hill` is the search of Hill et al. (2007) over LDA and SVMs, with the one-standard-error rule."""


class CurationSettings(BaseSettings):
    """The top-level settings that curation reads."""

    gates: dict[str, str] = Field(default={})
    """Named classes of objects, such as `gates.positive = "Nuclei_Intensity_MeanIntensity_GFP > p99"`."""
    exclude: dict[str, str] = Field(default={})
    """Wells to exclude, with the reason, such as `exclude.B03 = "a hair"` or `exclude."plate2 B03" = "dry"`."""
    curate: CurateSettings = CurateSettings()

    @field_validator("gates")
    @classmethod
    def _validate_gates(cls, gates: dict[str, str]) -> dict[str, str]:
        for name, expression in gates.items():
            parse_gate(name, expression)
        return gates
