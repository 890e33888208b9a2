"""Student's t-test of one treatment against the negative controls, for experiments too small to estimate a null."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from wellscope.analyses.dataset import WellDataset
from wellscope.core.arrays import Array, compute_nanmean, group_indices_by_code
from wellscope.stats.testing import compute_pooled_variance, compute_two_sided_p_value


@dataclass(frozen=True, eq=False)
class TTest:
    """Arrays with one entry for each feature; NaN where there are too few wells."""

    differences: Array
    standard_errors: Array
    degrees_of_freedom: int

    @property
    def t_values(self) -> Array:
        """The differences over their standard errors."""
        return np.asarray(self.differences / self.standard_errors)

    @property
    def p_values(self) -> Array:
        """Two-sided."""
        return compute_two_sided_p_value(self.t_values, self.degrees_of_freedom)

    @property
    def margins(self) -> Array:
        """Half the width of each difference's 95% interval."""
        return np.asarray(self.standard_errors * stdtrit(self.degrees_of_freedom, 0.975))


def compare_with_controls(dataset: WellDataset, well_indices: Array, control_indices: Array, values: Array) -> TTest:
    """Test each column of `values`: the rows `well_indices` against those `control_indices` that share their blocks.

    If the wells span several experiments, and any has more than one of them, the experiments are the replicates.
    """
    control_indices = control_indices[np.isin(dataset.blocks[control_indices], dataset.blocks[well_indices])]
    experiment_ids = dataset.experiment_ids
    experiments = [well_indices[indices] for indices in group_indices_by_code(experiment_ids[well_indices])]
    if 1 < len(experiments) < len(well_indices):
        differences = []
        for indices in experiments:
            paired_indices = control_indices[experiment_ids[control_indices] == experiment_ids[indices[0]]]
            if not len(paired_indices):
                paired_indices = control_indices
            differences.append(values[indices].mean(axis=0) - compute_nanmean(values[paired_indices]))
        variances = _floor_variances(np.var(differences, axis=0, ddof=1), values)
        return TTest(np.mean(differences, axis=0), np.sqrt(variances / len(differences)), len(differences) - 1)
    sample, controls = values[well_indices], values[control_indices]
    degrees_of_freedom = len(sample) - 1 + len(controls) - len(set(dataset.blocks[control_indices]))
    if len(controls) < 2 or degrees_of_freedom < 1:
        undefined = np.full(values.shape[1], np.nan)
        return TTest(undefined, undefined, 1)
    pooled_variances = compute_pooled_variance(sample, controls, degrees_of_freedom)
    variances = _floor_variances(pooled_variances, values) * (1 / len(sample) + 1 / len(controls))
    return TTest(sample.mean(axis=0) - controls.mean(axis=0), np.sqrt(variances), degrees_of_freedom)


def _floor_variances(variances: Array, values: Array) -> Array:
    """Where the wells agree exactly, as counts of 0 do, use the variance of rounding to the smallest step."""
    floored = variances.copy()
    for column in np.flatnonzero(variances <= 0):
        steps = np.diff(np.unique(values[np.isfinite(values[:, column]), column]))
        floored[column] = steps.min() ** 2 / 12 if len(steps) else np.nan
    return floored
