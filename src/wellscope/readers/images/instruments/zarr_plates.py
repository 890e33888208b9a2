"""OME-Zarr plates, and single OME-Zarr images."""

import re
from collections import Counter
from typing import Any

from wellscope.errors import InputError
from wellscope.plates.wells import parse_well
from wellscope.readers.images.acquisition import AcquisitionIndex, ImageFileRecord
from wellscope.readers.images.listing import FileListing
from wellscope.readers.images.planes import wrap_read_errors
from wellscope.readers.locations import join_path


def read_index(listing: FileListing) -> AcquisitionIndex | None:
    """Index the OME-Zarr plates and images in `listing`, or return None if there are none.

    Raise `InputError` if `listing` has Zarr stores without OME metadata, and no other images.
    """
    if not listing.zarr_paths:
        return None
    records = []
    for store in listing.zarr_paths:
        with wrap_read_errors(join_path(listing.root, store)):
            records += _list_store_images(listing.root, store)
    if records:
        has_wells = any(record.plate for record in records)
        return AcquisitionIndex("OME-Zarr", records, has_wells=has_wells, codec_name="ngff")
    if not listing.image_paths:
        raise InputError(f"{listing.root} holds Zarr data, but no OME-Zarr plate or image. Give the directory of one.")
    return None


def _list_store_images(root: str, store: str) -> list[ImageFileRecord]:
    store_name = re.split(r"[/\\]", root)[-1] if store == "." else store
    name = re.sub(r"(\.ome)?\.zarr$", "", store_name)
    attributes = _read_attributes(root, store)
    if "plate" in attributes:
        return _list_plate_images(root, store, name, attributes["plate"])
    if "bioformats2raw.layout" in attributes:
        return [ImageFileRecord(f"{store}/0", well=name)]
    if "multiscales" in attributes:
        return [ImageFileRecord(store, well=name)]
    return []


def _list_plate_images(root: str, store: str, plate: str, metadata: dict[str, Any]) -> list[ImageFileRecord]:
    # Each acquisition images the same wells again, so acquisitions are time points.
    is_time_series = len(metadata.get("acquisitions", ())) > 1
    records = []
    for well_metadata in metadata["wells"]:
        well_path = well_metadata["path"]
        well = parse_well(well_path) or parse_well("r{}c{}".format(*well_path.split("/"))) or well_path
        directory = f"{store}/{well_path}".removeprefix("./")
        site_counts: Counter[object] = Counter()
        for image in _read_attributes(root, directory)["well"]["images"]:
            acquisition_id = image.get("acquisition")
            site_counts[acquisition_id] += 1
            site = str(site_counts[acquisition_id])
            time = str(acquisition_id) if is_time_series else ""
            records.append(ImageFileRecord(f"{directory}/{image['path']}", plate, well, site, time))
    return records


def _read_attributes(root: str, group: str) -> dict[str, Any]:
    # Importing zarr is slow, and this module is consulted for every directory.
    from wellscope.readers.images.codecs.ngff import read_attributes

    return read_attributes(join_path(root, group))
