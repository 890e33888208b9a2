"""Results for other programs."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from zipfile import ZipFile

import polars as pl

from wellscope.errors import ResultsError, SettingsError, suggest_name
from wellscope.results.files import escape_csv_formulas, write_atomically, write_bytes, write_csv
from wellscope.results.reader import Results, open_results
from wellscope.results.store import iter_plate_stores
from wellscope.results.workbook import write_workbook

_MARKER_FILE = ".wellscope-export"
_CSV_CHUNK_ROW_COUNT = 20_000


def _list_added_tables(results: Results) -> list[str]:
    return results.manifest.workflow.table_names if results.manifest.workflow else []


def _export_csv(results: Results, directory: Path) -> Iterator[Path]:
    for name in results.table_names:
        if results.has(name) and not any(dtype.is_nested() for dtype in results.table(name).dtypes):
            write_csv(directory / f"{name}.csv", results.table(name).fill_nan(None))
            yield directory / f"{name}.csv"
    if results.manifest.workflow:
        yield _stream_csv(results.scan_objects(), directory / "objects.csv")
    for name in _list_added_tables(results):
        yield _stream_csv(results.scan_objects(name), directory / f"objects_{name}.csv")


def _stream_csv(table: pl.LazyFrame, path: Path) -> Path:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        escape_csv_formulas(table.head(0).collect()).write_csv(file)
        for chunk in table.collect_batches(chunk_size=_CSV_CHUNK_ROW_COUNT):
            escape_csv_formulas(chunk.fill_nan(None)).write_csv(file, include_header=False)
    return path


def _export_xlsx(results: Results, directory: Path) -> Iterator[Path]:
    with write_atomically(directory / "findings.xlsx") as temporary_path:
        write_workbook(results, temporary_path)
    yield directory / "findings.xlsx"


def _export_anndata(results: Results, directory: Path) -> Iterator[Path]:
    for level in ("profiles", "wells"):
        with write_atomically(directory / f"{level}.h5ad") as temporary_path:
            results.to_anndata(level).write_h5ad(temporary_path)
        yield directory / f"{level}.h5ad"


def _export_ome_zarr(results: Results, directory: Path) -> Iterator[Path]:
    from wellscope.results.ngff import write_plates

    return write_plates(results, directory)


def _export_tiff(results: Results, directory: Path) -> Iterator[Path]:
    """The label images of every object set, and any organoids' crops."""
    stores = list(iter_plate_stores(results.path))
    if not stores:
        raise ResultsError(f"{results.path} was made from a table, so it has no masks.")
    for store in stores:
        for path in store.archives.values():
            with ZipFile(path) as archive:
                for name in archive.namelist():
                    if name.endswith(".tif"):
                        write_bytes(directory / path.stem / Path(name.replace("/", "_")).name, archive.read(name))
        yield directory / store.archives["masks"].stem


EXPORTERS: dict[str, Callable[[Results, Path], Iterator[Path]]] = {
    "csv": _export_csv,
    "xlsx": _export_xlsx,
    "anndata": _export_anndata,
    "ome-zarr": _export_ome_zarr,
    "tiff": _export_tiff,
}


def export(results: Results | str | PathLike[str], to: str, out: str | PathLike[str] | None = None) -> list[Path]:
    """Write `results`, or those in that directory, for other programs, and return the paths written.

    `to` is `csv`, `xlsx`, `anndata`, `ome-zarr` or `tiff`. `out` is a new or empty directory, or an earlier export;
    by default it is `export/` in the results directory.

    >>> paths = export(getfixture("example_results"), "csv", getfixture("tmp_path"))
    >>> paths[-1].name
    'objects.csv'
    """
    if to.lower() not in EXPORTERS:
        raise SettingsError(f"There is no format '{to}'. {suggest_name(to, EXPORTERS)}")
    if not isinstance(results, Results):
        results = open_results(results)
    directory = Path(out).expanduser().resolve() if out else results.path / "export"
    is_occupied = directory.exists() and (not directory.is_dir() or any(directory.iterdir()))
    if is_occupied and not (directory / _MARKER_FILE).exists():
        raise ResultsError(f"{directory} holds other files, so it is left alone. Give a new or empty directory.")
    write_bytes(directory / _MARKER_FILE, "")
    try:
        return list(EXPORTERS[to.lower()](results, directory))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ResultsError(f"The export cannot be written to {directory} ({error}). Free some space.") from error
