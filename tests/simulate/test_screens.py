"""The simulated screens and their layouts."""

import numpy as np
import polars as pl
import pytest

import wellscope as ws
from wellscope.simulate import layouts
from wellscope.simulate.screens import simulate_expression


@pytest.mark.parametrize(
    ("iter_wells", "well_count"),
    [
        (layouts.iter_cell_wells, 96),
        (layouts.iter_puncta_wells, 36),
        (layouts.iter_organoid_wells, 28),
        (layouts.iter_neuron_wells, 28),
        (layouts.iter_colony_wells, 24),
    ],
)
def test_layout_has_distinct_wells(iter_wells, well_count):
    names = [well.name for well in iter_wells()]
    assert len(set(names)) == len(names) == well_count


def test_written_screen_is_readable_and_platemap_omits_ground_truth(tmp_path):
    ground_truth = ws.simulate.write_screen("puncta", tmp_path)
    screen = ws.open_screen(tmp_path / "images")
    assert screen.wells == ground_truth["well"].to_list()
    assert screen.channels == ("DNA", "LC3")
    assert ws.read_platemap(tmp_path / "platemap.csv").columns == ["well", "treatment", "role", "dose", "unit"]
    at_ec50 = pl.read_csv(tmp_path / "planted.csv").filter(pl.col("dose") == pl.col("planted_ec50"))
    assert at_ec50["planted_effect"].to_list() == [0.5, 0.5]


def test_marker_genes_have_largest_fold_change():
    cell_lines = pl.DataFrame([well.metadata for well in layouts.iter_colony_wells()])
    expression = simulate_expression(np.random.default_rng(0), cell_lines)
    values = expression.drop("gene").to_numpy()
    is_stellate = (cell_lines["planted_kind"] == "stellate").to_numpy()
    fold_changes = values[:, is_stellate].mean(axis=1) - values[:, ~is_stellate].mean(axis=1)
    assert set(expression["gene"][np.argsort(fold_changes)[-5:]]) == {f"STELLATE{number}" for number in range(1, 6)}


def test_unknown_assay_is_rejected_before_writing(tmp_path):
    with pytest.raises(ws.WellscopeError, match="Did you mean 'cells'"):
        ws.simulate.write_screen("cels", tmp_path)
    assert not any(tmp_path.iterdir())
