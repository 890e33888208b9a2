"""The agreement of a gene's reagents, on z-scores with known effects."""

import numpy as np
import polars as pl
import pytest
from profile_fixtures import build_normalized_profiles

from wellscope.analyses.reagents import summarize_reagents

PHENOTYPE, UNRELATED_PHENOTYPE = np.random.default_rng(0).normal(0, 4, (2, 100))
NO_PHENOTYPE = np.zeros(100)


@pytest.mark.parametrize(
    ("evidence", "effects", "expected"),
    [
        (["morphology"] * 3, [PHENOTYPE, PHENOTYPE / 2, PHENOTYPE], 3),
        (["morphology"] * 3, [PHENOTYPE, -PHENOTYPE, PHENOTYPE], 2),
        (["morphology"] * 3, [PHENOTYPE, -PHENOTYPE, UNRELATED_PHENOTYPE], 1),
        (["readout up", "readout down", "readout down, morphology"], [NO_PHENOTYPE] * 3, 2),
        (["readout up, morphology", "readout down, morphology", "morphology"], [PHENOTYPE] * 3, 2),
        (["count down", "count down", "count up"], [NO_PHENOTYPE] * 3, 2),
        (["Infected cells down"] * 3, [NO_PHENOTYPE] * 3, 3),
    ],
)
def test_reagents_agree_by_direction(evidence, effects, expected):
    design = {"treatment": ["gene"] * 4, "reagent": list("abcd")}
    z_scores = np.vstack([*effects, NO_PHENOTYPE]) + np.random.default_rng(1).normal(size=(4, 100))
    is_hit = [True, True, True, False]
    hits = pl.DataFrame(design).with_columns(
        hit=pl.Series(is_hit),
        active=pl.Series(is_hit),
        score=5.0,
        p_value=pl.Series([1e-6, 1e-6, 1e-6, 0.5]),
        evidence=pl.Series([*evidence, None]),
    )
    table = summarize_reagents(build_normalized_profiles(design, z_scores), hits, list(np.arange(4)[:, None]))
    assert table.select("reagents", "hits", "agreeing").rows() == [(4, 3, expected)]
