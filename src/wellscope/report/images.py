"""Copying of JPEG images into the report, within a size budget for each plate."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np
import polars as pl

from wellscope.plates.fields import KEY_COLUMNS, FieldKey
from wellscope.report.data import ReportData
from wellscope.results.files import hash_values, write_bytes
from wellscope.results.store import PlateStore, build_field_name

_PLATE_BUDGET_BYTES = 28_000_000
_IMAGE_KINDS = ("preview", "crops", "map")
_JPEG_QUALITY = 60
_INITIAL_SCALE_MARGIN = 1.15
"""The first scale factor exceeds the area-proportional one by this ratio, as the lower quality also saves bytes."""
_SCALE_STEP = 0.85
_MIN_SCALE_FACTOR = 0.1


@dataclass(frozen=True, slots=True)
class FieldImages:
    """The images of one field in the report. Each has the URL `{url_prefix}_{kind}.jpg`."""

    url_prefix: str
    kinds: tuple[str, ...]


def copy_images(data: ReportData, output_directory: Path) -> dict[FieldKey, FieldImages]:
    """Copy field images and category legends into `output_directory`, and delete its stale entries.

    Returns the images of the fields that fit the budget; none for results of an imported table.
    """
    current_names = {"categories"}
    for legend_path in (data.path / "calibration").glob("category*.jpg"):
        write_bytes(output_directory / legend_path.name, legend_path.read_bytes())
        current_names.add(legend_path.name)

    images: dict[FieldKey, FieldImages] = {}
    if data.has("fields"):
        for plate_fields in data.fields.partition_by(KEY_COLUMNS[0], maintain_order=True):
            archive_path = PlateStore(data.path, plate_fields[KEY_COLUMNS[0]][0]).archives["pictures"]
            directory_name, plate_images = _copy_plate_images(archive_path, plate_fields, output_directory)
            current_names.add(directory_name)
            images |= plate_images

    for path in output_directory.glob("*"):
        if path.name in current_names:
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return images


def _sort_by_priority(fields: pl.DataFrame) -> pl.DataFrame:
    """Sort by a new column, `priority`: each well's first valid field (0), invalid fields, last fields, the rest."""
    is_invalid = pl.col("Metadata_Status") != "ok"
    index_in_well = pl.int_range(pl.len()).over(KEY_COLUMNS[1])
    is_last_in_well = index_in_well == pl.len().over(KEY_COLUMNS[1]) - 1
    priority = (pl.when(index_in_well == 0).then(0).when(is_invalid).then(1).when(is_last_in_well).then(2)).otherwise(
        index_in_well + 2
    )
    valid_first = fields.sort(is_invalid, maintain_order=True)
    return valid_first.with_columns(priority=priority).sort("priority", maintain_order=True)


def _copy_plate_images(
    archive_path: Path, fields: pl.DataFrame, output_directory: Path
) -> tuple[str, dict[FieldKey, FieldImages]]:
    """Extract one plate's images unless they are cached. Return the name of their directory, and the images."""
    fields = _sort_by_priority(fields)
    keys = [FieldKey(*row) for row in fields.select(KEY_COLUMNS).rows()]
    archive_status = archive_path.stat()
    cache_key = hash_values(archive_status.st_size, archive_status.st_mtime_ns, keys)[:6]
    plate_directory = output_directory / f"{archive_path.stem}-{cache_key}"
    field_names = [build_field_name(key) for key in keys]

    manifest_path = plate_directory / "fields.json"
    if not manifest_path.exists():
        required_count = int((fields["priority"] == 0).sum())
        extracted_kinds = _extract_images(archive_path, field_names, required_count, plate_directory)
        write_bytes(manifest_path, json.dumps(extracted_kinds))
    kinds_by_field = json.loads(manifest_path.read_bytes())
    images = {
        key: FieldImages(f"images/{plate_directory.name}/{name}", tuple(kinds_by_field[name]))
        for key, name in zip(keys, field_names, strict=True)
        if name in kinds_by_field
    }
    return plate_directory.name, images


def _extract_images(
    archive_path: Path, field_names: list[str], required_count: int, output_directory: Path
) -> dict[str, list[str]]:
    """Write the fields' images, and return the kinds written for each field name.

    The first `required_count` fields are downscaled to fit the budget. The others follow until it is exhausted.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    kinds_by_field: dict[str, list[str]] = {}
    with ZipFile(archive_path) as archive:
        member_sizes = {member.filename: member.file_size for member in archive.infolist()}

        def sum_field_bytes(field_name: str) -> int:
            return sum(member_sizes.get(f"{field_name}/{kind}.jpg", 0) for kind in _IMAGE_KINDS)

        required_bytes = sum(map(sum_field_bytes, field_names[:required_count]))
        size_ratio = _PLATE_BUDGET_BYTES / max(1, required_bytes)
        remaining_bytes = _PLATE_BUDGET_BYTES
        for index, field_name in enumerate(field_names):
            if index >= required_count and sum_field_bytes(field_name) > remaining_bytes:
                break
            for kind in _IMAGE_KINDS:
                member_name = f"{field_name}/{kind}.jpg"
                if member_name not in member_sizes:
                    continue
                jpeg = _downscale_jpeg(archive.read(member_name), size_ratio)
                (output_directory / f"{field_name}_{kind}.jpg").write_bytes(jpeg)
                kinds_by_field.setdefault(field_name, []).append(kind)
                remaining_bytes -= len(jpeg)
    return kinds_by_field


def _downscale_jpeg(jpeg: bytes, size_ratio: float) -> bytes:
    """Re-encode `jpeg` at decreasing scales until it has at most `size_ratio` times its bytes."""
    if size_ratio >= 1:
        return jpeg
    max_bytes = size_ratio * len(jpeg)
    scale_factor = min(1.0, _INITIAL_SCALE_MARGIN * size_ratio**0.5)
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    while image is not None and len(jpeg) > max_bytes and scale_factor > _MIN_SCALE_FACTOR:
        resized = cv2.resize(image, None, fx=scale_factor, fy=scale_factor, interpolation=cv2.INTER_AREA)
        _, buffer = cv2.imencode(".jpg", resized, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        jpeg = buffer.tobytes()
        scale_factor *= _SCALE_STEP
    return jpeg
