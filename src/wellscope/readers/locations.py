"""File access for local paths and for URLs such as `s3://bucket/plate`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

from wellscope.errors import InputError, require_extra

_REMOTE_BLOCK_BYTES = 16 * 2**20
"""The size of one request. A typical single-plane file takes one."""
_MAX_SCHEME_LENGTH = 5
"""The longest URL scheme or drive letter that marks a path as absolute (`https`)."""


class DirectoryContents(NamedTuple):
    """The names in one directory."""

    prefix: str
    """The directory's path relative to the root, with a trailing slash. It is empty for the root."""
    subdirectories: list[str]
    file_names: list[str]


def is_remote(path: str) -> bool:
    """Return whether `path` is a URL.

    >>> is_remote("s3://bucket/plate"), is_remote("C:/plate")
    (True, False)
    """
    return "://" in path


def join_path(root: str, path: str) -> str:
    """Return `path` under `root`, or unchanged if it is absolute or a URL.

    >>> join_path("s3://bucket", "a.tif"), join_path("plate", "C:/a.tif")
    ('s3://bucket/a.tif', 'C:/a.tif')
    """
    is_absolute = path.startswith("/") or ":" in path[: _MAX_SCHEME_LENGTH + 1]
    return path if is_absolute else f"{root}/{path}"


def resolve_location(path: str | PathLike[str]) -> tuple[str, str | None]:
    """Return the absolute directory and the file name of `path`. The name is None if `path` is a directory.

    Raise `InputError` if `path` does not exist or cannot be reached.
    """
    if is_remote(url := os.fspath(path)):
        return _resolve_url(url)
    local_path = Path(path).expanduser().resolve()
    if not local_path.exists():
        raise InputError(f"{path} does not exist. Check the path, and that its drive is connected.")
    if local_path.is_dir():
        return str(local_path), None
    return str(local_path.parent), local_path.name


def walk_directory(root: str) -> Iterator[DirectoryContents]:
    """Yield the contents of `root` and of each directory under it, top down.

    Names that the caller removes from `subdirectories` are not entered. Symbolic links are followed, but no
    directory is entered twice. A local directory that cannot be listed raises `InputError`.
    """
    return _walk_remote_directory(root) if is_remote(root) else _walk_local_directory(root)


def open_binary(path: str) -> AbstractContextManager[IO[bytes]]:
    """Open the local or remote file at `path` for reading bytes."""
    if not is_remote(path):
        return Path(path).open("rb")
    filesystem, remote_path = _get_filesystem(path)
    file: IO[bytes] = filesystem.open(remote_path, "rb", block_size=_REMOTE_BLOCK_BYTES)
    return file


def read_bytes(path: str) -> bytes:
    """Return the contents of the local or remote file at `path`."""
    with open_binary(path) as file:
        return file.read()


def fingerprint_file(path: str) -> str:
    """Return text that changes with the size or modification time of `path`, or of any file in a local directory."""
    if is_remote(path):
        filesystem, remote_path = _get_filesystem(path)
        info = filesystem.info(remote_path)
        return f"{info['size']}|{info.get('ETag') or info.get('mtime')}"
    local_path = Path(path)
    files = filter(Path.is_file, local_path.rglob("*")) if local_path.is_dir() else [local_path]
    stats = [file.stat() for file in files]
    return f"{sum(stat.st_size for stat in stats)}|{max(stat.st_mtime_ns for stat in stats)}"


def is_reachable(root: str) -> bool:
    """Return whether `root` can be listed and is not empty, as the mount point of an unmounted drive is."""
    try:
        directory, _ = resolve_location(root)
        contents = next(walk_directory(directory))
    except InputError, OSError:
        return False
    return bool(contents.subdirectories or contents.file_names)


def _get_filesystem(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of `url`, and the path within it."""
    with require_extra("s3"):
        from fsspec.core import url_to_fs

        try:
            filesystem, remote_path = url_to_fs(url)
        except ValueError as error:
            raise InputError(f"{url} is not a supported URL ({error}). Use s3://bucket/directory.") from error
    return filesystem, remote_path


def _resolve_url(url: str) -> tuple[str, str | None]:
    filesystem, remote_path = _get_filesystem(url)
    try:
        filesystem.invalidate_cache()
        is_file = filesystem.info(remote_path)["type"] == "file"
    except Exception as error:  # Each storage library has its own exception types.
        raise InputError(f"{url} cannot be reached ({error!r}). Check the URL and the credentials.") from error
    url = url.rstrip("/")
    if not is_file:
        return url, None
    directory, _, file_name = url.rpartition("/")
    return directory, file_name


def _walk_remote_directory(root: str) -> Iterator[DirectoryContents]:
    filesystem, remote_root = _get_filesystem(root)
    pending_prefixes = [""]
    while pending_prefixes:
        contents = DirectoryContents(pending_prefixes.pop(), [], [])
        for entry in filesystem.ls(f"{remote_root}/{contents.prefix}", detail=True):
            names = contents.file_names if entry["type"] == "file" else contents.subdirectories
            names.append(entry["name"].rstrip("/").rpartition("/")[2])
        yield contents
        pending_prefixes += [f"{contents.prefix}{name}/" for name in contents.subdirectories]


def _walk_local_directory(root: str) -> Iterator[DirectoryContents]:
    visited_paths = set()
    for directory, subdirectories, file_names in os.walk(root, onerror=_raise_listing_error, followlinks=True):
        real_path = os.path.realpath(directory)
        if real_path in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        prefix = "" if directory == root else Path(directory).relative_to(root).as_posix() + "/"
        yield DirectoryContents(prefix, subdirectories, file_names)


def _raise_listing_error(error: OSError) -> None:
    raise InputError(
        f"The directory {error.filename} cannot be listed ({error.strerror}). Check the drive and the permissions."
    )
