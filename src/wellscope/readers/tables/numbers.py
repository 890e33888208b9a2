"""Detection and parsing of the numeric columns of a text table."""

import polars as pl

from wellscope.errors import InputError
from wellscope.plates.doses import detect_decimal_marks
from wellscope.readers.platemaps.doses import MISSING_VALUE_TEXTS

_MISSING_CELL_TEXTS = ["", *MISSING_VALUE_TEXTS, "#div/0!", "#num!", "#value!", "?"]
_SAMPLE_ROW_COUNT = 3000
_SAMPLE_COMMA_COUNT = 500
_THOUSANDS_SEPARATORS = {",": "[. \xa0\u202f']", ".": "[, \xa0\u202f']"}
"""For each decimal mark, a pattern of the characters that may separate thousands."""


def select_column(name: str) -> pl.Expr:
    """Return the column called exactly `name`. `pl.col` would interpret a name such as `^x$` or `*` as a pattern."""
    return pl.selectors.by_name(name).as_expr()


def parse_numeric_columns(table: pl.LazyFrame, column_names: list[str], source: str) -> pl.LazyFrame:
    """Return `table` with those of the text columns `column_names` that are numeric as floats, and without blank ones.

    Raises `InputError`, which names the file `source`, if a mostly numeric column also has text, or if the decimal
    mark is ambiguous.

    >>> table = pl.LazyFrame({"area": ["1,5", "n/a"], "drug": ["a", "b"], "blank": ["", "-"]})
    >>> parse_numeric_columns(table, ["area", "drug", "blank"], "wells.csv").collect().rows()
    [(1.5, 'a'), (None, 'b')]
    """
    if not column_names:
        return table
    decimal_marks = _detect_table_decimal_marks(table, column_names, source)
    numbers = {name: _parse_numbers(name, decimal_marks) for name in column_names}
    number_counts = table.select(number.count() for number in numbers.values()).collect().row(0, named=True)
    row_count = table.select(pl.len()).collect().item()
    text_masks = {
        name: ~_is_missing(name) & numbers[name].is_null() for name in column_names if number_counts[name] < row_count
    }
    text_counts = {}
    if text_masks:
        text_counts = table.select(is_text.sum() for is_text in text_masks.values()).collect().row(0, named=True)

    blank_columns = []
    for name, text_count in text_counts.items():
        if 0 < text_count < number_counts[name]:
            text = table.filter(text_masks[name]).select(select_column(name)).head(1).collect().item()
            raise InputError(f"{source}: column '{name}' holds numbers, but also '{text}'. Correct or clear that cell.")
        if not text_count and not number_counts[name]:
            blank_columns.append(name)
    table = table.with_columns(number for name, number in numbers.items() if not text_counts.get(name))
    return table.drop(pl.selectors.by_name(blank_columns))


def _detect_table_decimal_marks(table: pl.LazyFrame, column_names: list[str], source: str) -> str:
    """Return the decimal marks in the first rows of `column_names`, or the empty string if no number has a comma."""
    sample = table.select(pl.selectors.by_name(column_names)).head(_SAMPLE_ROW_COUNT).collect()
    cells = sample.unpivot()["value"].drop_nulls()
    comma_numbers = cells.filter(cells.str.contains(r"^\s*[+-]?[\d.,]*\d,\d[\d.,eE+-]*\s*$"))
    if comma_numbers.is_empty():
        return ""
    point_numbers = cells.filter(cells.str.contains(r"^\d+\.\d+$"))
    unambiguous_point_numbers = point_numbers.filter(~point_numbers.str.contains(r"^[1-9]\d{0,2}\.\d{3}$"))
    decimal_marks = detect_decimal_marks(
        [*comma_numbers.head(_SAMPLE_COMMA_COUNT), *point_numbers.head(1), *unambiguous_point_numbers.head(1)]
    )
    if not decimal_marks:
        raise InputError(
            f"{source}: the comma in '{comma_numbers[0]}' could be a decimal mark or a thousands separator. "
            "Save numbers with a decimal point and no thousands separators."
        )
    return decimal_marks


def _parse_numbers(column_name: str, decimal_marks: str) -> pl.Expr:
    """Return the column as floats, with null for text. A trailing `%` is dropped without scaling."""
    text = select_column(column_name).str.strip_chars()
    if separator := _THOUSANDS_SEPARATORS.get(decimal_marks):
        is_grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal_marks}]\d*)?$")
        text = pl.when(is_grouped).then(text.str.replace_all(separator, "")).otherwise(text)
    if "," in decimal_marks:
        text = text.str.replace(",", ".", literal=True)
    return text.str.strip_suffix("%").cast(pl.Float64, strict=False)


def _is_missing(column_name: str) -> pl.Expr:
    return select_column(column_name).str.strip_chars().str.to_lowercase().is_in(_MISSING_CELL_TEXTS)
