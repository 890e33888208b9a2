"""The measurements of one plate.

A finished field is first a few files of its own under `pending/`. When its plate is done, they are merged into the
plate's files, and the table of fields is written last: a field counts as stored only once that has its cache key.
"""

import io
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import polars as pl
import tifffile

from wellscope.core.arrays import Array
from wellscope.core.features import COUNT_COLUMN
from wellscope.plates.fields import KEY_COLUMNS, FieldKey
from wellscope.results.files import build_file_name, hash_values, write_atomically, write_bytes, write_parquet
from wellscope.results.serialization import CACHE_KEY_COLUMN, FAILED, ROW_FILE, SerializedFieldResult

OBJECT_SETS_DIRECTORY = "object_sets"
_VALUES_PER_ROW_GROUP = 8_000_000
_MIN_ROW_GROUP_SIZE = 1000
_NULLABLE_DTYPES = {"Metadata_Reason": pl.String, COUNT_COLUMN: pl.Int64, "Metadata_PixelSize": pl.Float64}


def build_field_name(key: FieldKey) -> str:
    """Return the directory of the field `key` within its plate's archives.

    >>> build_field_name(FieldKey("plate", "B03"))
    'B03_s1_t1'
    """
    if "".join(key[1:]).isalnum() and key.well.isascii():
        return f"{key.well}_s{key.site}_t{key.time}"
    return build_file_name("_".join(key[1:]))


class PlateStore:
    """The files of `plate` in the results `directory`."""

    def __init__(self, directory: Path, plate: str) -> None:
        self.plate = plate
        self._directory = directory
        self._name = build_file_name(plate)
        self.pending_directory = directory / "pending" / self._name
        self.fields_file = directory / "measured" / f"{self._name}.parquet"
        self.objects_file = directory / "objects" / f"{self._name}.parquet"
        self.archives = {kind: directory / kind / f"{self._name}.zip" for kind in ("masks", "pictures")}
        self.calibration_file = directory / "calibration" / "plates" / f"{self._name}.json"

    def read_fields(self) -> pl.DataFrame:
        """Return a row for each stored field, or an empty frame."""
        return pl.read_parquet(self.fields_file, glob=False) if self.fields_file.exists() else pl.DataFrame()

    def read_label_images(self, key: FieldKey) -> dict[str, Array]:
        """Return the label images of the field `key`, by object set."""
        with ZipFile(self.archives["masks"]) as archive:
            names = [name for name in archive.namelist() if name.startswith(f"{build_field_name(key)}/")]
            return {Path(name).stem: tifffile.imread(io.BytesIO(archive.read(name))) for name in names}

    def get_pending_path(self, key: FieldKey, cache_key: str, suffix: str = "zip") -> Path:
        """Return the file with `suffix` of the field `key`, measured under `cache_key` and not yet merged."""
        return self.pending_directory / f"{hash_values(*key)}-{cache_key}.{suffix}"

    def find_finished(self, cache_keys: Mapping[FieldKey, str], table_names: Sequence[str]) -> set[FieldKey]:
        """Return the fields that are stored or pending under their `cache_keys`, with all of `table_names`."""
        paths = (*self._get_table_paths(table_names).values(), *self.archives.values())
        stored = self._read_rows() if all(path.exists() for path in paths) else {}
        return {
            key
            for key, cache_key in cache_keys.items()
            if cache_key != FAILED
            and (
                stored.get(key, {}).get(CACHE_KEY_COLUMN) == cache_key or self.get_pending_path(key, cache_key).exists()
            )
        }

    def put(self, result: SerializedFieldResult) -> None:
        """Write `result` under `pending/`. Its archive comes last, and marks it as finished."""
        for name, content in result.tables.items():
            write_bytes(self.get_pending_path(result.key, result.cache_key, f"{name}.arrow"), content)
        write_bytes(self.get_pending_path(result.key, result.cache_key), result.archive)

    def commit(self, cache_keys: Mapping[FieldKey, str], table_names: Sequence[str]) -> None:
        """Make the plate's files hold exactly the fields of `cache_keys`, in that order.

        `table_names` lists the object sets that have a table, starting with the primary set.
        """
        stored = self._read_rows()
        pending = {
            key: path
            for key, cache_key in cache_keys.items()
            if (path := self.get_pending_path(key, cache_key)).exists()
        }
        if pending or list(stored) != list(cache_keys):
            if stored:
                # Until the new table is written, no field that is being replaced may count as stored.
                is_retained = pl.Series([key in cache_keys and key not in pending for key in stored])
                write_parquet(self.fields_file, self.read_fields().filter(is_retained))
            rows = {key: _read_pending_row(pending[key]) if key in pending else stored[key] for key in cache_keys}
            measured_keys = [key for key, row in rows.items() if row[COUNT_COLUMN] is not None]
            table_paths = self._get_table_paths(table_names)
            for name, path in table_paths.items():
                _merge_table(
                    path, measured_keys, {key: file.with_suffix(f".{name}.arrow") for key, file in pending.items()}
                )
            self._remove_object_sets(retained_paths=list(table_paths.values()))
            for kind, path in self.archives.items():
                _merge_archive(path, kind, list(cache_keys), pending)
            fields = pl.DataFrame(list(rows.values()), schema_overrides=_NULLABLE_DTYPES, infer_schema_length=None)
            write_parquet(self.fields_file, fields)
        shutil.rmtree(self.pending_directory, ignore_errors=True)

    def remove(self) -> None:
        """Delete all of the plate's files."""
        for path in (self.fields_file, self.objects_file, self.calibration_file, *self.archives.values()):
            path.unlink(missing_ok=True)
        self._remove_object_sets(retained_paths=[])

    def _read_rows(self) -> dict[FieldKey, dict[str, Any]]:
        return {FieldKey(*(row[name] for name in KEY_COLUMNS)): row for row in self.read_fields().iter_rows(named=True)}

    def _get_table_paths(self, table_names: Sequence[str]) -> dict[str, Path]:
        primary_set, *other_sets = table_names
        sets_directory = self._directory / OBJECT_SETS_DIRECTORY
        return {primary_set: self.objects_file} | {
            name: sets_directory / name / self.objects_file.name for name in other_sets
        }

    def _remove_object_sets(self, retained_paths: Sequence[Path]) -> None:
        # A renamed set may differ in letter case only, which is the same file on some file systems.
        retained = [path for path in retained_paths if path.exists()]
        for path in (self._directory / OBJECT_SETS_DIRECTORY).glob(f"*/{self.objects_file.name}"):
            if not any(map(path.samefile, retained)):
                path.unlink()
                with suppress(OSError):  # Other plates' files may remain.
                    path.parent.rmdir()


def iter_plate_stores(directory: Path) -> Iterator[PlateStore]:
    """Yield the store of each plate that has fields in the results `directory`."""
    for path in sorted((directory / "measured").glob("*.parquet")):
        if len(first_row := pl.read_parquet(path, columns=[KEY_COLUMNS[0]], n_rows=1, glob=False)):
            yield PlateStore(directory, first_row.item())


def _read_pending_row(path: Path) -> dict[str, Any]:
    with ZipFile(path) as archive:
        return dict(json.loads(archive.read(ROW_FILE)))


def _merge_table(path: Path, keys: Sequence[FieldKey], pending: Mapping[FieldKey, Path]) -> None:
    """Rewrite `path` with the rows of `keys`: from a field's `pending` file if it has one, else as stored."""
    parts = [
        pl.scan_ipc([pending[key] for key in run], glob=False) if is_pending else _scan_stored_rows(path, list(run))
        for is_pending, run in groupby(keys, pending.__contains__)
    ]
    if not parts:
        path.unlink(missing_ok=True)
        return
    table = pl.concat(parts, parallel=False)
    row_group_size = max(_MIN_ROW_GROUP_SIZE, _VALUES_PER_ROW_GROUP // len(table.collect_schema()))
    with write_atomically(path) as temporary_path:
        table.sink_parquet(temporary_path, compression="lz4", statistics=False, row_group_size=row_group_size)


def _scan_stored_rows(path: Path, keys: Sequence[FieldKey]) -> pl.LazyFrame:
    table = pl.scan_parquet(path, glob=False)
    is_selected = pl.concat_str(KEY_COLUMNS, separator="\0").is_in(["\0".join(key) for key in keys])
    indices = is_selected.arg_true()
    first_index, last_index = table.select(first=indices.min(), last=indices.max()).collect().row(0)
    if first_index is None:
        return table.head(0)
    return table.slice(first_index, last_index - first_index + 1).filter(is_selected)


def _merge_archive(path: Path, kind: str, keys: Sequence[FieldKey], pending: Mapping[FieldKey, Path]) -> None:
    """Rewrite the archive `path` with the stored files of `keys`, and the `pending` files under `kind`/."""
    retained_names = {build_field_name(key) for key in keys if key not in pending}
    with write_atomically(path) as temporary_path, ZipFile(temporary_path, "w") as merged:
        if path.exists():
            with ZipFile(path) as stored:
                for name in stored.namelist():
                    if name.partition("/")[0] in retained_names:
                        merged.writestr(ZipInfo(name), stored.read(name))
        for key, pending_path in pending.items():
            with ZipFile(pending_path) as archive:
                for name in archive.namelist():
                    if name.startswith(f"{kind}/"):
                        merged.writestr(ZipInfo(build_field_name(key) + name.removeprefix(kind)), archive.read(name))
