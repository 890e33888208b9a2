"""Evaluation of users' gates on a table of objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wellscope.core.arrays import Array
from wellscope.core.features import find_feature
from wellscope.curate.controls import ControlWells
from wellscope.curate.expressions import Comparison, Gate, list_comparisons, parse_gate
from wellscope.curate.histograms import Distribution, sample_distribution
from wellscope.errors import SettingsError
from wellscope.profiles.objects import ObjectTable


@dataclass(frozen=True)
class GateResult:
    """The objects that pass a gate, and the distribution behind each of its comparisons."""

    is_member: Array
    distributions: list[Distribution]


def validate_percentile_gates(gates: Mapping[str, str], *, has_controls: bool) -> None:
    """Raise `SettingsError` if one of `gates` uses a percentile, such as `p99`, and `has_controls` is false."""
    if has_controls:
        return
    for name, expression in gates.items():
        if any(comparison.is_percentile for comparison in list_comparisons(parse_gate(name, expression))):
            raise SettingsError(
                f"gates.{name} ('{expression}') uses a percentile of the negative controls, but no included well is"
                " one. Name them with controls.negative or a role column in the plate map, or use a number."
            )


def evaluate_gate(
    name: str, gate: Gate, table: ObjectTable, feature_names: Sequence[str], controls: ControlWells
) -> GateResult:
    """Return which objects of `table` pass `gate`, the parsed setting `gates.{name}`.

    A comparison is false where its feature is NaN or its denominator is 0. A percentile is computed from the `controls`
    of each block. Raises `SettingsError` if a feature is not in `feature_names`, or a percentile has no controls.
    """
    if isinstance(gate, Comparison):
        return _evaluate_comparison(name, gate, table, feature_names, controls)
    results = [evaluate_gate(name, operand, table, feature_names, controls) for operand in gate.operands]
    masks = [result.is_member for result in results]
    is_member = np.all(masks, axis=0) if gate.is_conjunction else np.any(masks, axis=0)
    return GateResult(is_member, [distribution for result in results for distribution in result.distributions])


def _evaluate_comparison(
    name: str, comparison: Comparison, table: ObjectTable, feature_names: Sequence[str], controls: ControlWells
) -> GateResult:
    column_names = [find_feature(query, feature_names, f"gates.{name}") for query in comparison.features]
    values = table.read_column(column_names[0])
    if len(column_names) > 1:
        denominators = table.read_column(column_names[1])
        values = values / np.where(denominators != 0, denominators, np.nan)

    thresholds = np.full(len(values), comparison.threshold)
    if comparison.is_percentile:
        for block in controls.split_into_blocks(table.well_indices, values):
            if not len(block.control_values):
                raise SettingsError(
                    f"gates.{name} uses a percentile of the negative controls, but {table.name} has none. Use a number."
                )
            thresholds[block.object_indices] = np.percentile(block.control_values, comparison.threshold)

    display_thresholds = [float(np.median(thresholds))] if len(thresholds) else []
    quantity = " / ".join(column_names)
    distribution = sample_distribution(name, quantity, display_thresholds, values, table.well_indices, controls)
    return GateResult(comparison.compare(values, thresholds), [distribution])
