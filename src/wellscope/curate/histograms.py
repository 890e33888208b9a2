"""Histograms of the quantities that gates compare, for control objects and for all others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wellscope.core.arrays import Array
from wellscope.curate.controls import ControlWells

_MAX_SAMPLE_SIZE = 20_000
"""The number of values kept from one table, for the controls and for the other objects."""
_MAX_SAMPLE_COUNT = 20
"""The number of tables that contribute to one histogram."""
_BIN_COUNT = 60
_RANGE_PERCENTILES = (0.2, 99.5)
_COLUMN_NAMES = ("gate", "quantity", "limits", "centres", "controls", "others")


@dataclass(frozen=True)
class Distribution:
    """Samples of one quantity that a gate compares: one array for each table of objects."""

    gate_name: str
    quantity: str
    thresholds: tuple[float, ...]
    control_samples: tuple[Array, ...]
    other_samples: tuple[Array, ...]


def sample_distribution(
    gate_name: str,
    quantity: str,
    thresholds: Sequence[float],
    values: Array,
    well_indices: Array,
    controls: ControlWells,
) -> Distribution:
    """Return a strided sample of the finite `values` of one table's objects, except where `well_indices` is -1."""
    is_valid = (well_indices >= 0) & np.isfinite(values)
    is_control = controls.is_control[well_indices]
    control_sample = _subsample_values(values[is_valid & is_control])
    other_sample = _subsample_values(values[is_valid & ~is_control])
    return Distribution(gate_name, quantity, tuple(thresholds), (control_sample,), (other_sample,))


def _subsample_values(values: Array) -> Array:
    stride = len(values) // _MAX_SAMPLE_SIZE + 1
    return values[::stride].copy()


def merge_distributions(distributions: Iterable[Distribution]) -> list[Distribution]:
    """Return one distribution for each gate and quantity, with the first samples and the first non-empty thresholds."""
    merged: dict[tuple[str, str], Distribution] = {}
    for distribution in distributions:
        key = (distribution.gate_name, distribution.quantity)
        if key not in merged:
            merged[key] = distribution
            continue
        previous = merged[key]
        merged[key] = replace(
            previous,
            thresholds=previous.thresholds or distribution.thresholds,
            control_samples=(previous.control_samples + distribution.control_samples)[:_MAX_SAMPLE_COUNT],
            other_samples=(previous.other_samples + distribution.other_samples)[:_MAX_SAMPLE_COUNT],
        )
    return list(merged.values())


def build_histogram_table(distributions: Iterable[Distribution]) -> pl.DataFrame | None:
    """Return the table `gate_histograms`, with fractions of objects in each bin; None if no distribution has values."""
    rows = []
    for distribution in distributions:
        control_values = np.concatenate(distribution.control_samples)
        other_values = np.concatenate(distribution.other_samples)
        all_values = np.concatenate([control_values, other_values])
        if not len(all_values):
            continue
        value_range = tuple(np.percentile(all_values, list(_RANGE_PERCENTILES)))
        bin_edges = np.histogram_bin_edges(all_values, _BIN_COUNT, value_range)
        bin_centers = (bin_edges[1:] + bin_edges[:-1]) / 2
        row = (
            distribution.gate_name,
            distribution.quantity,
            list(distribution.thresholds),
            bin_centers.astype(float).tolist(),
            _compute_bin_fractions(control_values, bin_edges),
            _compute_bin_fractions(other_values, bin_edges),
        )
        rows.append(row)
    return pl.DataFrame(rows, schema=_COLUMN_NAMES, orient="row") if rows else None


def _compute_bin_fractions(values: Array, bin_edges: Array) -> list[float]:
    counts, _ = np.histogram(values, bin_edges)
    fractions: list[float] = (counts / max(1, len(values))).tolist()
    return fractions
