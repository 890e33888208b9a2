"""Selecting the seeded samples of fields that calibrations are fitted on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, islice, zip_longest
from math import ceil

import polars as pl

from wellscope.core.arrays import Mapper
from wellscope.errors import FieldError, InputError, SettingsError, format_list, suggest_name
from wellscope.pipeline.settings import Settings
from wellscope.plates.fields import Field, Screen
from wellscope.plates.wells import parse_well
from wellscope.results.files import hash_values
from wellscope.workflow.sample import CalibrationSample, WellGroup

SCREEN_SAMPLE_SIZE = 24
PLATE_SAMPLE_SIZE = 48


def fingerprint_field(field: Field) -> str:
    """Return text that changes when the images of `field` may have; empty if one cannot be reached."""
    try:
        return hash_values(*(plane.fingerprint() for channel in field.channels for plane in channel.planes))
    except FieldError:
        return ""


def get_read_error(field: Field) -> str | None:
    """Read every plane of `field`, and return why one cannot be read, or None."""
    try:
        for channel in field.channels:
            for z in range(channel.depth):
                channel[z]
    except FieldError as error:
        return str(error)
    return None


class FieldSampler:
    """The complete fields of `screen` in a seeded order that adding fields does not change.

    `design` has the plate map's columns, which `settings.voxels` may name. `map_function` may use several cores.
    """

    def __init__(self, screen: Screen, settings: Settings, design: pl.DataFrame, map_function: Mapper) -> None:
        self.screen = screen
        self._settings = settings.voxels
        self._design = design
        self._map = map_function
        complete_fields = [field for field in screen.fields if not field.problem]
        if not complete_fields:
            first_field = screen.fields[0]
            raise InputError(f"No field under {screen.root} is complete. {first_field.key}: {first_field.problem}.")
        plate_indices = {plate: index for index, plate in enumerate(screen.plates)}
        self.fields = sorted(
            complete_fields,
            key=lambda field: hash_values(settings.seed, plate_indices[field.key.plate], *field.key[1:]),
        )

    def select_screen_candidates(self) -> tuple[list[Field], int]:
        """Return the fields that the screen's calibration may use, in order of preference, and how many it uses."""
        stack_count = self._settings.training_stacks
        if self._settings.train_wells:
            wells = {parse_well(well) or well for well in self._settings.train_wells}
            if unknown_wells := wells - set(self.screen.wells):
                raise SettingsError(
                    f"voxels.train_wells: {format_list(sorted(unknown_wells))} has no images. The wells are"
                    f" {format_list(self.screen.wells)}."
                )
            return [field for field in self.fields if field.key.well in wells], max(stack_count, len(wells))
        if self._settings.balance_by:
            groups = self._group_fields("voxels.balance_by", self._settings.balance_by)
            interleaved = [field for field in chain.from_iterable(zip_longest(*groups)) if field]
            return interleaved, len(groups) * ceil(stack_count / len(groups))
        return self.fields, max(SCREEN_SAMPLE_SIZE, stack_count)

    def list_well_groups(self, plate: str) -> list[WellGroup]:
        """Return the groups of `voxels.bounds_by` that have wells on `plate`, each with all its fields."""
        if not self._settings.bounds_by:
            return []
        groups = [
            WellGroup({field.key.well for field in fields if field.key.plate == plate}, fields)
            for fields in self._group_fields("voxels.bounds_by", self._settings.bounds_by)
        ]
        return [group for group in groups if group.wells]

    def sample_well_group(self, group: WellGroup) -> WellGroup:
        """Return `group` with only its first `voxels.training_stacks` readable fields."""
        readable_fields = (field for field in group.fields if not get_read_error(field))
        return WellGroup(group.wells, list(islice(readable_fields, self._settings.training_stacks)))

    def fit_on_readable[Result](
        self, fields: Sequence[Field], size: int, fit: Callable[[CalibrationSample], Result]
    ) -> tuple[Result, Sequence[Field]]:
        """Return `fit` of the first `size` of `fields`, and those fields.

        Only if one cannot be read are they all checked, and the next ones taken in place of those that fail.
        """
        try:
            return fit(CalibrationSample(fields[:size], self.screen.channels, self._map)), fields[:size]
        except FieldError as error:
            read_errors = self._map(get_read_error, fields[: 2 * size])
            if not any(read_errors):
                raise InputError(f"The sampled fields cannot be measured. {error}") from error
        readable_fields = [field for field, error in zip(fields, read_errors, strict=False) if not error][:size]
        if not readable_fields and fields is self.fields:
            raise InputError(f"None of {len(read_errors)} sampled fields can be read. {read_errors[0]}")
        return fit(CalibrationSample(readable_fields, self.screen.channels, self._map)), readable_fields

    def _group_fields(self, setting: str, column_name: str) -> list[list[Field]]:
        columns = {name.casefold(): name for name in self._design.columns}
        column = columns.get(column_name.casefold().replace(" ", "_"))
        if column is None:
            suggestion = suggest_name(column_name, self._design.columns)
            raise SettingsError(f"{setting}: the plate map has no column '{column_name}'. {suggestion}")
        rows = zip(self._design["plate"], self._design["well"], self._design[column], strict=True)
        values = {(plate, well): str(value) for plate, well, value in rows}
        groups = defaultdict(list)
        for field in self.fields:
            groups[values[field.key.plate, field.key.well]].append(field)
        return list(groups.values())
