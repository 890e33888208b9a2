"""Dose-response fits, against R's drc."""

import numpy as np

import wellscope as ws
from benchmarks.datasets import read_csv
from benchmarks.metrics import Metric

_FLAT_CURVE_COUNT = 300


def _compute_ec50_error(doses, responses, expected_ec50):
    return abs(ws.stats.fit_curve(doses, responses, robust=False).ec50 / expected_ec50 - 1)


def _count_complete_fits_of_noise():
    rng = np.random.default_rng(0)
    doses = np.repeat(np.geomspace(0.01, 100, 9), 2)
    curves = [ws.stats.fit_curve(doses, rng.normal(1, 0.1, len(doses))) for _ in range(_FLAT_CURVE_COUNT)]
    return sum(curve.verdict == "complete" for curve in curves)


def check_curves(data_directory, temporary_directory):
    """Yield the relative errors of EC50s, and the verdicts on one active and many flat curves."""
    directory = data_directory / "tables/dose-response"
    screen = read_csv(directory / "hts007_72h.csv")
    examples = read_csv(directory / "drc_examples.csv")
    errors = []
    for row in read_csv(directory / "reference/drc_ll4_hts007.csv").filter(shape="complete").to_dicts():
        wells = screen.filter(cell_line=row["cell_line"], drug=row["drug"])
        errors.append(_compute_ec50_error(wells["dose_uM"], wells["relative_count"], row["e"]))
    for row in read_csv(directory / "reference/drc_ll4_examples.csv").filter(shape="complete").to_dicts():
        wells = examples.filter(curve=row["curve"])
        errors.append(_compute_ec50_error(wells["dose"], wells["response"], row["e"]))
    yield Metric("drc's complete curves: EC50s within 2%", np.sum(np.array(errors) <= 0.02), min_value=len(errors))
    yield Metric("drc's complete curves: largest relative difference in EC50", np.max(errors))

    wells = screen.filter(cell_line="MCF10A-HMS", drug="volasertib")
    is_active = ws.stats.fit_curve(wells["dose_uM"], wells["relative_count"]).verdict != "inactive"
    yield Metric("Volasertib on MCF10A-HMS is active", is_active, min_value=1)
    label = f"Simulated flat curves called complete, of {_FLAT_CURVE_COUNT}"
    yield Metric(label, _count_complete_fits_of_noise(), max_value=0)
