"""The conversion of a plate map's `dose` column to numbers, in one unit for each treatment."""

import polars as pl

from wellscope.errors import InputError
from wellscope.plates.doses import Dose, detect_decimal_marks, parse_dose, parse_unit

MISSING_VALUE_TEXTS = ("na", "n/a", "#n/a", "nan", "none", "null", "-", "–")
"""Lowercase cell values that stand for a missing number."""
_SIGNIFICANT_DIGITS = 12
"""Converted amounts are rounded, so that 0.1 µM and 100 nM are equal."""


def standardize_doses(table: pl.DataFrame, default_unit: str | None, source: str) -> pl.DataFrame:
    """Return `table` with a numeric `dose` and a `unit`. Each treatment is converted to its most frequent unit.

    A row's unit comes from its dose, else from the column `unit`, else from `default_unit`. Raises `InputError`, which
    names the file `source`, for an invalid dose or for units that cannot be converted.

    >>> standardize_doses(pl.DataFrame({"dose": ["1", "5", "2 µM"]}), "nM", "map.csv").rows()
    [(1.0, 'nM'), (5.0, 'nM'), (2000.0, 'nM')]
    """
    doses_by_text = _parse_doses(table, source)
    column_units = table["unit"].to_list() if "unit" in table else [None] * len(table)
    treatments = table["treatment"].to_list() if "treatment" in table else [None] * len(table)
    amounts: list[float | None] = []
    units: list[str | None] = []
    for text, column_unit in zip(table["dose"], column_units, strict=True):
        amount, unit = doses_by_text.get(text, (None, None))
        amounts.append(amount)
        units.append(unit or column_unit or default_unit)

    target_units = _find_most_frequent_units(treatments, amounts, units)
    for index, (treatment, amount, unit) in enumerate(zip(treatments, amounts, units, strict=True)):
        target_unit = target_units.get(treatment)
        if not amount or not target_unit or unit == target_unit:
            continue
        actual = parse_unit(unit or target_unit)
        target = parse_unit(target_unit)
        if actual.quantity != target.quantity:
            raise InputError(
                f"{source}: '{treatment}' has doses in {unit} and in {target_unit}. Convert them to one unit."
            )
        amounts[index] = float(f"{amount * actual.scale / target.scale:.{_SIGNIFICANT_DIGITS}g}")
        units[index] = target_unit
    return table.with_columns(dose=pl.Series(amounts, dtype=pl.Float64), unit=pl.Series(units, dtype=pl.String))


def _parse_doses(table: pl.DataFrame, source: str) -> dict[str, Dose]:
    """Return the dose of each distinct text in the column `dose`. Missing values have no entry."""
    texts = table["dose"].drop_nulls().unique(maintain_order=True).to_list()
    decimal_marks = detect_decimal_marks(texts)
    doses_by_text = {}
    for text in texts:
        if text.casefold() in MISSING_VALUE_TEXTS:
            continue
        try:
            doses_by_text[text] = parse_dose(text, decimal_marks)
        except ValueError as error:
            key_column = next(name for name in ("well", "file", "folder") if name in table)
            key = table.filter(pl.col("dose") == text)[key_column][0]
            raise InputError(f"{source}: the dose of {key}, {error}. Write it as in 0.5 or 1250 nM.") from None
    return doses_by_text


def _find_most_frequent_units(
    treatments: list[str | None], amounts: list[float | None], units: list[str | None]
) -> dict[str | None, str]:
    """Return the most frequent unit among the positive doses of each treatment. Ties go to the first in sort order."""
    schema = {"treatment": pl.String, "amount": pl.Float64, "unit": pl.String}
    doses = pl.DataFrame({"treatment": treatments, "amount": amounts, "unit": units}, schema=schema)
    doses = doses.filter(pl.col("amount") > 0).drop_nulls("unit")
    return dict(doses.group_by("treatment").agg(pl.col("unit").mode().sort().first()).rows())
