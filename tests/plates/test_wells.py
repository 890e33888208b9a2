from itertools import product

import pytest

from wellscope.plates.wells import (
    format_well_name,
    get_well_sort_key,
    infer_plate_format,
    parse_well,
    parse_well_position,
)


@pytest.mark.parametrize("text", ["B2", "B02", " B02", "b-02", "r02c02"])
def test_parse_well_normalizes_spelling(text):
    assert parse_well(text) == "B02"


@pytest.mark.parametrize(("text", "expected"), [("AF48", "AF48"), ("A01.a1", "A01"), ("H12.d4", "AF48")])
def test_parse_well_supports_1536_wells(text, expected):
    assert parse_well(text) == expected


@pytest.mark.parametrize("text", ["", "DMSO", "A0", "A49", "AG01", "r33c01"])
def test_parse_well_rejects_other_text(text):
    assert parse_well(text) is None


def test_well_names_round_trip():
    positions = list(product(range(32), range(48)))
    assert [parse_well_position(format_well_name(*position)) for position in positions] == positions


def test_wells_sort_by_row_then_column():
    assert sorted(["AA01", "Z01", "B10", "B02"], key=get_well_sort_key) == ["B02", "B10", "Z01", "AA01"]


def test_infer_plate_format_from_inner_wells():
    assert infer_plate_format(f"{row}{column:02d}" for row in "BCDEFG" for column in range(2, 12)) == (8, 12)


@pytest.mark.parametrize("wells", [[], ["B02", "image1"]])
def test_infer_plate_format_requires_wells(wells):
    assert infer_plate_format(wells) is None
