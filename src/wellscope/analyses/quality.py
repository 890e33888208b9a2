"""Assay quality: the separation of each kind of control from the negative controls, on each plate."""

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.plate_quality import assess_plates
from wellscope.analyses.preparation import PreparedScreen
from wellscope.analyses.readout import COUNT_READOUT, Readout, compute_uncorrected_readout, resolve_readout
from wellscope.analyses.result import AnalysisResult
from wellscope.core.arrays import group_indices_by_code
from wellscope.core.diagnostics import DiagnosticLog
from wellscope.errors import format_list
from wellscope.plates.design import EMPTY, NEGATIVE, POSITIVE, SAMPLE
from wellscope.stats.separation import Separation, separation
from wellscope.stats.testing import compute_welch_t

_MAX_FEATURE_COUNT = 40
"""Up to this many features, each gets its own Z'."""
_MIN_CONTROL_COUNT = 2
_MIN_REVERSED_T = 4


def assess_quality(inputs: AnalysisInput) -> AnalysisResult:
    """Return `plates`, and `quality` if a plate has two negative control wells and two of another control."""
    readouts = _list_readouts(inputs.screen)
    plate_result = assess_plates(inputs.screen.by_well, readouts[0] if readouts else None)
    table = _build_separation_table(inputs.screen.by_well, readouts)
    if table.is_empty():
        reason = "Z' takes at least two negative and two other control wells on a plate."
        return AnalysisResult(plate_result.tables, diagnostics=plate_result.diagnostics, skip_reason=reason)
    log = DiagnosticLog()
    overlapping = table.filter(~(pl.col("z_prime") > 0), control=POSITIVE, readout=readouts[0].name)
    if len(overlapping):
        plates = format_list(overlapping["plate"].unique(maintain_order=True), 6)
        log.add_note(f"The controls overlap (Z' is not above 0) on {plates}.", warning=True)
    if swapped_plates := _find_reversed_plates(inputs.dataset, readouts[0]):
        log.add_note(
            f"The positive controls differ from the negative ones in the opposite direction on"
            f" {format_list(swapped_plates, 6)}. Check the plate map, or whether the plate was turned round.",
            warning=True,
        )
    return plate_result.merge(AnalysisResult({"quality": table}, diagnostics=log))


def _find_reversed_plates(dataset: WellDataset, readout: Readout) -> list[str]:
    """Return the plates whose controls differ clearly, but in the direction that fewer than half of the plates show."""
    plates, t_values = [], []
    for indices in group_indices_by_code(np.where(np.isfinite(readout.values), dataset.plate_ids, -1)):
        positive, negative = (
            readout.values[indices[mask[indices]], None] for mask in (dataset.is_positive, dataset.is_negative)
        )
        if min(len(positive), len(negative)) >= _MIN_CONTROL_COUNT:
            plates.append(dataset.wells["plate"][int(indices[0])])
            t_values.append(compute_welch_t(positive, negative)[0])
    majority_sign = np.sign(np.sign(t_values).sum()) or np.sign(t_values[:1]).sum()
    return [plate for plate, t in zip(plates, t_values, strict=True) if t * majority_sign < -_MIN_REVERSED_T]


def _list_readouts(screen: PreparedScreen) -> list[Readout]:
    """Return the screen's readout, then the object count, then each feature if they are few."""
    dataset = screen.by_well.dataset
    names = [COUNT_READOUT] if np.isfinite(dataset.density).any() else []
    if len(dataset.features) <= _MAX_FEATURE_COUNT:
        names += dataset.feature_names
    readouts = [screen.readout] if screen.readout else []
    primary_name = screen.readout.name if screen.readout else None
    return readouts + [resolve_readout(screen.by_well, name, "readout") for name in names if name != primary_name]


def _build_separation_table(normalized: NormalizedProfiles, readouts: list[Readout]) -> pl.DataFrame:
    """Z' is that of the values as measured, with every control; `corrected_z_prime` is after the well model."""
    dataset = normalized.dataset
    roles = dataset.wells["role"].unique(maintain_order=True)
    control_roles = [role for role in roles if role not in (NEGATIVE, SAMPLE, EMPTY)]
    control_roles.sort(key=lambda role: role != POSITIVE)
    role_masks = {role: dataset.has_role(role) for role in control_roles}
    key_columns = list(dict.fromkeys(["plate", *dataset.group_by]))
    groups = group_indices_by_code(factorize_columns(dataset.wells, key_columns))
    keys = dataset.describe_groups(groups, key_columns).rows()
    rows = []
    for readout in readouts:
        values = compute_uncorrected_readout(normalized, readout)
        for key, group_indices in zip(keys, groups, strict=True):
            indices = group_indices[np.isfinite(values[group_indices])]
            negatives = indices[dataset.is_negative[indices]]
            for role, has_role in role_masks.items():
                controls = indices[has_role[indices]]
                if min(len(controls), len(negatives)) < _MIN_CONTROL_COUNT:
                    continue
                metrics = separation(values[controls], values[negatives])
                corrected = separation(readout.corrected_values[controls], readout.corrected_values[negatives])
                if readout.weights:
                    # The zero of a linear score is arbitrary, so ratios to its mean are undefined.
                    metrics = metrics._replace(cv_control=np.nan, cv_negative=np.nan, signal_to_background=np.nan)
                rows.append((*key, role, readout.name, *metrics, len(controls), len(negatives), corrected.z_prime))
    columns = [*key_columns, "control", "readout", *Separation._fields, "n_control", "n_negative", "corrected_z_prime"]
    return pl.DataFrame(rows, schema=columns, orient="row", infer_schema_length=None)


QUALITY = Analysis(assess_quality)
