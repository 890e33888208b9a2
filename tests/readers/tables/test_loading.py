"""Reading of other programs' tables."""

import gzip

import polars as pl
import pytest
from helpers import build_well_table, write_file
from hypothesis import given
from hypothesis import strategies as st

import wellscope as ws
from wellscope.errors import InputError
from wellscope.readers.settings import PlatemapSettings
from wellscope.readers.tables.loading import open_tables


def read_text(directory, text):
    return ws.read_table(write_file(directory / "wells.csv", text))


def test_instrument_readings_are_not_features(tmp_path):
    text = (
        "Plate Name\tP1\n[Data]\nRow\tColumn\tTemperature\tCO2\tTime [s]\tBlank\tArea\t\n"
        "2\t3\t37\t5\t0\t\t1.5\t\n2\t4\t36\t5\t9\t\t2.5\t\n"
    )
    table = ws.read_table(write_file(tmp_path / "PlateResults.txt", text))
    assert table.select(pl.exclude("^Metadata_.*$")).to_dict(as_series=False) == {"Area": [1.5, 2.5]}
    assert table.select("Metadata_Plate", "Metadata_Well").row(0) == ("P1", "B03")


def test_positions_and_parents_are_metadata(tmp_path):
    table = read_text(tmp_path, "well,Nuclei_Location_Center_X,Cells_Parent_Nuclei,Area\nA1,1,2,3")
    assert table.columns[3:] == ["Metadata_Nuclei_Location_Center_X", "Metadata_Cells_Parent_Nuclei", "Area"]


def test_point_separates_thousands_beside_decimal_commas(tmp_path):
    table = read_text(tmp_path, "Well;Area;Cell count\nA1;1.200,25;1.300\nA2;0,5;98")
    assert table.select("Area", "Cell count").rows() == [(1200.25, 1300), (0.5, 98)]


@given(
    hundredths=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=12),
    separators=st.sampled_from([",.", ".,", " ,"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_valid_numbers_are_read_exactly(tmp_path, hundredths, separators, line_ending):
    values = [value / 100 for value in hundredths]
    lines = [f"B{index + 1};{value:,.2f}" for index, value in enumerate(values)]
    text = line_ending.join(["Well;Area", *lines]).translate(str.maketrans(",.", separators))
    (tmp_path / "wells.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert ws.read_table(tmp_path / "wells.csv.gz")["Area"].to_list() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("well,Area\n", "no rows"),
        ("well,Area,Area\nA1,1,2", "several columns named 'Area'"),
        ("well,Area\nA1,1\nA2,1,5", "more cells than its header"),
        ("well,Area\nA1,1\nA2,2\nA3,large", "but also 'large'"),
        ("well;Area\nA1;1,250", "decimal mark or a thousands separator"),
        ("well,Area\nA1,1\ntotal,2", "'total' in the well column"),
        ("name,Area\na,1", r"platemap\.well"),
        ("well,drug\nA1,a", "--platemap"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


def test_column_limit_is_enforced(tmp_path):
    with pytest.raises(InputError, match="limit"):
        read_text(tmp_path, "well," + ",".join(f"f{index}" for index in range(30_001)) + "\nA1,1")


def test_directory_prefers_well_tables_and_reports_skipped_files(tmp_path):
    write_file(tmp_path / "wells.csv", "Well,Area\nA1,1")
    write_file(tmp_path / "objects.csv", "Well,Object No,Area\nA1,1,1")
    write_file(tmp_path / "map.csv", "Well,Drug\nA1,a")
    tables, skip_reasons = open_tables(tmp_path, PlatemapSettings())
    assert [table.path.name for table in tables] == ["wells.csv"]
    assert set(skip_reasons) == {"objects.csv", "map.csv"}


def test_files_with_same_name_take_plate_from_directory(tmp_path):
    for plate in ("p10", "p2"):
        write_file(tmp_path / plate / "wells.csv", "Well,Area\nA1,1")
    assert ws.read_table(tmp_path)["Metadata_Plate"].to_list() == ["p2", "p10"]
    write_file(tmp_path / "other.csv", "Well,Volume\nA1,1")
    with pytest.raises(InputError, match="different features"):
        ws.read_table(tmp_path)


def test_analysis_keeps_identifiers_as_text(tmp_path):
    treatments = {"1E5", "00123", "NA"}
    plate_table = build_well_table(["DMSO"] * 8 + sorted(treatments))
    pl.concat(plate_table.with_columns(plate=pl.lit(name)) for name in ("007", "x")).write_csv(tmp_path / "wells.csv")
    results = ws.analyze(tmp_path / "wells.csv", out=tmp_path / "out")
    assert set(results.hits["treatment"]) == treatments
    assert set(pl.read_csv(results.path / "hits.csv", infer_schema=False)["treatment"]) == treatments
    assert set(results.wells["Metadata_Plate"]) == {"007", "x"}
