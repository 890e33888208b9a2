"""Listing the files under a directory, by type."""

import posixpath
import re
from dataclasses import dataclass, field

from wellscope.core.diagnostics import Exclusion
from wellscope.readers.images.formats import IMAGE_EXTENSIONS, get_extension
from wellscope.readers.locations import join_path, walk_directory

_RESULTS_MARKER = "run.json"
_ZARR_MARKERS = frozenset({".zattrs", "zarr.json"})
_THUMBNAIL = re.compile(r"_thumb|thumbnail", re.IGNORECASE)


@dataclass
class FileListing:
    """The contents of `root`, as sorted relative paths with forward slashes."""

    root: str
    image_paths: list[str] = field(default_factory=list)
    other_paths: list[str] = field(default_factory=list)
    zarr_paths: list[str] = field(default_factory=list)
    """Zarr stores; `.` if the root is one."""
    skipped: list[Exclusion] = field(default_factory=list)

    def find_files(self, pattern: str) -> list[str]:
        """Return the `other_paths` whose whole file name matches the regular expression `pattern`, ignoring case."""
        return [path for path in self.other_paths if re.fullmatch(pattern, path.rpartition("/")[2], re.IGNORECASE)]

    def find_sibling_files(self, full_path: str, pattern: str) -> list[str]:
        """Return the full paths of the results of `find_files(pattern)` that are in the directory of `full_path`."""
        directory = posixpath.dirname(full_path)
        candidates = (join_path(self.root, path) for path in self.find_files(pattern))
        return [path for path in candidates if posixpath.dirname(path) == directory]


def list_files(root: str) -> FileListing:
    """List `root` recursively, without entering Zarr stores, results directories or hidden directories.

    Results directories, hidden files and thumbnails are recorded in `skipped`.
    """
    listing = FileListing(root)
    for prefix, subdirectories, file_names in walk_directory(root):
        is_results_directory = _RESULTS_MARKER in file_names
        if (prefix and is_results_directory) or not _ZARR_MARKERS.isdisjoint(file_names):
            subdirectories.clear()
            if is_results_directory:
                listing.skipped.append(Exclusion("file", prefix, "a results folder"))
            else:
                listing.zarr_paths.append(prefix.rstrip("/") or ".")
            continue
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith(".") and name != "__MACOSX")
        for name in file_names:
            if name.startswith("."):
                listing.skipped.append(Exclusion("file", prefix + name, "a hidden file"))
            elif get_extension(name) not in IMAGE_EXTENSIONS:
                listing.other_paths.append(prefix + name)
            elif _THUMBNAIL.search(name):
                listing.skipped.append(Exclusion("file", prefix + name, "a thumbnail"))
            else:
                listing.image_paths.append(prefix + name)
    for paths in (listing.image_paths, listing.other_paths, listing.zarr_paths):
        paths.sort()
    return listing
