"""The protocol of a workflow step."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, Self, runtime_checkable

from wellscope.core.arrays import Array
from wellscope.core.features import Measurements
from wellscope.core.objects import ObjectSet
from wellscope.plates.fields import Field
from wellscope.workflow.field_data import FieldData


class Scope(StrEnum):
    """Which fields a step receives together.

    >>> Scope("well") is Scope.WELL
    True
    """

    FIELD = "field"
    """One field."""
    WELL = "well"
    """Every site of one well at one time point, in order of site."""
    SERIES = "series"
    """Every time point of one site, in order of time."""


@dataclass(frozen=True)
class StepResult:
    """What a step adds to one field. Every field must get the same columns.

    >>> StepResult(excluded_counts={("Nuclei", "too small"): 3}).columns
    {}
    """

    object_sets: Sequence[ObjectSet] = ()
    """New sets, and replacements for sets that are not measured yet."""
    columns: Mapping[str, Measurements] = field(default_factory=dict)
    """By object set: columns to append to its table, matched by label."""
    totals: Measurements | None = None
    """One row of features of the whole field. A well gets the mean of its fields."""
    excluded_counts: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """How many objects were removed, by object set and reason."""
    display_planes: Mapping[str, Array] = field(default_factory=dict)
    """By channel: a (Y, X) plane for the preview, from a step that streams a stack in place of loading it."""
    category_map: Array | None = None
    """A (Y, X) plane of category numbers to show in color."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Files to store with the field's previews, by name."""


@runtime_checkable
class Step(Protocol):
    """A pure function from images and object sets to object sets and measurements. It must be picklable.

    `BaseStep` gives defaults for everything but `apply`.

    >>> isinstance(len, Step)
    False
    """

    @property
    def inputs(self) -> tuple[str, ...]:
        """The object sets that it reads."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The object sets that it creates, replaces or adds columns to."""

    @property
    def scope(self) -> Scope:
        """Which fields `apply` receives together."""

    def fit(self, fields: Sequence[FieldData]) -> Self:
        """Return a copy with any open parameters estimated from `fields`, a seeded sample of the screen."""

    def apply(self, fields: Sequence[FieldData]) -> Sequence[StepResult]:
        """Return one result for each of `fields`. A `FieldError` fails all of them."""

    def fingerprint(self, field: Field) -> str | None:
        """Return text that changes whenever the result for `field` may, or None if results must never be reused.

        The field's images, the settings and the calibration are already part of the cache key.
        """

    def describe(self) -> str:
        """Return a sentence for the methods paragraph, or an empty string."""


class BaseStep(ABC):
    """Defaults for the optional parts of `Step`. A subclass defines `apply`, and overrides what else it needs.

    >>> class CountNuclei(BaseStep):
    ...     inputs = ("Nuclei",)
    ...     def apply(self, fields):
    ...         return [StepResult() for _ in fields]
    >>> isinstance(CountNuclei(), Step)
    True
    """

    @property
    def inputs(self) -> tuple[str, ...]:
        """The object sets that it reads. Default: none."""
        return ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """The object sets that it creates or adds columns to. Default: none."""
        return ()

    @property
    def scope(self) -> Scope:
        """Default: one field at a time."""
        return Scope.FIELD

    def fit(self, fields: Sequence[FieldData]) -> Self:
        """Return this step unchanged, whatever `fields` hold."""
        return self

    @abstractmethod
    def apply(self, fields: Sequence[FieldData]) -> Sequence[StepResult]:
        """Return one result for each of `fields`."""

    def fingerprint(self, field: Field) -> str | None:
        """Return None, so that `field` is measured again in every run: nothing shows whether the code has changed."""
        return None

    def describe(self) -> str:
        """Return a sentence that names the class."""
        return f"The custom step {type(self).__name__} was applied to each {self.scope}."


class BuiltinStep(BaseStep):
    """A step of field scope whose parameters all follow from the settings and the calibration."""

    def apply(self, fields: Sequence[FieldData]) -> Sequence[StepResult]:
        """Return `apply_to_field` of each of `fields`."""
        return [self.apply_to_field(data) for data in fields]

    @abstractmethod
    def apply_to_field(self, data: FieldData) -> StepResult:
        """Return the result for one field."""

    def fingerprint(self, field: Field) -> str | None:
        """Return an empty string: the result for `field` depends on nothing outside the cache key."""
        return ""

    def describe(self) -> str:
        """Return an empty string: most steps need no sentence of their own."""
        return ""
