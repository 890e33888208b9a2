"""Label images from other programs, matched to fields by file name."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from wellscope.core.arrays import Array
from wellscope.errors import FieldError, InputError, format_list
from wellscope.imaging.labels import validate_label_image
from wellscope.plates.fields import Field
from wellscope.readers.images.formats import IMAGE_EXTENSIONS, get_codec, get_extension
from wellscope.readers.images.planes import FilePlane, wrap_read_errors

_SUFFIX = re.compile(r"(?i)([-_.](cp_masks|masks?|labels?|seg|nuclei|cells))?(\.ome)?\.\w+$")


def index_images_by_name(directory: Path) -> dict[str, list[Path]]:
    """Group the image files under `directory` by name, without the extension and any suffix such as `_masks`."""
    paths_by_name: dict[str, list[Path]] = {}
    for path in sorted(directory.rglob("*")):
        if path.suffix[1:].lower() in IMAGE_EXTENSIONS and not path.name.startswith("."):
            paths_by_name.setdefault(_SUFFIX.sub("", path.name), []).append(path)
    return paths_by_name


def find_label_planes(directory: str, field: Field, *, setting: str = "segmentation.masks") -> list[FilePlane]:
    """Return the lazy planes of the label image under `directory` that is named like one of the files of `field`.

    Of several candidates, the one that has the most directory names in common with its image is selected. No
    candidate, or a tie, raises `FieldError`. A missing `directory` raises `InputError`, which names `setting`.
    """
    root = Path(directory)
    if not root.is_dir():
        raise InputError(f"The directory of label images, {directory}, does not exist. Check {setting}.")
    paths_by_name = _get_cached_index(root, root.stat().st_mtime_ns)
    image_paths = list(dict.fromkeys(Path(channel.planes[0].path) for channel in field.channels))
    scores: dict[tuple[Path, Path], int] = {}
    for image_path in image_paths:
        for label_path in paths_by_name.get(_SUFFIX.sub("", image_path.name), []):
            if label_path != image_path:
                scores[label_path, image_path] = len(set(label_path.parent.parts) & set(image_path.parent.parts))
    if not scores:
        image_names = format_list(path.name for path in image_paths)
        raise FieldError(f"{directory} has no mask named like {image_names}. Add one.")
    max_score = max(scores.values())
    best_paths = list(dict.fromkeys(str(path) for (path, _), score in scores.items() if score == max_score))
    if len(best_paths) > 1:
        raise FieldError(f"{format_list(best_paths)} could each be the mask of {field.key}. Keep one.")
    return _list_planes(best_paths[0])


def read_label_image(directory: str, field: Field, *, setting: str = "segmentation.masks") -> Array:
    """Return the validated (Z, Y, X) label image that `find_label_planes` selects with the same arguments."""
    planes = find_label_planes(directory, field, setting=setting)
    return validate_label_image(np.stack([plane.read() for plane in planes]), planes[0].path)


def read_image(path: Path) -> Array:
    """Return all the planes of the first image in the file at `path`, as (Z, Y, X)."""
    return np.stack([plane.read() for plane in _list_planes(str(path))])


@lru_cache(maxsize=4)
def _get_cached_index(directory: Path, modification_time: int) -> dict[str, list[Path]]:
    """`modification_time` is only part of the cache key."""
    return index_images_by_name(directory)


def _list_planes(path: str) -> list[FilePlane]:
    with wrap_read_errors(path):
        codec = get_codec(get_extension(path))
        header = codec.read_headers(path, "planes")[0]
    return [FilePlane(path, codec.read_plane, address) for address in header.addresses.values()]
