"""The three kinds of evidence on a treatment (its readout, its object count, its morphology), and their combination."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.measures import Measure, TreatmentScores, build_value_measure, score_measure
from wellscope.analyses.normalized import COUNT_ROLES, NormalizedProfiles
from wellscope.analyses.readout import DISTANCE_READOUT, Readout
from wellscope.core.arrays import Array
from wellscope.stats.testing import combine_p_values

type Kind = Literal["readout", "count", "morphology"]

_WEIGHTS: dict[Kind, float] = {"readout": 0.4, "morphology": 0.4, "count": 0.2}
"""The fraction of the false discovery rate that each kind may spend."""
_NAMED_READOUT_WEIGHTS: dict[Kind, float] = {"readout": 0.7, "morphology": 0.2, "count": 0.1}
_METHOD_KINDS: dict[str | None, Kind] = {"mahalanobis": "morphology", "readout": "readout"}
_MAX_SEPARATE_COUNT_FEATURES = 6
"""More count features than this are tested as one vector."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """One measure that is tested, and its weight in the combined p-value."""

    kind: Kind
    name: str
    measure: Measure
    weight: float


def collect_evidence(normalized: NormalizedProfiles, readout: Readout | None) -> list[Evidence]:
    """Return what the wells offer, in order of precedence: the first that can be tested gives `score` and `method`."""
    dataset = normalized.dataset
    counts = _build_count_measures(dataset)
    measures: dict[Kind, dict[str, Measure]] = {"readout": {}, "morphology": {}, "count": counts}
    if readout and readout.name != DISTANCE_READOUT:
        transform = "sqrt" if readout.measures_viability else "log" if readout.unit == "count" else "linear"
        measure = counts.get(readout.name) or build_value_measure(dataset, readout.values[:, None], transform)
        measures["readout"] = {"readout": measure}
    columns = normalized.phenotypic_columns
    is_only_readout = readout is not None and [normalized.feature_names[column] for column in columns] == [readout.name]
    if normalized.has_morphology and not is_only_readout:
        measures["morphology"] = {"morphology": normalized.morphology}

    is_readout_named = bool(dataset.settings.readout) or dataset.traits.is_readout_fixed
    weights = _NAMED_READOUT_WEIGHTS if is_readout_named else _WEIGHTS
    kinds: list[Kind] = ["readout", "morphology", "count"] if is_readout_named else ["morphology", "readout", "count"]
    method = dataset.settings.hits.method
    if method is None and dataset.settings.readout:
        method = "readout" if measures["readout"] else "mahalanobis"
    if selected_kind := _METHOD_KINDS.get(method):
        kinds = sorted(kinds, key=lambda kind: kind != selected_kind)
        weights = {kind: float(kind == selected_kind or not measures[selected_kind]) for kind in kinds}
    return [
        Evidence(kind, name, measure, weights[kind] / len(measures[kind]))
        for kind in kinds
        for name, measure in measures[kind].items()
    ]


def score_evidence(
    evidence: Sequence[Evidence], treatments: Sequence[Array], is_control: Array
) -> list[TreatmentScores]:
    """Test each of `evidence`: in a library against its samples, else against the wells where `is_control` is true."""
    results: dict[Measure, TreatmentScores] = {}
    for measure in dict.fromkeys(item.measure for item in evidence):
        is_library = measure.dataset.is_library
        results[measure] = score_measure(measure, treatments, is_control, is_against_samples=is_library)
        if is_library and results[measure].method is None:
            results[measure] = score_measure(measure, treatments, is_control, is_against_samples=False)
    return [results[item.measure] for item in evidence]


def combine_evidence(evidence: Sequence[Evidence], scores: Sequence[TreatmentScores], treatment_count: int) -> Array:
    """Return each treatment's p-value for having any effect; NaN if nothing could be tested."""
    p_values = np.array([result.p_values for result in scores]).reshape(len(scores), treatment_count)
    return combine_p_values(p_values.T, np.array([item.weight for item in evidence]))


def _build_count_measures(dataset: WellDataset) -> dict[str, Measure]:
    """Return the object count, and the other counts and totals that are not multiples of an earlier one."""
    columns = {"count": dataset.density}
    columns |= {
        feature.name: dataset.values[:, index].astype(float)
        for index, feature in enumerate(dataset.features)
        if feature.role in COUNT_ROLES
    }
    distinct: dict[str, Array] = {}
    for name, values in columns.items():
        if np.nansum(values) > 0 and not any(_is_proportional(values, other) for other in distinct.values()):
            distinct[name] = values
    groups = {name: values[:, None] for name, values in distinct.items()}
    if len(groups) > _MAX_SEPARATE_COUNT_FEATURES:
        first_name, *other_names = groups
        groups = {first_name: groups[first_name], "totals": np.hstack([groups[name] for name in other_names])}
    return {name: build_value_measure(dataset, values, "sqrt") for name, values in groups.items()}


def _is_proportional(values: Array, other_values: Array) -> bool:
    return np.allclose(values / np.nansum(values), other_values / np.nansum(other_values), 1e-4, 0, equal_nan=True)
