"""Well statistics against NumPy and SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from wellscope.core.features import FeatureSpec
from wellscope.profiles.aggregation import aggregate_features, compute_ks_distance
from wellscope.profiles.objects import ObjectTable

AREA = FeatureSpec.from_parts("Cells", "AreaShape", "Area", unit="px²", description="Area.")


@pytest.mark.parametrize("seed", range(20))
def test_ks_distance_agrees_with_scipy_despite_ties(seed):
    rng = np.random.default_rng(seed)
    sample = np.sort(rng.integers(0, 9, 30))
    reference = np.sort(rng.integers(0, 12, 50))
    expected = stats.ks_2samp(sample, reference, method="asymp").statistic
    assert abs(compute_ks_distance(sample, reference)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_well_statistics_ignore_nan_and_excluded_objects(seed):
    rng = np.random.default_rng(seed)
    well_indices = rng.integers(-1, 3, 200)
    values = rng.lognormal(size=200) + well_indices
    values[::7] = np.nan
    table = ObjectTable("plate", pl.LazyFrame({AREA.name: values}), well_indices)
    statistics = ["median", "mean", "sd", "mad", "ks"]
    columns = list(aggregate_features(table, [AREA], statistics, np.zeros(3), np.array([True, True, False])))
    samples = [values[(well_indices == index) & np.isfinite(values)] for index in range(3)]
    references = [samples[1], samples[0], np.concatenate(samples[:2])]
    for index, (sample, reference) in enumerate(zip(samples, references, strict=True)):
        ks_result = stats.ks_2samp(reference, sample, method="asymp")
        mad = stats.median_abs_deviation(sample, scale="normal")
        expected = [
            np.median(sample),
            sample.mean(),
            sample.std(ddof=1),
            mad,
            ks_result.statistic * ks_result.statistic_sign,
        ]
        assert [column.values[index] for column in columns] == pytest.approx(expected, rel=1e-5)
    assert [column.feature.measure for column in columns] == ["Area", "Area_MEAN", "Area_SD", "Area_MAD", "Area_KS"]
