"""The order of a screen's time points, whose names are text."""

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.plates.wells import get_natural_sort_key


def parse_times(names: pl.Series) -> Array:
    """Return each of `names` as a number; if any is not one, as its rank in natural order, from 0.

    >>> parse_times(pl.Series(["10", "-4", "2.5"])).tolist(), parse_times(pl.Series(["t10", "t2"])).tolist()
    ([10.0, -4.0, 2.5], [1.0, 0.0])
    """
    texts = names.cast(pl.String).fill_null("")
    numbers = texts.cast(pl.Float64, strict=False).to_numpy()
    if np.isfinite(numbers).all():
        return numbers
    ranks = {text: float(rank) for rank, text in enumerate(sorted(texts.unique(), key=get_natural_sort_key))}
    return texts.replace_strict(ranks).to_numpy()
