"""Tables of objects that may exceed memory, and are therefore read in batches of columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched

import numpy as np
import polars as pl

from wellscope.core.arrays import Array

_MAX_BATCH_VALUE_COUNT = 24_000_000
"""The number of values (rows times columns) read at once: 96 MB of float32."""


@dataclass(frozen=True)
class ObjectTable:
    """The objects of one file, which holds whole plates. Each array has one entry for each row of `source`.

    >>> table = ObjectTable("plate1", pl.LazyFrame({"Area": [4, None]}), well_indices=np.array([0, 0]))
    >>> table.read_column("Area").tolist()
    [4.0, nan]
    """

    name: str
    source: pl.LazyFrame
    well_indices: Array
    """The index of each object's well in the design, or -1 if the object is excluded."""
    classes: Mapping[str, Array] = field(default_factory=dict)
    """A boolean membership mask for each class name."""
    rejected_well_indices: Array | None = None
    """The well index of each object that a segmentation filter rejected, else -1. None if there is no filter."""
    dna_content: Array | None = None
    """In units of N, so that the G1 peak of the controls is 2. None if no nuclear stain was measured."""

    def read_column(self, name: str) -> Array:
        """Read the column `name` as floats, with NaN for missing values."""
        _, values = next(self.iter_columns([name]))
        return values

    def iter_columns(self, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
        """Yield each of `names` with its column as floats, with NaN for missing values."""
        batch_size = max(1, _MAX_BATCH_VALUE_COUNT // max(1, len(self.well_indices)))
        for batch_names in batched(names, batch_size, strict=False):
            for series in self.source.select(pl.selectors.by_name(batch_names)).collect():
                float_series = series if series.dtype.is_float() else series.cast(pl.Float64)
                yield series.name, float_series.to_numpy()

    def read_matrix(self, names: Sequence[str], rows: Array) -> Array:
        """Read the columns `names` at the row indices `rows`, as a float32 array of shape (rows, names)."""
        matrix = np.empty((len(rows), len(names)), np.float32, order="F")
        for column_index, (_, values) in enumerate(self.iter_columns(names)):
            matrix[:, column_index] = values[rows]
        return matrix
