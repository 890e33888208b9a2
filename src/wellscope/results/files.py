"""Writing files so that a crash leaves the old file or the new one, never part of either."""

import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from wellscope.errors import ResultsError

TEMPORARY_FILE_PATTERN = ".*.part"
_MAX_COMPRESSED_WIDTH = 200
"""In columns. Compressing each column of a wider table costs more time than it saves."""
_MAX_READABLE_NAME_LENGTH = 40


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f".{path.name}.{threading.get_ident()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        temporary_path.replace(path)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise ResultsError(
            f"{path} cannot be written ({error}). Free some space or check your permissions, then run the same command"
            " again: finished work is kept."
        ) from error
    finally:
        if temporary_path.parent.is_dir():
            temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content`. Text is encoded as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_parquet(path: Path, table: pl.DataFrame) -> None:
    """Replace `path` with `table` as Parquet."""
    with write_atomically(path) as temporary_path:
        is_wide = table.width >= _MAX_COMPRESSED_WIDTH
        table.write_parquet(temporary_path, compression="uncompressed" if is_wide else "zstd", statistics=False)


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """Replace `path` with `table` as CSV that a spreadsheet cannot run as formulas."""
    with write_atomically(path) as temporary_path:
        escape_csv_formulas(table).write_csv(temporary_path)


def escape_csv_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with an apostrophe before each text or column name that a spreadsheet would run as a formula.

    >>> escape_csv_formulas(pl.DataFrame({"name": ["=1+1", "-4"]}))["name"].to_list()
    ["'=1+1", '-4']
    """

    def escape_text(text: pl.Expr) -> pl.Expr:
        is_formula = text.str.contains(r"^[=+\-@\t\r]") & text.cast(pl.Float64, strict=False).is_null()
        return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()

    column_names = pl.DataFrame({"name": table.columns}).select(escape_text(pl.col("name")))["name"]
    text_indices = [index for index, dtype in enumerate(table.dtypes) if dtype == pl.String]
    escaped = table.with_columns(escape_text(pl.nth(index)) for index in text_indices)
    return escaped.rename(dict(zip(table.columns, column_names, strict=True)))


def hash_values(*values: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of the text of `values`.

    >>> hash_values("a", "b") == hash_values("ab")
    False
    """
    return hashlib.sha256("\0".join(map(str, values)).encode(errors="backslashreplace")).hexdigest()[:16]


def build_file_name(name: str) -> str:
    """Return a file name for `name` that is valid on every file system, and differs where the names differ.

    >>> build_file_name("plate 1/a").startswith("plate_1_a-")
    True
    """
    return f"{re.sub(r'[^0-9A-Za-z_-]+', '_', name)[:_MAX_READABLE_NAME_LENGTH]}-{hash_values(name)[:6]}"
