"""Metrics of the separation between two sets of control wells."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from wellscope.core.arrays import Array, compute_scaled_mad


class Separation(NamedTuple):
    """The dimensionless metrics that `separation` returns. An undefined metric is NaN.

    >>> separation(np.array([9, 10, 11]), np.array([1, 2, 3])).signal_to_background
    5.0
    """

    z_prime: float
    """Zhang et al. (1999)."""
    z_prime_low: float
    """With `z_prime_high`, a 95% confidence interval that assumes normally distributed wells."""
    z_prime_high: float
    robust_z_prime: float
    """Z' from medians and scaled median absolute deviations."""
    ssmd: float
    """The strictly standardized mean difference."""
    cv_control: float
    """With `cv_negative`, the coefficients of variation, as fractions."""
    cv_negative: float
    signal_to_background: float
    """The mean of the control over the mean of the negative control."""


def separation(control: Array, negative: Array) -> Separation:
    """Measure how well a control is separated from the negative control.

    Parameters
    ----------
    control, negative
        The values of at least two wells of each, in the same unit. Standard deviations divide by n - 1.

    Returns
    -------
    A `Separation`. Its Z' values are NaN if the means are equal.

    >>> separation(np.array([11, 12, 13]), np.array([-1, 0, 1])).z_prime
    0.5
    """
    control = np.asarray(control, float)
    negative = np.asarray(negative, float)
    means = np.array([control.mean(), negative.mean()])
    stds = np.array([control.std(ddof=1), negative.std(ddof=1)])
    counts = np.array([len(control), len(negative)])
    difference = means[0] - means[1]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        width = 3 * stds.sum() / abs(difference)
        # The delta method on log(width) keeps the interval below 1. The degrees of freedom are Satterthwaite's.
        log_variances = stds**2 / (2 * (counts - 1)) / stds.sum() ** 2 + stds**2 / counts / difference**2
        degrees_of_freedom = log_variances.sum() ** 2 / (log_variances**2 / (counts - 1)).sum()
        interval_factor = np.exp(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(log_variances.sum()))
        mad_sum = compute_scaled_mad(control) + compute_scaled_mad(negative)
        robust_width = 3 * mad_sum / abs(np.median(control) - np.median(negative))
        metrics = Separation(
            z_prime=1 - width,
            z_prime_low=1 - width * interval_factor,
            z_prime_high=1 - width / interval_factor,
            robust_z_prime=1 - float(robust_width),
            ssmd=difference / np.hypot(*stds),
            cv_control=stds[0] / abs(means[0]),
            cv_negative=stds[1] / abs(means[1]),
            signal_to_background=means[0] / means[1],
        )
    return Separation(*(float(value) if np.isfinite(value) else np.nan for value in metrics))
