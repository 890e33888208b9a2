"""The Excel export."""

import fastexcel
import polars as pl
from helpers import analyze_table, build_well_table

import wellscope as ws
from wellscope.plates.wells import parse_well_position


def test_spreadsheets_keep_text_literal_and_wells_in_position(tmp_path):
    table = build_well_table(["DMSO"] * 8 + ["=1+1", "药物"])
    results = analyze_table(tmp_path, table)
    workbook = fastexcel.read_excel(ws.export(results, "xlsx")[0])
    assert set(workbook.load_sheet("hits").to_polars()["treatment"]) == {"=1+1", "药物"}
    assert set(pl.read_csv(results.path / "hits.csv")["treatment"]) == {"'=1+1", "药物"}
    grid = workbook.load_sheet("plate treatment").to_polars()
    assert grid.shape == (16, 25)
    for well, treatment in table.select("well", "treatment").rows():
        row, column = parse_well_position(well)
        assert grid[row, 1 + column] == treatment
