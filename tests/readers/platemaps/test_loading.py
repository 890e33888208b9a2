"""Reading of plate maps in list and grid form."""

import polars as pl
import pytest
import xlsxwriter
from helpers import write_file
from hypothesis import example, given
from hypothesis import strategies as st

import wellscope as ws
from wellscope.errors import InputError, SettingsError

COLUMNS = ("well", "treatment", "dose", "unit")
EXPECTED_ROWS = [("A01", "DMSO", None, None), ("A02", "x", 500, "nM"), ("B01", "x", 0.5, "nM"), ("B02", "x", 1e4, "nM")]


def read_text(directory, text, **columns):
    return ws.read_platemap(write_file(directory / "map.csv", text), **columns)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "well,compound,dose\nA1,DMSO,\nA2,x,500 nM\nB1,x,0.5 nM\nB2,x,10 µM",
        "My plate\r\n\r\nWELL ; Drug ; Conc\r\na01;DMSO;\r\n\r\na02;x;500nM\r\nb01;x;0,5 nM\r\nb02;x;10 µM\r\n;;",
        "Row\tColumn\ttreatment\tdose\tunit\n1\t1\tDMSO\t\t\n1\t2\tx\t500\tnM\n2\t1\tx\t0.5\tnM\n2\t2\tx\t10\tµM",
        "compound,1,2\nA,DMSO,x\nB,x,x\n\ndose,1,2\nA,,500 nM\nB,0.5 nM,10 µM",
    ],
)
def test_layouts_and_encodings_give_same_table(tmp_path, text, encoding):
    (tmp_path / "map.csv").write_bytes(text.encode(encoding))
    assert ws.read_platemap(tmp_path / "map.csv").select(COLUMNS).rows() == EXPECTED_ROWS


def test_sheets_are_variables_and_lookup_table_is_joined(tmp_path):
    sheets = {
        "compound": [["", 1, 2], ["A", "DMSO", "x"], ["B", "x", "x"]],
        "dose": [["", 1, 2], ["A", "", "500 nM"], ["B", "0.5 nM", "10 uM"]],
    }
    with xlsxwriter.Workbook(tmp_path / "map.xlsx") as workbook:
        for name, rows in sheets.items():
            worksheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                worksheet.write_row(index, 0, row)
    lookup_path = write_file(tmp_path / "compounds.csv", "compound,moa\nX,kinase")
    platemap = ws.read_platemap([tmp_path / "map.xlsx", lookup_path])
    assert platemap.select(COLUMNS).rows() == EXPECTED_ROWS
    assert platemap["mechanism"].to_list() == [None, "kinase", "kinase", "kinase"]


def test_files_with_same_variables_are_plates(tmp_path):
    paths = [write_file(tmp_path / "p1.csv", "Well,Drug\nA1,a"), write_file(tmp_path / "p2.csv", "well,drug\nA1,b")]
    assert ws.read_platemap(paths).select("plate", "treatment").rows() == [("p1", "a"), ("p2", "b")]


def test_grids_named_like_plates_are_plates(tmp_path):
    platemap = read_text(tmp_path, "Plate 1,1,2\nA,a,\n\nPlate 2,1,2\nA,,b")
    assert platemap.rows() == [("Plate 1", "A01", "a"), ("Plate 2", "A02", "b")]


def test_unlabeled_grid_is_recognized_by_shape(tmp_path):
    text = "\n".join(",".join(f"t{row}_{column}" for column in range(12)) for row in range(8))
    assert read_text(tmp_path, text).filter(well="C11")["treatment"].item() == "t2_10"


def test_explicit_column_displaces_standard_name(tmp_path):
    platemap = read_text(tmp_path, "well,treatment,Cpd\nA1,a,b", treatment="cpd")
    assert platemap.to_dicts() == [{"well": "A01", "treatment_original": "a", "treatment": "b"}]
    with pytest.raises(SettingsError, match=r"platemap\.treatment.*'Cpd'"):
        read_text(tmp_path, "well,Cpd\nA1,b", treatment="Cmpd")


def test_dilutions_become_doses():
    platemap = ws.read_platemap(pl.DataFrame({"well": "A1", "dilution": "1:40"}))
    assert platemap.select("dose", "unit").row(0) == (40, "fold dilution")


@pytest.mark.parametrize(("doses", "expected"), [(("0,5", "1.000"), [0.5, 1000]), (("5", "1.250"), [5, 1.25])])
def test_other_doses_determine_meaning_of_point(tmp_path, doses, expected):
    assert read_text(tmp_path, "well;dose\nA1;{}\nA2;{}".format(*doses))["dose"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well;dose\nA1;1,250\nA2;3", r"1\.250 or 1250"),
        ("well;dose\nA1;0,5\nA2;0.25\nA3;1.000", "A03.*could be"),
        ("well,drug,dose\nA1,x,1 nM\nA2,x,1 ng/ml", "Convert them to one unit"),
        ("well,drug\nA1,x\nA99,y", "'A99' in the well column"),
        ("well,drug\nA1,x\n,y", "has no well"),
        ("well,dose\nA1,1\nA2,0,5", "more cells than the header"),
        ("well,drug,drug\nA1,x,y", "two columns named 'drug'"),
        (",1,2\nA,x,y\n\n,1,2\nA,5,7", "several grids"),
        ("name,drug\na,x", r"platemap\.well"),
    ],
)
def test_invalid_platemap_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


@given(
    doses_by_position=st.dictionaries(
        st.tuples(st.sampled_from("ABCDEFGH"), st.integers(1, 12)), st.integers(1, 10**6), min_size=1, max_size=12
    ),
    separator=st.sampled_from(";\t|"),
    decimal_mark=st.sampled_from(".,"),
    is_grid=st.booleans(),
)
def test_any_valid_platemap_is_read_exactly(tmp_path, doses_by_position, separator, decimal_mark, is_grid):
    cells = {position: f"{dose / 100:.2f}".replace(".", decimal_mark) for position, dose in doses_by_position.items()}
    if is_grid:
        rows = [["dose", *map(str, range(1, 13))]]
        rows += [[row, *(cells.get((row, column), "") for column in range(1, 13))] for row in "ABCDEFGH"]
    else:
        rows = [["Well", "Conc"], *([f"{row}{column}", text] for (row, column), text in cells.items())]
    platemap = read_text(tmp_path, "\n".join(map(separator.join, rows)))
    expected = [(f"{row}{column:02d}", dose / 100) for (row, column), dose in doses_by_position.items()]
    assert sorted(platemap.select("well", "dose").rows()) == sorted(expected)


TOKENS = ("well,dose\n", "well", "row", "column", "A", "B2", "0,5", "µM", "plate", "file", *',;\n12" ')


@given(st.lists(st.sampled_from(TOKENS), max_size=30).map("".join))
@example("well,dose\nB2,1")
def test_arbitrary_text_gives_complete_keys_or_error_naming_file(tmp_path, text):
    try:
        platemap = read_text(tmp_path, text)
    except InputError as error:
        assert "map.csv" in str(error)
    else:
        key_columns = [name for name in ("file", "well", "folder") if name in platemap]
        assert not platemap[key_columns[0]].has_nulls()
