"""Builders of the blocks of a page. A block is JSON data for `assets/blocks.js`; its text is never parsed as markup."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

type Block = dict[str, Any]

_MAX_ROW_COUNT = 30_000
_SIGNIFICANT_DIGITS = 6


def build_text(text: str) -> Block:
    """Return a paragraph that displays `text` literally."""
    return {"type": "text", "text": text}


def build_table(title: str, table: pl.DataFrame, help_text: str = "", *, link_columns: Sequence[str] = ()) -> Block:
    """Return a block with the first 30,000 rows of `table`, without its all-null columns.

    Selecting a row opens the wells that have its values in `link_columns`; absent columns are ignored.

    >>> block = build_table("Wells", pl.DataFrame({"well": ["A01"], "dose": [None]}), link_columns=["well", "dose"])
    >>> block["columns"], block["opens"]
    ({'well': ['A01']}, ['well'])
    """
    if len(table) > _MAX_ROW_COUNT:
        help_text += f" These are the first {_MAX_ROW_COUNT:,} of {len(table):,} rows; the results directory has all."
    columns = {column.name: _round_column(column).to_list() for column in table.head(_MAX_ROW_COUNT) if column.count()}
    return {
        "type": "table",
        "title": title,
        "help": help_text,
        "columns": columns,
        "opens": [name for name in link_columns if name in columns],
    }


def _round_column(column: pl.Series) -> pl.Series:
    # Doses stay exact, because links match wells by equality.
    if column.dtype.is_float() and column.name != "dose":
        return column.round_sig_figs(_SIGNIFICANT_DIGITS)
    return column


def build_gallery(title: str, items: list[dict[str, Any]], help_text: str = "") -> Block:
    """Return a grid of images.

    Each of `items` has a `caption`, and either a `src` or a `well` index with an optional `site`, `time` and `crop`.
    """
    return {"type": "gallery", "title": title, "help": help_text, "items": items}


def build_selector(label: str, options: Mapping[str, list[Block]]) -> list[Block]:
    """Return a drop-down list, named `label`, that displays the blocks of one of `options` at a time.

    A single option gives its blocks directly, and no options give no blocks.

    >>> build_selector("Map", {"PCA": [build_text("Only one.")]})
    [{'type': 'text', 'text': 'Only one.'}]
    """
    if len(options) < 2:
        return next(iter(options.values()), [])
    return [{"type": "choice", "label": label, "options": list(options.items())}]


def build_group_selector(
    table: pl.DataFrame, column_name: str, build_blocks: Callable[[pl.DataFrame], list[Block]]
) -> list[Block]:
    """Return a selector with the option `build_blocks(rows)` for the rows of each value of `table[column_name]`."""
    groups = table.partition_by(column_name, maintain_order=True)
    options = {str(group[column_name][0]): build_blocks(group) for group in groups}
    return build_selector(column_name.capitalize(), options)
