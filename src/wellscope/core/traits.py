"""What curation, the analyses and the report need to know about an assay, in place of its name."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class AssayTraits(BaseModel):
    """The defaults describe a table imported from another program."""

    model_config = ConfigDict(frozen=True)

    object_type: str = "objects"
    """What a row of the primary table is, in the plural."""
    compartments: tuple[str, ...] = ()
    """The object sets that share the rows of the primary table."""
    counts_objects: bool = True
    """Whether the number of rows measures viability. False where a row is a field, a stack or a tile."""
    readout: str | None = None
    """The feature to use as the readout when the controls do not choose one."""
    is_readout_fixed: bool = False
    """Whether `readout` is chosen before any data is seen, so that hits are tested on it alone."""
    survival_readout: str | None = None
    """The readout when the positive controls kill the cells. Default: the object count."""
    well_statistic: Literal["mean", "median"] = "mean"
    """How a well summarizes its objects' skewed features. Counts and fractions always use the mean."""
    clustering_level: Literal["wells", "objects"] = "wells"
    has_subtypes: bool = False
    """Whether groups of wells are clustered into subtypes by default."""
    channels: tuple[str, ...] = ()
    main_channel: str | None = None
    """The channel that is segmented, and on which field quality is judged."""
    nuclear_channel: str | None = None
    nucleus_diameter: float | None = None
    """In pixels, where nuclei are segmented."""
