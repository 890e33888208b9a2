"""Messages on which tests a design supports."""

from math import comb
from typing import TYPE_CHECKING

import numpy as np

from wellscope.core.arrays import group_indices_by_code
from wellscope.core.diagnostics import Diagnostic, DiagnosticLog
from wellscope.errors import format_count, format_list
from wellscope.plates.design import NEGATIVE, POSITIVE

if TYPE_CHECKING:
    from wellscope.analyses.design_index import DesignIndex

MIN_MULTIVARIATE_CONTROL_COUNT = 8
"""Negative control wells that a test of all features at once requires."""
MIN_T_TEST_CONTROL_COUNT = 2
"""Negative control wells that a t-test of one readout requires."""
_MAX_PERMUTATION_P_VALUE = 0.01
"""If a permutation test could not reach this p-value, a note states the assumption of normality."""


def check_design(design: DesignIndex) -> list[Diagnostic]:
    """Return a description of `design`, followed by a message for each of its limitations."""
    is_first_time_point = (design.wells["time"] == design.wells["time"][0]).to_numpy()
    is_negative = design.has_role(NEGATIVE) & is_first_time_point
    is_positive = design.has_role(POSITIVE) & is_first_time_point
    treatments = group_indices_by_code(np.where(is_first_time_point, design.treatment_ids, -1))
    replicate_count = int(np.median([len(indices) for indices in treatments])) if treatments else 0

    log = DiagnosticLog()
    if (design.wells["treatment"] == design.wells["well"]).all():
        log.add_note("No plate map says what is in the wells, so each counts as a treatment of its own.")
    else:
        log.add_note(
            f"{format_count(len(treatments), 'treatment')}, typically in {format_count(replicate_count, 'well')} each;"
            f" {is_negative.sum()} negative and {is_positive.sum()} positive control wells."
        )
    if design.is_library:
        log.add_note("As in a single-dose library, each treatment is scored against the others on its plate.")
    elif treatments and not is_negative.any():
        log.add_note("Without negative controls there are no hits, but wells are still mapped and clustered.")
    elif treatments:
        control_counts = np.bincount(design.condition_ids, is_negative)
        min_control_count = int(control_counts[design.condition_ids[design.treatment_ids >= 0]].min())
        log += _check_control_count(min_control_count, replicate_count)
    if treatments and not is_positive.any():
        log.add_note("There are no positive controls, so Z' cannot say whether the assay worked.")
    if design.position_confounded_columns:
        log.add_note(
            f"The layout ties {format_list(design.position_confounded_columns)} to rows or columns, so position"
            " is told from treatment only as far as the controls and the inactive samples allow.",
            warning="treatment" in design.position_confounded_columns and not design.has_dose_series,
        )
    return log.notes


def _check_control_count(control_count: int, replicate_count: int) -> DiagnosticLog:
    """`control_count` is the smallest number of negative control wells in any condition that has samples."""
    log = DiagnosticLog()
    if control_count < MIN_T_TEST_CONTROL_COUNT:
        log.add_note(
            "Hits are not testable without at least two negative control wells in each condition.", warning=True
        )
        return log
    if control_count < MIN_MULTIVARIATE_CONTROL_COUNT:
        log.add_note(
            f"{control_count} negative controls are too few to test all features at once, which takes"
            f" {MIN_MULTIVARIATE_CONTROL_COUNT}. Hits come from a t-test on one readout.",
            warning=True,
        )
    min_p_value = 1 / comb(control_count + replicate_count, control_count)
    if min_p_value > _MAX_PERMUTATION_P_VALUE:
        log.add_note(
            f"With so few wells, p-values below {min_p_value:.2g} rest on the wells being normally distributed."
        )
    return log
