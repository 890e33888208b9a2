"""Parsing of doses and units in any common notation: `10 µM`, `0,5`, `1:40`."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

DILUTION = "fold dilution"
"""The unit of a dose that is a dilution factor."""
_PREFIX_SCALES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_DOSE_PATTERN = re.compile(
    r"(?:1\s*[:/]\s*)?"  # The numerator of a dilution.
    r"(?P<amount>[+-]?(?:\d[\d.,' ]*|[.,]\d+)(?:e[+-]?\d+)?)"
    r"\s*(?P<unit>[^\d\s.,:/+-][^,;]{0,15})?",
    re.IGNORECASE,
)
_GROUPED_INTEGER_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
"""Matches `1,250` and `1.250`, which may also be decimal fractions."""
_OTHER_MARK = {".": ",", ",": "."}


class Dose(NamedTuple):
    """An amount and its unit, which is None if the text has none."""

    amount: float
    unit: str | None


class Unit(NamedTuple):
    """A unit of concentration. Units of one `quantity` convert by the ratio of their scales."""

    quantity: str
    """`molar`, `mass`, or else the normalized text of the unit."""
    scale: float
    """In mol/L for `molar` and g/L for `mass`; otherwise 1."""


def parse_number(text: str, decimal_marks: str = ".") -> float:
    """Return the value of `text`, which may have a decimal point or comma and thousands separators.

    `decimal_marks`, from `detect_decimal_marks`, resolves the ambiguous forms `1,250` and `1.250`. Raises `ValueError`
    if `text` is not a number, or if it is ambiguous and `decimal_marks` is not exactly one mark.

    >>> parse_number("1.200,25"), parse_number("1,250", "."), parse_number("1,250", ",")
    (1200.25, 1250.0, 1.25)
    """
    text = re.sub(r"[\s']", "", text).replace("−", "-")
    marks = re.findall("[.,]", text)
    if len(marks) > 1 and len(set(marks)) == 1:
        decimal_mark = _OTHER_MARK[marks[0]]  # A repeated mark can only separate thousands.
    elif not _GROUPED_INTEGER_PATTERN.fullmatch(text):
        decimal_mark = marks[-1] if marks else "."
    elif len(decimal_marks) == 1:
        decimal_mark = decimal_marks
    else:
        raise ValueError(f"'{text}' could be {text.replace(',', '.')} or {text.replace(marks[0], '')}")
    separator = _OTHER_MARK[decimal_mark]
    if separator in text and not re.fullmatch(rf"[+-]?\d{{1,3}}(\{separator}\d{{3}})+(\{decimal_mark}\d*)?", text):
        raise ValueError(f"'{text}' is not a number")
    return float(text.replace(separator, "").replace(decimal_mark, "."))


def detect_decimal_marks(texts: Iterable[str]) -> str:
    """Return the decimal marks of the unambiguous numbers in `texts`: `.`, `,`, `,.` or the empty string.

    If no number is decisive, a point anywhere is assumed to be a decimal mark; a comma is not.

    >>> detect_decimal_marks(["0,5 nM", "1.000"]), detect_decimal_marks(["1.250"]), detect_decimal_marks(["1,250"])
    (',', '.', '')
    """
    numbers = [match["amount"].strip() for text in texts if (match := _DOSE_PATTERN.fullmatch(text.strip()))]
    decimal_marks = set()
    for number in numbers:
        marks = re.findall("[.,]", number)
        if marks and not _GROUPED_INTEGER_PATTERN.fullmatch(number):
            decimal_marks.add(marks[-1])
    if decimal_marks:
        return "".join(sorted(decimal_marks))
    return "." if any("." in number for number in numbers) else ""


def parse_dose(text: str, decimal_marks: str = ".") -> Dose:
    """Return the dose in `text`. A dilution such as `1:40` has the amount 40. See `parse_number` for `decimal_marks`.

    Raises `ValueError` unless the amount is a finite, non-negative number.

    >>> parse_dose("0,5 nM")
    Dose(amount=0.5, unit='nM')
    """
    normalized_text = text.replace("\xa0", " ").replace("\u202f", " ").replace("−", "-").strip()
    match = _DOSE_PATTERN.fullmatch(normalized_text)
    if not match:
        raise ValueError(f"'{text}' is not a number")
    amount = parse_number(match["amount"], decimal_marks)
    if amount < 0 or not math.isfinite(amount):
        raise ValueError(f"'{text}' is negative or infinite")
    return Dose(amount, match["unit"].strip() if match["unit"] else None)


def parse_unit(text: str) -> Unit:
    """Return the quantity and the scale of the unit `text`. An unrecognized unit is a quantity of its own.

    >>> parse_unit("nM")
    Unit(quantity='molar', scale=1e-09)
    """
    normalized_text = re.sub("[µμ]", "u", text.strip().lower().replace(" ", ""))
    if match := re.fullmatch(r"([munpf]?)(?:m|mol/l)", normalized_text):
        return Unit("molar", _PREFIX_SCALES[match[1]])
    if match := re.fullmatch(r"([munpf]?)g/([mu]?)l", normalized_text):
        return Unit("mass", _PREFIX_SCALES[match[1]] / _PREFIX_SCALES[match[2]])
    return Unit(normalized_text, 1.0)
