"""A field's result as bytes, which a worker sends to the process that writes the results."""

import io
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from zipfile import ZipFile, ZipInfo

import polars as pl
import tifffile

from wellscope.core.arrays import Array
from wellscope.core.features import COUNT_COLUMN, FeatureSpec
from wellscope.plates.fields import KEY_COLUMNS, Field, FieldKey

if TYPE_CHECKING:
    from wellscope.workflow.execution import FieldResult

FAILED = "failed"
"""The status and the cache key of a field that could not be measured. It matches no key, so the field is retried."""
ROW_FILE = "row.json"
CACHE_KEY_COLUMN = "Metadata_Stamp"
FINGERPRINT_COLUMN = "Metadata_Files"
METADATA_COLUMN = "Metadata_Described"
"""JSON: what the images' own metadata says about the well."""
EXCLUDED_COLUMN = "Metadata_Dropped"
"""JSON: how many rows of the primary table were excluded, by reason."""
EXCLUDED_CHILDREN_COLUMN = "Metadata_DroppedChildren"
"""JSON: the same for each of the other tables."""


@dataclass(frozen=True)
class SerializedFieldResult:
    """A processed field, ready to be written."""

    key: FieldKey
    cache_key: str
    archive: bytes
    """A ZIP file of the field's row, label images and previews."""
    tables: dict[str, bytes] = field(default_factory=dict)
    """Arrow IPC files, by object set."""
    features: dict[str, list[FeatureSpec]] = field(default_factory=dict)
    error_message: str | None = None


def serialize_field_result(
    field: Field, cache_key: str, fingerprint: str, result: FieldResult
) -> SerializedFieldResult:
    """Return `result` of `field` as bytes. `fingerprint` identifies its image files; `cache_key` all its inputs."""
    primary_set, primary_table = next(iter(result.tables.items()))
    excluded_children = {name: counts for name, counts in result.excluded_counts.items() if name != primary_set}
    row = _build_row(field, cache_key, fingerprint, None) | {
        COUNT_COLUMN: len(primary_table),
        EXCLUDED_COLUMN: json.dumps(result.excluded_counts.get(primary_set, {})),
        EXCLUDED_CHILDREN_COLUMN: json.dumps(excluded_children),
    }
    files = {ROW_FILE: json.dumps(row | result.values).encode()}
    files |= {f"masks/{name}.tif": _encode_labels(label_image) for name, label_image in result.label_images.items()}
    files |= {f"pictures/{name}": content for name, content in result.files.items()}
    tables = {name: _encode_table(table, field.key) for name, table in result.tables.items()}
    return SerializedFieldResult(field.key, cache_key, _encode_archive(files), tables, result.features)


def serialize_failure(field: Field, fingerprint: str, error_message: str) -> SerializedFieldResult:
    """Return the record that `field`, whose image files have `fingerprint`, failed with `error_message`."""
    row = _build_row(field, FAILED, fingerprint, error_message)
    archive = _encode_archive({ROW_FILE: json.dumps(row).encode()})
    return SerializedFieldResult(field.key, FAILED, archive, error_message=error_message)


def _build_row(field: Field, cache_key: str, fingerprint: str, error_message: str | None) -> dict[str, object]:
    return {
        **dict(zip(KEY_COLUMNS, field.key, strict=True)),
        "Metadata_Status": FAILED if error_message else "ok",
        "Metadata_Reason": error_message,
        COUNT_COLUMN: None,
        EXCLUDED_COLUMN: "{}",
        EXCLUDED_CHILDREN_COLUMN: "{}",
        "Metadata_Pixels": field.shape[0] * field.shape[1] if field.channels else 0,
        "Metadata_PixelSize": field.pixel_size,
        METADATA_COLUMN: json.dumps(field.metadata),
        FINGERPRINT_COLUMN: fingerprint,
        CACHE_KEY_COLUMN: cache_key,
    }


def _encode_archive(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content)
    return buffer.getvalue()


def _encode_table(table: pl.DataFrame, key: FieldKey) -> bytes:
    key_columns = {
        name: pl.repeat(value, len(table), dtype=pl.String, eager=True)
        for name, value in zip(KEY_COLUMNS, key, strict=True)
    }
    buffer = io.BytesIO()
    pl.DataFrame(key_columns).hstack(table).write_ipc(buffer)
    return buffer.getvalue()


def _encode_labels(label_image: Array) -> bytes:
    if label_image.itemsize > 1:
        label_image = label_image.astype("uint16" if label_image.max(initial=0) < 2**16 else "uint32")
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        label_image[0] if len(label_image) == 1 else label_image,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
    )
    return buffer.getvalue()
