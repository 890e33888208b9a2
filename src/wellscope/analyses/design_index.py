"""Integer codes for the groups of wells in a design, and the properties of the design that decide the methods."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from wellscope.analyses.design_checks import check_design
from wellscope.analyses.settings import AnalysisSettings
from wellscope.core.arrays import Array
from wellscope.core.diagnostics import Diagnostic
from wellscope.plates.design import EMPTY, NEGATIVE, SAMPLE
from wellscope.plates.doses import DILUTION
from wellscope.plates.wells import parse_well_position

MIN_DOSE_COUNT = 3
"""Distinct doses that make a dose series."""
_MIN_DOSE_SERIES_FRACTION = 0.25
"""Of the treatments, for the design to be a dose-response design."""
_MIN_LIBRARY_WELL_COUNT = 40
"""Sample wells in the median block of a library."""
_MIN_LIBRARY_UNIQUE_FRACTION = 0.8
"""Distinct treatments in a library's blocks, over its sample wells."""
_MIN_LINE_WELL_COUNT = 3
"""Sample wells that a row or column needs to be tested for confounding."""
_BLOCK_COLUMNS: dict[str, list[str]] = {"plate": ["plate"], "batch": ["batch"], "screen": []}


def factorize_columns(table: pl.DataFrame, columns: list[str]) -> Array:
    """Return a code for each row's combination of values in `columns`, from 0 in order of first appearance.

    Null is a value like any other. Without columns, every code is 0.

    >>> factorize_columns(pl.DataFrame({"plate": ["b", "a", "b", None]}), ["plate"]).tolist()
    [0, 1, 0, 2]
    """
    if not columns:
        return np.zeros(len(table), np.int64)
    first_indices = table.with_row_index("_row").select(pl.col("_row").first().over(columns)).to_series().to_numpy()
    return np.unique(first_indices, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class DesignIndex:
    """Which wells are compared with which. Every array has one entry for each row of `wells`."""

    wells: pl.DataFrame
    """The table of a `Design`: one row for each well and time point."""
    group_by: tuple[str, ...]
    """The columns whose values are conditions with their own controls."""
    settings: AnalysisSettings
    factors: tuple[str, ...] = field(default=(), kw_only=True)
    """The further columns, such as a co-treatment and its dose, that are part of a treatment's identity."""

    def has_role(self, role: str) -> Array:
        """Return whether each well's role is `role`."""
        return (self.wells["role"] == role).to_numpy()

    def validate_design(self) -> list[Diagnostic]:
        """Return messages on which tests the design supports. No measurement is needed."""
        return check_design(self)

    @cached_property
    def condition_ids(self) -> Array:
        """A code for each combination of the `group_by` values."""
        return factorize_columns(self.wells, list(self.group_by))

    @cached_property
    def plate_ids(self) -> Array:
        """A code for each plate."""
        return factorize_columns(self.wells, ["plate"])

    @cached_property
    def well_ids(self) -> Array:
        """A code for each plate and well, shared by its time points."""
        return factorize_columns(self.wells, ["plate", "well"])

    @cached_property
    def position_ids(self) -> Array:
        """A code for each well's name, shared by all plates."""
        return factorize_columns(self.wells, ["well"])

    @cached_property
    def experiment_ids(self) -> Array:
        """A code for each value of the `replicate` column."""
        return factorize_columns(self.wells, ["replicate"])

    @cached_property
    def treatment_columns(self) -> list[str]:
        """The columns that identify a row of the `hits` table."""
        has_reagents = self.wells["reagent"].null_count() < len(self.wells)
        name_columns = ["treatment", "reagent"] if has_reagents else ["treatment"]
        return list(dict.fromkeys([*self.group_by, *name_columns, "dose", "unit", *self.factors]))

    @cached_property
    def series_columns(self) -> list[str]:
        """The columns that identify a dose series."""
        return [column for column in self.treatment_columns if column != "dose"]

    @cached_property
    def treatment_ids(self) -> Array:
        """A code for each sample well's treatment, dose and condition; -1 for other wells."""
        return np.where(self.has_role(SAMPLE), factorize_columns(self.wells, self.treatment_columns), -1)

    @cached_property
    def series_ids(self) -> Array:
        """A code for each sample well's dose series; -1 for other wells."""
        return np.where(self.has_role(SAMPLE), factorize_columns(self.wells, self.series_columns), -1)

    @cached_property
    def dose_ranks(self) -> Array:
        """The rank of each well's concentration in its series, from 0; -1 outside a series of `MIN_DOSE_COUNT`."""
        concentration = pl.when(pl.col("unit") == DILUTION).then(1 / pl.col("dose")).otherwise("dose")
        rank = concentration.rank("dense").over("_series").cast(pl.Int64)
        is_series = (pl.col("_series") >= 0) & (rank.max().over("_series") >= MIN_DOSE_COUNT)
        wells = self.wells.with_columns(_series=self.series_ids)
        return wells.select(pl.when(is_series).then(rank - 1).fill_null(-1)).to_series().to_numpy()

    @cached_property
    def is_top_dose(self) -> Array:
        """Whether each well has the highest concentration of a dose series."""
        return np.asarray((self.dose_ranks >= 0) & (self.dose_ranks == self._dose_counts - 1))

    @cached_property
    def is_low_dose(self) -> Array:
        """Whether each well is in the lowest third of the concentrations of a dose series."""
        return np.asarray((self.dose_ranks >= 0) & (self.dose_ranks < self._dose_counts // 3))

    @cached_property
    def _dose_counts(self) -> Array:
        counts = np.zeros(self.series_ids.max() + 2, int)
        np.maximum.at(counts, self.series_ids, self.dose_ranks + 1)
        return np.asarray(counts[self.series_ids])

    @cached_property
    def replicate_group_ids(self) -> Array:
        """A code for the wells that differ only by noise and position; -1 for empty wells."""
        # The negative controls of a condition are one group, whatever their treatment is called.
        identity = pl.selectors.by_name("treatment", "reagent", "dose", "unit", *self.factors).as_expr()
        wells = self.wells.with_columns(pl.when(pl.col("role") != NEGATIVE).then(identity))
        return np.where(self.has_role(EMPTY), -1, factorize_columns(wells, [*self.treatment_columns, "role", "time"]))

    @cached_property
    def positions(self) -> Array | None:
        """Row and column indices, shape (wells, 2); `None` if any well's name is not a plate position."""
        positions = [parse_well_position(well) for well in self.wells["well"]]
        return None if None in positions else np.array(positions)

    @cached_property
    def blocks(self) -> Array:
        """A code for the wells that share their controls. Experiments are separate if each has enough controls."""
        columns = list(dict.fromkeys([*_BLOCK_COLUMNS[self.settings.profiles.within], *self.group_by, "time"]))
        experiment_blocks = factorize_columns(self.wells, list(dict.fromkeys([*columns, "replicate"])))
        block_control_counts = np.bincount(experiment_blocks, self.has_role(NEGATIVE))
        control_counts = block_control_counts[experiment_blocks[self.has_role(SAMPLE)]]
        # A slide or a dish, which has no plate position, often has one control in each experiment.
        min_control_count = 1 if self.positions is None else 2
        if len(control_counts) and control_counts.min() >= min_control_count:
            return experiment_blocks
        return factorize_columns(self.wells, columns)

    @cached_property
    def has_dose_series(self) -> bool:
        """Whether at least a quarter of the treatments have `MIN_DOSE_COUNT` doses."""
        samples = self.wells.filter(pl.col("role") == SAMPLE)
        dose_counts = samples.group_by("treatment").agg(pl.col("dose").drop_nulls().n_unique())["dose"]
        series_count = (dose_counts >= MIN_DOSE_COUNT).sum()
        return len(dose_counts) > 0 and series_count >= _MIN_DOSE_SERIES_FRACTION * len(dose_counts)

    @cached_property
    def is_library(self) -> bool:
        """Whether each plate has many samples, once each at one dose. Most are inactive, so they are the reference."""
        if self.settings.hits.against:
            return self.settings.hits.against == "samples"
        is_sample = self.treatment_ids >= 0
        if not is_sample.any() or self.has_dose_series:
            return False
        blocks = self.blocks[is_sample]
        block_sizes = np.unique(blocks, return_counts=True)[1]
        unique_count = len(set(zip(blocks.tolist(), self.treatment_ids[is_sample].tolist(), strict=True)))
        is_large = np.median(block_sizes) >= _MIN_LIBRARY_WELL_COUNT
        return bool(is_large and unique_count >= _MIN_LIBRARY_UNIQUE_FRACTION * len(blocks))

    @cached_property
    def position_confounded_columns(self) -> list[str]:
        """The columns of the design whose values follow the rows or the columns of the plate."""
        is_sample = self.treatment_ids >= 0
        if self.positions is None or not is_sample.any():
            return []
        samples = self.wells.with_columns(_row=self.positions[:, 0], _column=self.positions[:, 1]).filter(is_sample)
        candidates = dict.fromkeys(["treatment", "dose", "mechanism", *self.group_by, *self.factors])
        return [column for column in candidates if _is_confounded_with_position(samples, column)]


def _is_confounded_with_position(samples: pl.DataFrame, column: str) -> bool:
    """Return whether `column` varies within plates, but has only one or two values in most rows or most columns."""
    if samples.group_by("plate").agg(pl.col(column).n_unique())[column].median() == 1:
        return False
    max_value_count = (pl.len() / 4).ceil().clip(1, 2)
    for axis in ("_row", "_column"):
        lines = samples.filter(pl.len().over("plate", axis) >= _MIN_LINE_WELL_COUNT).group_by("plate", axis)
        is_uniform = lines.agg(pl.col(column).n_unique() <= max_value_count)[column]
        if is_uniform.sum() > len(is_uniform) / 2:
            return True
    return False
