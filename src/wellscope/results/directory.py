"""Reading and writing a results directory's manifest, and the lock on the directory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from wellscope.errors import ResultsError, format_list
from wellscope.results.files import TEMPORARY_FILE_PATTERN, write_bytes
from wellscope.results.manifest import FORMAT_VERSION, RunManifest

MANIFEST_FILE = "run.json"
_LOCK_FILE = ".wellscope.lock"
_LIBRARIES = (
    "wellscope",
    "numpy",
    "scipy",
    "numba",
    "opencv-python-headless",
    "onnxruntime",
    "polars",
    "scikit-learn",
    "tifffile",
)


def is_results_directory(directory: Path) -> bool:
    """Return whether `directory` has a manifest."""
    return (directory / MANIFEST_FILE).is_file()


def read_manifest(directory: Path) -> RunManifest:
    """Return the manifest of `directory`. An older format is converted in memory, and keeps its `format_version`.

    Raises `ResultsError` if there is no manifest, or if it has a newer format.
    """
    try:
        content = json.loads((directory / MANIFEST_FILE).read_bytes())
        format_version = int(content["format_version"])
        if content["program"] == "wellscope" and format_version > FORMAT_VERSION:
            raise ResultsError(
                f"{directory} has format version {format_version}, and this wellscope reads up to {FORMAT_VERSION}."
                " Upgrade wellscope."
            )
        if format_version == 1:
            from wellscope.results.migration import convert_manifest

            return convert_manifest(content, directory)
        return RunManifest.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ResultsError(
            f"{directory} is not a wellscope results directory: it has no readable {MANIFEST_FILE}. Check the path."
        ) from error


def write_manifest(directory: Path, manifest: RunManifest) -> RunManifest:
    """Write `manifest` into `directory` with the current format and library versions, and return it as written."""
    libraries = {name: version(name) for name in _LIBRARIES}
    manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION, "libraries": libraries})
    write_bytes(directory / MANIFEST_FILE, manifest.model_dump_json(indent=1))
    return manifest


def validate_output_directory(directory: Path) -> None:
    """Raise `ResultsError` unless `directory` is absent, empty or a results directory."""
    if directory.exists() and not directory.is_dir():
        raise ResultsError(f"{directory} is a file. Give a new or empty directory for the results.")
    if is_results_directory(directory):
        read_manifest(directory)
    elif names := sorted(path.name for path in directory.glob("[!.]*")):
        raise ResultsError(
            f"{directory} holds other files ({format_list(names, 3)}), so it is left alone. Give a new or empty"
            " directory."
        )


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[RunManifest]:
    """Hold the lock of `directory`, migrate it to the current format, and yield its manifest.

    The system releases the lock if this process dies.
    """
    validate_output_directory(directory)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / _LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise ResultsError(f"Another run is writing {directory}. Wait for it, or give another directory.") from None
    except OSError as error:
        raise ResultsError(f"{directory} cannot be written ({error.strerror}). Give another directory.") from error
    with lock:
        for temporary_path in directory.rglob(TEMPORARY_FILE_PATTERN):
            temporary_path.unlink()
        if not is_results_directory(directory):
            write_manifest(directory, RunManifest())
        manifest = read_manifest(directory)
        if manifest.format_version < FORMAT_VERSION:
            from wellscope.results.migration import migrate_directory

            manifest = migrate_directory(directory, manifest)
        yield manifest
