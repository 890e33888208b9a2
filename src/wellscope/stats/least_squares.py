"""Levenberg-Marquardt minimization for small problems, where the overhead of SciPy's solver would dominate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array

_MAX_ITERATION_COUNT = 60
_DIFFERENCE_STEP = 1e-6
_RELATIVE_DAMPINGS = np.geomspace(1e-10, 1e3, 27)
"""As multiples of the largest curvature. Each iteration evaluates all of them in one call."""
_RELATIVE_TOLERANCE = 1e-9


class Solution(NamedTuple):
    """The `parameters` at a local minimum, and the `residuals` there."""

    parameters: Array
    residuals: Array


def minimize_squares(
    compute_residuals: Callable[[Array], Array], initial: Array, lower_bounds: Array, upper_bounds: Array
) -> Solution:
    """Minimize the sum of squares from the parameters `initial`, which must have a scale of about 1, within bounds.

    `compute_residuals` maps an array (candidates, parameters) to an array (candidates, residuals).

    >>> bounds = np.full(2, 5.0)
    >>> minimize_squares(lambda rows: np.exp(rows) - [1, np.e], np.ones(2), -bounds, bounds).parameters.round(4) + 0
    array([0., 1.])
    """
    parameters = initial
    residuals = compute_residuals(parameters[None])[0]
    offsets = _DIFFERENCE_STEP * np.eye(len(parameters))
    for _ in range(_MAX_ITERATION_COUNT):
        jacobian = (compute_residuals(parameters + offsets) - residuals) / _DIFFERENCE_STEP
        curvatures, axes = np.linalg.eigh(jacobian @ jacobian.T)
        if curvatures[-1] <= np.finfo(float).eps ** 2:
            break
        steps = (jacobian @ residuals @ axes / (curvatures + curvatures[-1] * _RELATIVE_DAMPINGS[:, None])) @ axes.T
        candidates = np.clip(parameters - steps, lower_bounds, upper_bounds)
        candidate_residuals = compute_residuals(candidates)
        costs = (candidate_residuals**2).sum(axis=1)
        best_index = costs.argmin()
        if costs[best_index] >= (1 - _RELATIVE_TOLERANCE) * (residuals @ residuals):
            break
        parameters = candidates[best_index]
        residuals = candidate_residuals[best_index]
    return Solution(parameters, residuals)
