"""Reading of CellProfiler's exports."""

import sqlite3
from contextlib import closing

import pytest
from helpers import write_file

import wellscope as ws

COLUMNS = ("Metadata_Well", "Cells_AreaShape_Area", "Nuclei_AreaShape_Area")
EXPECTED_ROWS = [("B02", 300, 30), ("B02", 100, 10), ("B03", None, None)]


def write_image_and_nucleus_tables(directory):
    write_file(directory / "Image.csv", "ImageNumber,Metadata_Well\n1,B2\n2,B3")
    write_file(directory / "Nuclei.csv", "ImageNumber,ObjectNumber,AreaShape_Area\n1,1,10\n1,2,20\n1,3,30")


@pytest.mark.parametrize("relative_path", [".", "Nuclei.csv"])
def test_csv_tables_are_joined_by_parent(tmp_path, relative_path):
    write_image_and_nucleus_tables(tmp_path)
    write_file(tmp_path / "Cells.csv", "ImageNumber,ObjectNumber,Parent_Nuclei,AreaShape_Area\n1,1,3,300\n1,2,1,100")
    assert ws.read_table(tmp_path / relative_path).select(COLUMNS).rows() == EXPECTED_ROWS


def test_compartments_without_parent_column_are_rejected(tmp_path):
    write_image_and_nucleus_tables(tmp_path)
    write_file(tmp_path / "Cells.csv", "ImageNumber,ObjectNumber,AreaShape_Area\n1,1,300")
    with pytest.raises(ws.WellscopeError, match="Nuclei has no parent column"):
        ws.read_table(tmp_path)


def test_database_tables_are_joined_by_parent(tmp_path):
    with closing(sqlite3.connect(tmp_path / "export.sqlite")) as connection:
        connection.executescript("""
            CREATE TABLE Per_Image (ImageNumber, Image_Metadata_Well);
            CREATE TABLE Per_Nuclei (ImageNumber, Nuclei_Number_Object_Number, Nuclei_AreaShape_Area);
            CREATE TABLE Per_Cells (ImageNumber, ObjectNumber, Cells_Parent_Nuclei, Cells_AreaShape_Area);
            INSERT INTO Per_Image VALUES (1, 'B2'), (2, 'B3');
            INSERT INTO Per_Nuclei VALUES (1, 1, 10), (1, 2, 20), (1, 3, 30);
            INSERT INTO Per_Cells VALUES (1, 1, 3, 300), (1, 2, 1, 100);
        """)
    assert ws.read_table(tmp_path / "export.sqlite").select(COLUMNS).rows() == EXPECTED_ROWS
