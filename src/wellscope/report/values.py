"""Each feature's well values and extreme objects, in chunks that a page loads on demand."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from itertools import batched
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.plates.fields import KEY_COLUMNS, FieldKey
from wellscope.plates.times import parse_times
from wellscope.report.data import ReportData
from wellscope.report.images import FieldImages

FEATURES_PER_CHUNK = 32
_MAX_VALUE_COUNT = 8_000_000
"""Wells times features."""
_EXAMPLES_PER_EXTREME = 8
_MAX_CROP_COUNT = 4000
_MAX_SCANNED_PLATES = 2
_MAX_SCANNED_ROWS_PER_PLATE = 100_000


def select_report_features(data: ReportData) -> list[str]:
    """Return all feature names or, if their values exceed the size limit, a subset that prefers profile features."""
    feature_names = list(data.feature_specs)
    max_count = max(FEATURES_PER_CHUNK, _MAX_VALUE_COUNT // len(data.wells))
    if len(feature_names) <= max_count:
        return feature_names
    profile_columns = set(data.profiles.columns)
    return sorted(feature_names, key=lambda name: name not in profile_columns)[:max_count]


def load_cropped_objects(data: ReportData, images: Mapping[FieldKey, FieldImages]) -> pl.DataFrame:
    """Return an evenly spaced sample of at most 4,000 objects whose crops are among `images`. It may be empty."""
    field_ids = ["\0".join(key) for key, field_images in images.items() if "crops" in field_images.kinds]
    if not field_ids:
        return pl.DataFrame()
    is_in_report = pl.concat_str(KEY_COLUMNS, separator="\0").is_in(field_ids)
    tables = [pl.DataFrame()]
    for path in sorted((data.path / "objects").glob("*.parquet"))[:_MAX_SCANNED_PLATES]:
        scanned_rows = pl.scan_parquet(path, glob=False).head(_MAX_SCANNED_ROWS_PER_PLATE)
        tables.append(scanned_rows.filter(pl.col("Metadata_Crop") >= 0, is_in_report).collect(engine="streaming"))
    objects = pl.concat(tables, how="diagonal")
    if objects.is_empty():
        return objects
    return objects.gather_every(ceil(len(objects) / _MAX_CROP_COUNT))


def build_crop_links(data: ReportData, objects: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the well index, site, time point and crop index of each row of `objects`."""
    if objects.is_empty():
        return []
    well_indices = data.get_well_indices(objects, KEY_COLUMNS[:2])
    rows = objects.select(*KEY_COLUMNS[2:], "Metadata_Crop").rows()
    return [
        {"well": well_index, "site": site, "time": time, "crop": crop_index}
        for well_index, (site, time, crop_index) in zip(well_indices, rows, strict=True)
    ]


def iter_value_chunks(data: ReportData, feature_names: list[str], objects: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield the well values of `feature_names`, `FEATURES_PER_CHUNK` at a time, with the extreme rows of `objects`."""
    raw_values = _select_last_time_points(data.wells, len(data.well_table))
    normalized_values = _select_last_time_points(data.profiles, len(data.well_table))
    normalized_names = set(normalized_values.columns)
    object_feature_names = set(objects.columns)
    for chunk_names in batched(feature_names, FEATURES_PER_CHUNK, strict=False):
        yield {
            name: {
                "unit": data.feature_specs[name].unit,
                "meaning": data.feature_specs[name].description,
                "raw": _encode_float32(raw_values[name]),
                "normalised": _encode_float32(normalized_values[name]) if name in normalized_names else None,
                "extremes": _find_extremes(objects[name].to_numpy()) if name in object_feature_names else [],
            }
            for name in chunk_names
        }


def _select_last_time_points(table: pl.DataFrame, well_count: int) -> pl.DataFrame:
    if len(table) == well_count:
        return table
    table = table.with_columns(_time_order=parse_times(table["Metadata_Time"]))
    last_values = pl.selectors.float().sort_by("_time_order").last()
    return table.group_by(KEY_COLUMNS[:2], maintain_order=True).agg(last_values)


def _encode_float32(values: pl.Series) -> str:
    """Return `values` as little-endian float32 in Base64."""
    return b64encode(values.cast(pl.Float32).to_numpy().astype("<f4").tobytes()).decode()


def _find_extremes(values: Array) -> list[tuple[int, float]]:
    """Return the (index, value) pairs of the lowest and the highest `values`, in ascending order."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    count = min(_EXAMPLES_PER_EXTREME, len(order) // 2)
    return [(int(index), float(values[index])) for index in (*order[:count], *order[len(order) - count :])]
