import numpy as np
import pytest

from benchmarks.calibration.designs import LAYOUTS, SimulatedScreen, analyze_screen, build_dataset, simulate_screen
from wellscope.analyses.well_model import correct_values


def simulate_plates(layout="dose rows", replicate_count=3):
    """Return an inert screen, and each well's distance from the edge."""
    screen = simulate_screen(np.random.default_rng(0), layout, "none", replicate_count)
    rows, columns = screen.wells.select("_row", "_column").to_numpy().T
    return screen, np.minimum.reduce([rows, rows.max() - rows, columns, columns.max() - columns])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_edge_effect_is_removed_and_treatment_effect_kept(layout):
    screen, edge_distances = simulate_plates(layout)
    effects = 12.0 * (screen.wells["treatment"] == "c3").to_numpy()
    clean = screen.values[:, 50] + effects
    errors = correct_values(build_dataset(screen), clean + 6 * np.exp(-edge_distances / 1.5)).values - clean
    assert errors.std() < 0.5
    assert abs(errors[effects > 0].mean() - errors.mean()) < 0.7


def test_values_without_position_effect_are_only_shifted_by_plate():
    screen, _ = simulate_plates()
    corrected = correct_values(build_dataset(screen), screen.values[:, 50])
    assert not corrected.position.family_names
    assert np.std(corrected.values - screen.values[:, 50]) < 0.4


def test_dose_response_of_every_compound_is_not_taken_for_a_gradient():
    screen, _ = simulate_plates()
    doses = screen.wells["dose"].fill_null(0).to_numpy()
    values = screen.values[:, 50] + 20 * doses / (doses + 1)
    assert np.std(correct_values(build_dataset(screen), values).values - values) < 0.6


@pytest.mark.parametrize("is_gain", [True, False])
def test_brighter_plate_is_divided_and_offset_plate_is_subtracted(is_gain):
    screen, _ = simulate_plates()
    plates = screen.wells["_plate"].to_numpy()
    is_treated = (screen.wells["treatment"] == "c3").to_numpy()
    values = screen.values[:, 50] + 50 * is_treated
    values = values * 3.0**plates if is_gain else values + 100 * (3.0**plates - 1)
    corrected = correct_values(build_dataset(screen), values).values
    plate_means = [corrected[is_treated & (plates == plate)].mean() for plate in range(3)]
    assert np.ptp(plate_means) < 0.02 * np.mean(plate_means)


def test_non_negative_measure_stays_non_negative():
    screen, edge_distances = simulate_plates()
    values = screen.values[:, 50] * np.where(edge_distances == 0, 1, 1.4)
    values[(screen.wells["treatment"] == "c3").to_numpy()] *= 0.02
    assert correct_values(build_dataset(screen), values).values.min() >= 0


def test_quality_reports_edge_ring_that_hits_and_viability_do_not_show():
    screen, edge_distances = simulate_plates("library", 1)
    counts = np.rint(screen.wells["count"].to_numpy() * np.where(edge_distances == 0, 0.7, 1)).astype(int)
    screen = SimulatedScreen(screen.wells.with_columns(count=counts), screen.values)
    tables = analyze_screen(screen, analyses=["quality", "hits"], readout="count").tables
    assert tables["plates"]["edge_p"].item() < 1e-6
    assert tables["hits"]["hit"].sum() <= 1
    assert tables["hits"]["viability"].std() < 0.07
    assert tables["readouts"].filter(role="negative")["viability"].std() < 0.08
