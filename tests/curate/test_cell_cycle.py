"""Cell-cycle phases against simulated DNA content."""

import numpy as np
import pytest

from wellscope.curate.cell_cycle import classify_phases, compute_dna_content
from wellscope.curate.controls import ControlWells

PHASE_CONTENTS = {"SubG1": 1, "G1": 2, "S": 3, "G2M": 4, "Polyploid": 8}
CONTROLS = ControlWells(np.array([0, 1]), np.array([True, True]))


@pytest.mark.parametrize("fractions", [(0.03, 0.55, 0.15, 0.25, 0.02), (0.03, 0.3, 0.05, 0.6, 0.02)])
def test_phases_are_recovered_despite_gain_and_background(fractions):
    rng = np.random.default_rng(0)
    true_content = rng.choice(list(PHASE_CONTENTS.values()), 4000, p=fractions)
    well_indices = np.arange(4000) % 2
    gains = np.where(well_indices == 0, 5000, 15000)
    areas = rng.uniform(100, 300, 4000)
    intensities = true_content * gains * rng.lognormal(0, 0.04, 4000) + 100 * areas
    content = compute_dna_content(intensities, intensities / areas, 100, well_indices, CONTROLS)
    assert np.median(content / true_content) == pytest.approx(1, abs=0.03)
    classes = classify_phases(content, well_indices, CONTROLS).classes
    for name, phase_content in PHASE_CONTENTS.items():
        assert classes[name][true_content == phase_content].mean() > 0.97


def test_phases_need_a_sharp_g1_peak():
    content = 2 * np.random.default_rng(0).lognormal(0, 0.8, 1000)
    assert classify_phases(content, np.zeros(1000, int), CONTROLS).classes == {}


CYCLING = (0.01, 0.6, 0.14, 0.24, 0.01)
TREATED_FRACTIONS = {
    "cycling": CYCLING,
    "G2/M arrest": (0.02, 0.05, 0.05, 0.85, 0.03),
    "complete G2/M arrest": (0, 0, 0, 1, 0),
    "G1 arrest": (0.01, 0.95, 0.01, 0.03, 0),
    "S arrest": (0.01, 0.2, 0.67, 0.12, 0),
    "apoptosis": (0.5, 0.3, 0.08, 0.12, 0),
    "polyploidy": (0.02, 0.08, 0.02, 0.38, 0.5),
}


def simulate_contents(rng, fractions, count):
    phases = rng.choice(5, count, p=fractions)
    lower_bounds, upper_bounds = np.array([(0.4, 1.3), (2, 2), (2.4, 3.5), (4, 4), (8, 8)])[phases].T
    return rng.uniform(lower_bounds, upper_bounds) * rng.lognormal(0, 0.07, count)


@pytest.mark.parametrize("gain", [0.75, 1, 1.25])
@pytest.mark.parametrize("fractions", TREATED_FRACTIONS.values(), ids=TREATED_FRACTIONS)
def test_content_follows_treatment_but_not_staining_of_well(fractions, gain):
    rng = np.random.default_rng(0)
    true_content = np.concatenate([simulate_contents(rng, CYCLING, 1600), simulate_contents(rng, fractions, 800)])
    well_indices = np.arange(2400) // 200
    gains = np.append(rng.lognormal(0, 0.05, 8), [gain] * 4)
    intensities = 5000 * true_content * gains[well_indices]
    controls = ControlWells(np.zeros(12, int), np.arange(12) < 8)
    content = compute_dna_content(intensities, intensities / 200, 0, well_indices, controls)
    assert content / true_content == pytest.approx(np.ones(2400), abs=0.06)
