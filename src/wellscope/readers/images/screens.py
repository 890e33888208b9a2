"""Opening a directory of images as a screen."""

from collections.abc import Callable
from os import PathLike

from wellscope.core.diagnostics import Exclusion
from wellscope.core.registry import Registry
from wellscope.errors import InputError, format_list
from wellscope.plates.fields import Screen
from wellscope.readers.images.acquisition import AcquisitionIndex
from wellscope.readers.images.assembly import assemble_screen
from wellscope.readers.images.formats import IMAGE_EXTENSIONS, get_extension
from wellscope.readers.images.instruments.image_lists import IMAGE_LIST_EXTENSIONS, read_image_list
from wellscope.readers.images.listing import FileListing, list_files
from wellscope.readers.images.names import infer_index
from wellscope.readers.images.patterns import apply_user_pattern, match_instrument_patterns
from wellscope.readers.locations import resolve_location
from wellscope.readers.settings import InputSettings

INSTRUMENTS = Registry[Callable[[FileListing], AcquisitionIndex | None]](
    {
        "OME-Zarr": "wellscope.readers.images.instruments.zarr_plates:read_index",
        "Harmony": "wellscope.readers.images.instruments.harmony:read_index",
        "Yokogawa": "wellscope.readers.images.instruments.yokogawa:read_index",
        "IN Cell": "wellscope.readers.images.instruments.incell:read_index",
        "MetaXpress": "wellscope.readers.images.instruments.metaxpress:read_index",
        "ScanR": "wellscope.readers.images.instruments.scanr:read_index",
    }
)
"""Readers of instrument exports, tried in this order. Each returns None for a directory that is not of its type."""


def open_screen(path: str | PathLike[str], settings: InputSettings | None = None, **options: object) -> Screen:
    """Find the fields of a screen. No pixels are kept in memory.

    Parameters
    ----------
    path
        A directory, one image file, a table that lists images, or a URL such as `s3://bucket/plate`.
    settings
        The `input.*` settings. By default, everything is inferred from the files.
    **options
        Single `input.*` settings that override `settings`, such as `pattern="{well}_{channel}.tif"`.

    Returns
    -------
    Screen
        Lazy fields, sorted by plate, well, time point and site. A field with missing images is included, with the
        reason in its `problem`.

    Examples
    --------
    >>> import tempfile, numpy as np, tifffile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     for name in ("B02_DAPI", "B02_GFP", "B03_DAPI", "B03_GFP"):
    ...         tifffile.imwrite(f"{directory}/{name}.tif", np.zeros((8, 10), np.uint16))
    ...     screen = open_screen(directory)
    ...     screen.wells, screen.channels, screen.fields[0].read().shape
    (['B02', 'B03'], ('DAPI', 'GFP'), (2, 1, 8, 10))
    """
    settings = InputSettings.from_mapping(options, prefix="input", base=settings)
    root, file_name = resolve_location(path)
    if file_name and get_extension(file_name) in IMAGE_LIST_EXTENSIONS:
        return assemble_screen(root, read_image_list(root, file_name), settings)
    if file_name and get_extension(file_name) in IMAGE_EXTENSIONS:
        listing = FileListing(root, [file_name])
    else:
        listing = list_files(root)
    acquisition = _build_index(listing, settings.pattern)
    if acquisition is None:
        raise InputError(f"{path} holds no images. The supported extensions are {format_list(IMAGE_EXTENSIONS)}.")
    skipped = listing.skipped + [Exclusion("file", other_path, "not an image") for other_path in listing.other_paths]
    acquisition.skipped = sorted(skipped, key=lambda exclusion: exclusion.name) + acquisition.skipped
    return assemble_screen(root, acquisition, settings)


def _build_index(listing: FileListing, pattern: str | None) -> AcquisitionIndex | None:
    if pattern and listing.image_paths:
        return apply_user_pattern(pattern, listing.image_paths)
    for read_index in INSTRUMENTS.values():
        if acquisition := read_index(listing):
            return acquisition
    if not listing.image_paths:
        return None
    return match_instrument_patterns(listing.image_paths) or infer_index(listing.image_paths)
