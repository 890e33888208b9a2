"""The responses of a dose series and of its controls on one readout, with the errors that wells share."""

from dataclasses import dataclass
from math import ceil
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.readout import Readout
from wellscope.core.arrays import Array

_MAX_CONTROL_COUNT = 32
"""Negative control wells that enter a fit as dose 0."""
_POSITION_CORRELATION_LENGTH_WELLS = 3
"""Position effects are smooth, so the errors of their correction are correlated over about this distance."""


@dataclass(frozen=True, eq=False)
class SeriesResponses:
    """Finite responses of the wells `indices`: those of a series, then its negative controls."""

    indices: Array
    values: Array
    shared_covariance: Array
    """Shape (wells, wells), in squared response units."""
    positive_level: float | None = None
    """The median of the positive controls in the series' blocks."""


class ResponseSource(Protocol):
    """What a curve is fitted to."""

    @property
    def readout(self) -> Readout:
        """The readout that names the curves."""

    @property
    def unit(self) -> str:
        """The unit of the responses."""

    def compute_responses(self, series_indices: Array, is_fitted: Array) -> SeriesResponses:
        """Return the responses of the wells `series_indices`, of which `is_fitted` marks those that enter the fit."""


@dataclass(frozen=True, eq=False)
class ReadoutSource:
    """The corrected values of a readout."""

    dataset: WellDataset
    readout: Readout

    @property
    def unit(self) -> str:
        """The unit of the readout."""
        return self.readout.unit

    def compute_responses(self, series_indices: Array, is_fitted: Array) -> SeriesResponses:
        """Return the values of the wells `series_indices` and of the controls in their blocks."""
        dataset = self.dataset
        values = self.readout.corrected_values
        is_comparable = np.isin(dataset.blocks, dataset.blocks[series_indices]) & np.isfinite(values)
        control_indices = subsample_controls(np.flatnonzero(is_comparable & dataset.is_negative))
        indices = np.concatenate([series_indices[is_comparable[series_indices]], control_indices])
        positive_values = values[is_comparable & dataset.is_positive]
        positive_level = float(np.median(positive_values)) if len(positive_values) else None
        errors = self.readout.position_errors
        errors = np.zeros(len(indices)) if errors is None else errors[indices]
        covariance = build_position_covariance(dataset, indices, errors)
        return SeriesResponses(indices, values[indices], covariance, positive_level)


def subsample_controls(indices: Array) -> Array:
    """Return at most `_MAX_CONTROL_COUNT` of `indices`, evenly spaced."""
    return indices[:: ceil(len(indices) / _MAX_CONTROL_COUNT) or 1]


def build_position_covariance(dataset: WellDataset, indices: Array, errors: Array) -> Array:
    """Return the covariance of the position corrections of the wells `indices`, from their standard `errors`."""
    if dataset.positions is None:
        return np.diag(errors**2)
    distances = cdist(dataset.positions[indices], dataset.positions[indices])
    return np.asarray(np.outer(errors, errors) * np.exp(-distances / _POSITION_CORRELATION_LENGTH_WELLS))
