"""The part of each further column of the plate map in the design: a condition, a factor, a batch, or none.

A condition, such as the cell line, has its own controls at each level. A factor, such as a co-treatment, is part of a
treatment's identity, and its levels share the controls.
"""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from wellscope.errors import SettingsError, suggest_name
from wellscope.plates.column_kinds import ABSENT_LEVEL, ColumnKind, classify_column, normalize_level

_MAX_LEVEL_COUNT = 24
"""Of a condition, and of a factor that only the layout identifies."""
_MIN_CONTROL_COUNT = 2
"""Negative control wells at each level of a condition that only the layout identifies."""
_MIN_DOSE_LEVEL_COUNT = 3
"""With this many doses of a second compound, the design is a combination matrix."""
_MIN_REPLICATED_FRACTION = 0.75
"""Of the combinations of a treatment and a level, those with several wells, for the levels to be replicated."""
_MAX_UNCONTROLLED_FRACTION = 0.1
"""Of the samples, those that a condition may leave without a negative control on their plate."""
_RESERVED_COLUMNS = ("treatment", "dose", "unit", "role", "well", "time")
_TREATMENT_COLUMNS = ("treatment", "reagent", "dose")
_LEVEL = "_level"


@dataclass
class ColumnRoles:
    """The names of the plate map's further columns, by their part in the design."""

    conditions: list[str] = field(default_factory=list)
    factors: list[str] = field(default_factory=list)
    batches: list[str] = field(default_factory=list)
    """Constant within each plate, and shared by several plates."""
    ignored: list[str] = field(default_factory=list)
    """They differ among the wells of a treatment, which remain replicates."""


def resolve_columns(column_names: list[str], requested: tuple[str, ...], setting: str) -> list[str]:
    """Return the `column_names` that `requested` refers to, ignoring case and treating spaces as underscores.

    Raises `SettingsError` for `setting` (`group_by` or `factors`) if a column does not exist or is reserved.

    >>> resolve_columns(["well", "cell_line"], ("Cell Line",), "group_by")
    ['cell_line']
    """
    by_normalized_name = {_normalize_name(name): name for name in column_names}
    for name in requested:
        if _normalize_name(name) not in by_normalized_name:
            raise SettingsError(f"{setting}: the plate map has no column '{name}'. {suggest_name(name, column_names)}")
        if name.casefold() in _RESERVED_COLUMNS:
            column_kind, example = ("condition", "cell_line") if setting == "group_by" else ("factor", "cotreatment")
            raise SettingsError(f"{setting}: '{name}' cannot be a {column_kind}. Name a column such as {example}.")
    return [by_normalized_name[_normalize_name(name)] for name in requested]


def _normalize_name(name: str) -> str:
    return name.casefold().replace(" ", "_")


def normalize_levels(values: pl.Series) -> pl.Series:
    """Return `normalize_level` of each of `values`."""
    texts = values.cast(pl.String).fill_null("")
    return texts.replace({text: normalize_level(text) for text in texts.unique()})


@dataclass(frozen=True)
class _ColumnLayout:
    """How the levels of the column `name` are distributed over the wells."""

    name: str
    wells: pl.DataFrame
    """One row for each non-empty well, with `is_negative`, `is_sample` and the normalized value in `_LEVEL`."""

    @cached_property
    def kind(self) -> ColumnKind:
        return classify_column(self.name, self.wells[self.name].unique())

    @cached_property
    def samples(self) -> pl.DataFrame:
        return self.wells.filter("is_sample")

    @cached_property
    def negatives(self) -> pl.DataFrame:
        return self.wells.filter("is_negative")

    @cached_property
    def levels(self) -> set[str]:
        return set(self.samples[_LEVEL])

    @cached_property
    def varying_samples(self) -> pl.DataFrame:
        """The wells of the treatments that occur at several levels."""
        return self.samples.filter(pl.col(_LEVEL).n_unique().over(_TREATMENT_COLUMNS) > 1)

    @cached_property
    def is_plate_attribute(self) -> bool:
        return self.wells.select("plate", _LEVEL).n_unique() == self.wells["plate"].n_unique()

    @property
    def is_plate_identifier(self) -> bool:
        return self.is_plate_attribute and self.wells[_LEVEL].n_unique() == self.wells["plate"].n_unique()

    @property
    def is_batch(self) -> bool:
        is_technical = self.kind in (ColumnKind.BOOKKEEPING, ColumnKind.UNKNOWN)
        return is_technical and self.is_plate_attribute and not self.is_plate_identifier

    @property
    def is_crossed(self) -> bool:
        """Whether most treatments occur at several levels."""
        return _count_treatments(self.varying_samples) > _count_treatments(self.samples) / 2

    @property
    def is_replicated(self) -> bool:
        """Whether the levels of a treatment have several wells each, as an enumeration or a remark has not."""
        well_counts = self.varying_samples.group_by(*_TREATMENT_COLUMNS, _LEVEL).len()["len"]
        return (well_counts > 1).sum() > _MIN_REPLICATED_FRACTION * len(well_counts)

    @property
    def is_nested(self) -> bool:
        """Whether most levels belong to one of several treatments, as identifiers of their stocks do."""
        treatment_counts = self.samples.group_by(_LEVEL).agg(pl.col("treatment").n_unique())["treatment"]
        return self.samples["treatment"].n_unique() > 1 and (treatment_counts == 1).sum() > len(treatment_counts) / 2

    @property
    def has_own_controls(self) -> bool:
        """Whether each level of the samples has negative controls, on each of its plates that has any."""
        controlled_samples = self.samples.join(self.negatives, on="plate", how="semi")
        uncontrolled_samples = controlled_samples.join(self.negatives, on=["plate", _LEVEL], how="anti")
        max_uncontrolled_count = _MAX_UNCONTROLLED_FRACTION * len(controlled_samples)
        return self.levels <= set(self.negatives[_LEVEL]) and len(uncontrolled_samples) <= max_uncontrolled_count

    @property
    def is_condition(self) -> bool:
        if self.kind == ColumnKind.BOOKKEEPING or len(self.levels) > _MAX_LEVEL_COUNT:
            return False
        if self.kind == ColumnKind.UNKNOWN and self.is_plate_identifier:
            return False
        if self.negatives.is_empty():
            return self.is_crossed and (self.kind == ColumnKind.BIOLOGICAL or self.is_replicated)
        if not self.has_own_controls:
            return False
        if self.kind != ColumnKind.UNKNOWN:
            return True
        control_counts = self.negatives[_LEVEL].value_counts()["count"]
        is_testable = (control_counts >= _MIN_CONTROL_COUNT).all()
        return self.is_crossed and is_testable and (self.is_replicated or self._is_addition)

    @property
    def _is_addition(self) -> bool:
        """Whether something is added to some wells of most treatments on a plate, and not to their other wells."""
        has_absent_level = ABSENT_LEVEL in self.levels and ABSENT_LEVEL in set(self.negatives[_LEVEL])
        return has_absent_level and self.is_crossed and not self.is_nested and not self.is_plate_attribute

    @property
    def is_factor(self) -> bool:
        if self.kind in (ColumnKind.SECOND_AGENT, ColumnKind.SECOND_DOSE):
            return True
        if self.kind == ColumnKind.BOOKKEEPING or self.varying_samples.is_empty():
            return False
        if self._is_addition:
            return True
        if self.kind == ColumnKind.BIOLOGICAL:
            return len(self.levels) <= _MAX_LEVEL_COUNT or self.is_replicated or not self.is_nested
        if len(self.levels) > _MAX_LEVEL_COUNT or not self.is_replicated:
            return False
        # A variable that was set for the samples alone has one value in the controls; an accident of handling has many.
        has_uniform_controls = self.negatives[_LEVEL].n_unique() <= 1
        return has_uniform_controls and (ABSENT_LEVEL in self.levels or not self.is_nested)


def _count_treatments(samples: pl.DataFrame) -> int:
    return samples.select(_TREATMENT_COLUMNS).n_unique() if len(samples) else 0


def infer_column_roles(
    wells: pl.DataFrame, candidate_columns: list[str], conditions: list[str] | None, factors: list[str] | None
) -> ColumnRoles:
    """Return the part of each of `candidate_columns`. `conditions` and `factors` are inferred where they are None.

    `wells` has a row for each non-empty well of the design, and the masks `is_negative` and `is_sample`. A column that
    would be a condition is pooled if `conditions` omits it.
    """
    roles = ColumnRoles(list(conditions or ()), list(factors or ()))
    if conditions is None and "cell_line" not in roles.factors and _is_cell_line_a_condition(wells):
        roles.conditions.append("cell_line")
    layouts = [
        _ColumnLayout(name, wells.with_columns(normalize_levels(wells[name]).alias(_LEVEL)))
        for name in candidate_columns
        if name not in (*roles.conditions, *roles.factors) and wells[name].n_unique() > 1
    ]
    layouts = [layout for layout in layouts if len(layout.levels) > 1]
    is_combination = any(
        layout.kind == ColumnKind.SECOND_DOSE and len(layout.levels) >= _MIN_DOSE_LEVEL_COUNT for layout in layouts
    )
    remaining_layouts = []
    for layout in sorted(layouts, key=lambda layout: (layout.kind.value, len(layout.name))):
        is_second = layout.kind in (ColumnKind.SECOND_AGENT, ColumnKind.SECOND_DOSE)
        if (is_second and is_combination) or not layout.is_condition:
            remaining_layouts.append(layout)
        elif conditions is None and _divides_groups(layout.wells, roles.conditions):
            roles.conditions.append(layout.name)
    for layout in remaining_layouts:
        _assign_role(layout, roles, can_add_factor=factors is None)
    return roles


def _assign_role(layout: _ColumnLayout, roles: ColumnRoles, *, can_add_factor: bool) -> None:
    """Add the column of `layout`, which is no condition, to `roles` if the wells of a treatment differ in it."""
    series_columns = [*roles.conditions, *roles.factors, "treatment", "reagent"]
    divides_replicates = _divides_groups(layout.samples, [*series_columns, "dose"])
    # A second agent divides a dose series even if no dose occurs both with it and without it.
    divides_series = layout.kind == ColumnKind.SECOND_AGENT and _divides_groups(layout.samples, series_columns)
    if can_add_factor and (divides_replicates or divides_series) and layout.is_factor:
        roles.factors.append(layout.name)
    elif layout.is_batch:
        roles.batches.append(layout.name)
    elif divides_replicates:
        roles.ignored.append(layout.name)


def _divides_groups(wells: pl.DataFrame, key_columns: list[str]) -> bool:
    """Return whether `_LEVEL` varies within any group of `wells` that has equal `key_columns`."""
    key_columns = list(dict.fromkeys(key_columns))
    group_count = wells.select(key_columns).n_unique() if key_columns else 1
    return wells.select(*key_columns, _LEVEL).n_unique() > group_count


def _is_cell_line_a_condition(wells: pl.DataFrame) -> bool:
    """If nothing else varies within a cell line, the cell lines are the treatments."""
    wells_with_line = wells.drop_nulls("cell_line")
    line_count = wells_with_line["cell_line"].n_unique()
    combination_count = wells_with_line.select(pl.struct("cell_line", "treatment", "dose").n_unique()).item()
    return bool(1 < line_count < combination_count)
