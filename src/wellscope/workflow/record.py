"""The description of a workflow that is saved in `run.json`."""

from pydantic import BaseModel, ConfigDict

from wellscope.core.traits import AssayTraits

Color = tuple[int, int, int]


class ObjectSetRecord(BaseModel):
    """An object set whose label image is stored."""

    model_config = ConfigDict(frozen=True)

    name: str
    parent: str | None = None
    has_table: bool = False
    """Whether it has a table of its own. A compartment's columns are in the primary table."""
    outline_color: Color | None = None
    """RGB. None where other outlines already show the set, and for maps of categories."""
    is_builtin: bool = True


class StepRecord(BaseModel):
    """A step as it ran."""

    model_config = ConfigDict(frozen=True)

    name: str
    scope: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    description: str


class WorkflowRecord(BaseModel):
    """Everything that reading and analyzing results needs to know about how they were measured."""

    model_config = ConfigDict(frozen=True)

    assay: str
    traits: AssayTraits
    primary_set: str
    object_sets: tuple[ObjectSetRecord, ...]
    steps: tuple[StepRecord, ...]
    channel_colors: dict[str, Color]
    notes: tuple[str, ...] = ()
    """What the calibration inferred."""

    @property
    def table_names(self) -> list[str]:
        """The sets that have a table of their own."""
        return [object_set.name for object_set in self.object_sets if object_set.has_table]
