"""The quick accuracy checks that the tests of the packages do not cover."""

import pytest

from benchmarks.accuracy.__main__ import CHECKS
from benchmarks.metrics import Metric


def assert_on_target(metrics):
    metrics = list(metrics)
    assert metrics
    assert [metric.format_row() for metric in metrics if not metric.is_on_target] == []


@pytest.mark.parametrize("name", ["planted_spots", "planted_neurons", "planted_organoids"])
def test_metrics_on_simulated_data_are_on_target(name, tmp_path):
    assert_on_target(CHECKS[name](None, tmp_path))


@pytest.mark.parametrize(
    "name", ["transfluor", "focus", "nuclei", "cellprofiler", "bbbc021", "columbus", "columbus_cells", "other_screens"]
)
def test_metrics_on_public_data_are_on_target(name, data_directory, tmp_path):
    assert_on_target(CHECKS[name](data_directory, tmp_path))


@pytest.mark.parametrize(("value", "expected"), [(1, True), (2, True), (0.9, False), (3, False), (float("nan"), False)])
def test_metric_is_on_target_only_within_its_bounds(value, expected):
    assert Metric("label", value, min_value=1, max_value=2).is_on_target == expected
