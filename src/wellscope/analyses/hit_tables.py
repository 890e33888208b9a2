"""The `hits` table, its parts by method, and its aggregate over doses."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from wellscope.analyses.b_scores import compute_b_scores
from wellscope.analyses.dataset import WellDataset, compute_group_means
from wellscope.analyses.drivers import describe_drivers
from wellscope.analyses.evidence import Kind, combine_evidence
from wellscope.analyses.measures import LIBRARY_Z_SCORE_METHOD, TreatmentScores
from wellscope.analyses.preparation import PreparedScreen
from wellscope.analyses.verdicts import HIT, NOT_TESTABLE, TOXIC, Verdicts
from wellscope.core.arrays import Array
from wellscope.stats.testing import benjamini_hochberg

_KINDS: tuple[Kind, ...] = ("readout", "count", "morphology")


def build_hit_table(screen: PreparedScreen, verdicts: Verdicts) -> pl.DataFrame:
    """Return one row for each treatment of `verdicts`, with its call, its evidence and its effects."""
    dataset = screen.by_well.dataset
    treatments = verdicts.treatments
    untested = TreatmentScores.create_untested(len(treatments))
    primary = next((result for result in verdicts.scores if result.method), untested)
    by_name = {item.name: result for item, result in zip(verdicts.evidence, verdicts.scores, strict=True)}
    readout_values = screen.readout.corrected_values if screen.readout else np.full(len(dataset.wells), np.nan)
    drivers = np.full(len(treatments), None, object)
    active_indices = np.flatnonzero(verdicts.is_active)
    drivers[active_indices] = describe_drivers(screen.by_well, [treatments[index] for index in active_indices])
    viability_limits = _compute_viability_limits(dataset, verdicts, by_name.get("count", untested))
    has_verdict = pl.Series(verdicts.calls != NOT_TESTABLE)
    return _describe_treatments(dataset, verdicts).with_columns(
        n_wells=np.array([len(indices) for indices in treatments], np.int64),
        method=_build_text_column(primary.methods).fill_null(NOT_TESTABLE),
        score=_compute_scores(screen, primary, treatments),
        p_value=verdicts.p_values,
        q_value=verdicts.q_values,
        viability=verdicts.viability,
        hit=pl.when(has_verdict).then(pl.Series(verdicts.calls == HIT)),
        toxic=pl.when(pl.Series(np.isfinite(verdicts.viability))).then(pl.Series(verdicts.calls == TOXIC)),
        call=verdicts.calls,
        readout_value=compute_group_means(readout_values, treatments),
        drivers=_build_text_column(drivers),
        active=pl.when(has_verdict).then(pl.Series(verdicts.is_active)),
        evidence=_build_text_column(_describe_evidence(verdicts, dataset.settings.hits.fdr)),
        **_name_effects("readout_effect", by_name.get("readout", untested).effects),
        viability_low=viability_limits[:, 0],
        viability_high=viability_limits[:, 1],
        **_name_effects("morphology_effect", by_name.get("morphology", untested).effects),
        **{f"{kind}_q": _compute_kind_q_values(verdicts, kind) for kind in _KINDS},
        reason=_build_text_column(verdicts.reasons),
    )


def sort_hits(hits: pl.DataFrame) -> pl.DataFrame:
    """Return `hits` with the hits first, then the toxic rows, each by decreasing absolute score."""
    return hits.sort(
        pl.col("hit").fill_null(False),
        pl.col("toxic").fill_null(False),
        pl.col("score").abs().fill_nan(None),
        descending=True,
        nulls_last=True,
        maintain_order=True,
    )


def build_method_table(dataset: WellDataset, verdicts: Verdicts, tests: Mapping[str, TreatmentScores]) -> pl.DataFrame:
    """Return what each of `tests`, by its name, would call alone, followed by the verdicts as the method `combined`."""
    metadata = _describe_treatments(dataset, verdicts)
    parts = [
        metadata.with_columns(
            method=pl.lit(name),
            score=test.scores,
            p_value=test.p_values,
            hit=(benjamini_hochberg(test.p_values) < dataset.settings.hits.fdr) & (verdicts.calls != TOXIC),
        )
        for name, test in tests.items()
    ]
    combined = parts[0].with_columns(method=pl.lit("combined"), p_value=verdicts.p_values, hit=verdicts.calls == HIT)
    return pl.concat([*parts, combined])


def build_compound_table(dataset: WellDataset, verdicts: Verdicts, hits: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each dose series in `hits`, whose rows are those of `verdicts`. It is active if any dose is."""
    doses = hits.with_columns(_p_value=verdicts.series_p_values, _q_value=verdicts.series_q_values)
    keys = [column for column in dataset.series_columns if column != "unit"]
    compounds = doses.group_by(*keys, "unit", maintain_order=True).agg(
        doses=pl.len(),
        lowest_hit_dose=pl.col("dose").filter("hit").min(),
        p_value=pl.col("_p_value").first(),
        any_dose_below_p_001=pl.col("p_value").min() < 0.01,
        q_value=pl.col("_q_value").first(),
        active=pl.when(pl.col("active").count() > 0).then(pl.col("active").any()),
        lowest_toxic_dose=pl.col("dose").filter("toxic").min(),
    )
    return compounds.select(*keys, "doses", "lowest_hit_dose", pl.exclude(*keys, "doses", "lowest_hit_dose"))


def _compute_scores(screen: PreparedScreen, primary: TreatmentScores, treatments: list[Array]) -> Array:
    """A library's readout is scored as other programs do it, by its mean B-score, where the layout allows."""
    if screen.readout and primary.method == LIBRARY_Z_SCORE_METHOD and screen.by_well.method == "bscore":
        b_scores = compute_b_scores(screen.by_well.dataset, screen.readout.values[:, None])
        return compute_group_means(b_scores[:, 0], treatments)
    return primary.scores


def _describe_treatments(dataset: WellDataset, verdicts: Verdicts) -> pl.DataFrame:
    return dataset.wells.select(dataset.treatment_columns)[verdicts.first_indices]


def _build_text_column(values: Array) -> pl.Series:
    return pl.Series(values.tolist(), dtype=pl.String)


def _name_effects(name: str, effects: Array) -> dict[str, Array]:
    return {name: effects[:, 0], f"{name}_low": effects[:, 1], f"{name}_high": effects[:, 2]}


def _compute_viability_limits(dataset: WellDataset, verdicts: Verdicts, count: TreatmentScores) -> Array:
    """Return the 95% interval of each treatment's viability, from that of its effect on the count."""
    has_ratio = dataset.viability > 0
    baselines = np.divide(dataset.density, dataset.viability, out=np.full(len(has_ratio), np.nan), where=has_ratio)
    baseline = np.median(baselines[has_ratio]) if has_ratio.any() else np.nan
    margins = (count.effects[:, 1:] - count.effects[:, :1]) / baseline
    return np.asarray(np.maximum(verdicts.viability[:, None] + margins, 0))


def _compute_kind_q_values(verdicts: Verdicts, kind: Kind) -> Array:
    """No evidence that counts toward the verdict is more significant than the verdict."""
    indices = [index for index, item in enumerate(verdicts.evidence) if item.kind == kind]
    evidence, scores = [verdicts.evidence[index] for index in indices], [verdicts.scores[index] for index in indices]
    equally_weighted = [replace(item, weight=1) for item in evidence]
    q_values = benjamini_hochberg(combine_evidence(equally_weighted, scores, len(verdicts.treatments)))
    return np.maximum(q_values, verdicts.q_values) if any(item.weight for item in evidence) else q_values


def _describe_evidence(verdicts: Verdicts, false_discovery_rate: float) -> Array:
    """Name the significant measures of each active treatment, or else its strongest, with their directions."""
    descriptions = np.full(len(verdicts.treatments), None, object)
    tested = [(item, result) for item, result in zip(verdicts.evidence, verdicts.scores, strict=True) if item.weight]
    tested.sort(key=lambda pair: _KINDS.index(pair[0].kind))
    q_values = np.nan_to_num([benjamini_hochberg(result.p_values) for _, result in tested], nan=np.inf)
    for index in np.flatnonzero(verdicts.is_active):
        names = ["count down"] if verdicts.calls[index] == TOXIC else []
        if verdicts.q_values[index] < false_discovery_rate:
            limit = max(false_discovery_rate, q_values[:, index].min())
            for (item, result), q_value in zip(tested, q_values[:, index], strict=True):
                if q_value <= limit:
                    direction = " up" if result.scores[index] > 0 else " down"
                    names.append(item.name + direction if item.measure.z_scores.shape[1] == 1 else item.name)
        descriptions[index] = ", ".join(dict.fromkeys(names))
    return descriptions
