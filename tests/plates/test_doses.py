"""Parsing of numbers, doses and units."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellscope.plates.doses import detect_decimal_marks, parse_dose, parse_number, parse_unit


@given(
    hundredths=st.integers(0, 10**10), separators=st.sampled_from([",.", ".,", " ,", "'."]), is_grouped=st.booleans()
)
def test_parse_number_inverts_formatting(hundredths, separators, is_grouped):
    value = hundredths / 100
    text = f"{value:,.2f}" if is_grouped else f"{value:.2f}"
    text = text.translate(str.maketrans(",.", separators))
    assert detect_decimal_marks([text]) == separators[1]
    assert parse_number(text, "") == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10 µM", (10, "µM")),
        ("1:40", (40, None)),
        ("1e-3M", (0.001, "M")),
        (",5", (0.5, None)),
        ("1\xa0000 ng/ml", (1000, "ng/ml")),
        ("1.000.000", (10**6, None)),
    ],
)
def test_parse_dose_reads_common_notations(text, expected):
    assert parse_dose(text) == expected


@pytest.mark.parametrize("text", ["", "high", "-1", "1e999", "1,2,3", "1-2"])
def test_parse_dose_rejects_invalid_text(text):
    with pytest.raises(ValueError, match=r"not a number|negative or infinite"):
        parse_dose(text)


@pytest.mark.parametrize(
    ("text", "quantity", "scale"),
    [("µM", "molar", 1e-6), ("mmol/L", "molar", 1e-3), ("ng/mL", "mass", 1e-6), ("Gy", "gy", 1)],
)
def test_parse_unit_gives_quantity_and_scale(text, quantity, scale):
    assert parse_unit(text) == (quantity, pytest.approx(scale))
