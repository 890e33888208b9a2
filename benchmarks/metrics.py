"""A measured value with its target, and the Markdown table that the benchmark commands print."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

TABLE_HEADER = "| Figure | Measured | Target |\n|---|---|---|"


@dataclass(frozen=True)
class Metric:
    """A labeled value. `min_value` and `max_value` are the inclusive bounds of its target, if it has one."""

    label: str
    value: float
    min_value: float | None = None
    max_value: float | None = None

    @property
    def is_on_target(self):
        """Whether `value` is within the bounds. NaN is outside every bound."""
        meets_minimum = self.min_value is None or self.value >= self.min_value
        meets_maximum = self.max_value is None or self.value <= self.max_value
        return meets_minimum and meets_maximum

    def format_row(self):
        """Return the metric as a row of the table that `TABLE_HEADER` starts."""
        bounds = []
        if self.min_value is not None:
            bounds.append(f"≥ {self.min_value:.4g}")
        if self.max_value is not None:
            bounds.append(f"≤ {self.max_value:.4g}")
        target = " and ".join(bounds)
        if not self.is_on_target:
            target += ": missed"
        return f"| {self.label} | {self.value:.4g} | {target} |"


def print_metrics(benchmarks, argument):
    """Print a table of the metrics that each `benchmark(argument, temporary_directory)` yields."""
    print(TABLE_HEADER)
    for benchmark in benchmarks:
        with TemporaryDirectory() as temporary_directory:
            for metric in benchmark(argument, Path(temporary_directory)):
                print(metric.format_row(), flush=True)
