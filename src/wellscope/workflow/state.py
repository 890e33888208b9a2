"""The results of the steps so far, for one field."""

from dataclasses import dataclass, field, replace

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import IMAGE_SET, FeatureRole, Measurements
from wellscope.errors import FieldError, SettingsError, format_list
from wellscope.workflow.field_data import FieldData
from wellscope.workflow.step import StepResult

MAX_OBJECT_COUNT = 500_000


@dataclass
class FieldState:
    """Accumulates `StepResult`s. `compartments` names the sets whose columns make up `primary_table`."""

    data: FieldData
    compartments: tuple[str, ...]
    primary_table: Measurements | None = None
    totals: Measurements = field(default_factory=lambda: Measurements(np.array([1])))
    excluded_counts: dict[tuple[str, str], int] = field(default_factory=dict)
    display_planes: dict[str, Array] = field(default_factory=dict)
    category_map: Array | None = None
    files: dict[str, bytes] = field(default_factory=dict)

    def merge(self, result: StepResult) -> None:
        """Add `result` to the field's object sets, tables and files."""
        for object_set in result.object_sets:
            validate_object_count(object_set.label_image)
            self.data.object_sets[object_set.name] = object_set
        for name, columns in result.columns.items():
            self._append_columns(name, columns)
        if result.totals:
            features = [
                replace(feature, object_set=IMAGE_SET, role=FeatureRole.TOTAL) for feature in result.totals.features
            ]
            self.totals = _join_tables(self.totals, Measurements(self.totals.ids, features, result.totals.columns))
        for key, count in result.excluded_counts.items():
            self.excluded_counts[key] = self.excluded_counts.get(key, 0) + count
        self.display_planes.update(result.display_planes)
        self.files.update(result.files)
        if result.category_map is not None:
            self.category_map = result.category_map

    def _append_columns(self, name: str, columns: Measurements) -> None:
        if name in self.compartments:
            self.primary_table = _join_tables(self.primary_table, columns)
        if object_set := self.data.object_sets.get(name):
            self.data.object_sets[name] = replace(object_set, table=_join_tables(object_set.table, columns))
        elif name not in self.compartments:
            raise SettingsError(f"A step returned columns for '{name}', but no step created that object set.")


def validate_object_count(label_image: Array) -> None:
    """Raise `FieldError` if `label_image` holds more objects than one set may have in one field."""
    if label_image.max() <= MAX_OBJECT_COUNT:
        return
    if (object_count := np.count_nonzero(np.bincount(label_image.ravel())[1:])) > MAX_OBJECT_COUNT:
        raise FieldError(f"It has {object_count:,} objects; the limit is {MAX_OBJECT_COUNT:,}. Split it into tiles.")


def _join_tables(table: Measurements | None, columns: Measurements) -> Measurements:
    if table is None:
        return columns
    if repeated := table.columns.keys() & columns.columns.keys():
        raise SettingsError(f"Two steps measure {format_list(sorted(repeated), 3)}. Rename a set or a feature.")
    return table.join(columns)
