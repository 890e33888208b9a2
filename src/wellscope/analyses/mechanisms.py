"""Mechanism prediction from the nearest annotated treatments. No step before the lookup reads the annotations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput, Dependency, Requirement
from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.match_thresholds import MatchThresholds
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.similarities import compute_euclidean_similarities, compute_whitened_similarities
from wellscope.core.arrays import Array, group_indices_by_code
from wellscope.stats.neighbors import NO_MATCH_LABEL, Prediction, predict_mechanism_by_vote, predict_nearest_mechanism

NOT_ASSESSABLE = "not assessable"
_VOTER_COUNT = 21
"""The neighbors that vote in Caie et al. (2010)."""
_LISTED_NEIGHBOR_COUNT = 5
_ACCURACY_COLUMNS = {"same compound left out": "correct", "same compound and batch left out": "correct_other_batch"}


def predict_mechanisms(inputs: AnalysisInput) -> AnalysisResult:
    """Return `mechanisms`, `neighbours` and `mechanism_accuracy`. References are other compounds of one condition."""
    dataset = inputs.dataset
    treatments = dataset.group_treatments(dataset.has_profile & dataset.has_reference)
    condition_ids = dataset.condition_ids[[indices[0] for indices in treatments]]
    hits = inputs.upstream_tables["hits"]["hits"]
    prediction_parts, neighbor_parts = [], []
    for members in group_indices_by_code(condition_ids):
        condition_treatments = [treatments[index] for index in members]
        predictions, neighbors = _predict_condition(inputs.screen.by_well, condition_treatments, hits)
        prediction_parts.append(predictions)
        neighbor_parts.append(neighbors)
    table = pl.concat(prediction_parts)
    accuracy_rows = [
        (test, table[column].sum(), table[column].count())
        for test, column in _ACCURACY_COLUMNS.items()
        if table[column].count()
    ]
    schema = {"test": pl.String, "correct": pl.Int64, "of": pl.Int64}
    accuracy = pl.DataFrame(accuracy_rows, schema=schema, orient="row")
    tables = {"mechanisms": table, "neighbours": pl.concat(neighbor_parts), "mechanism_accuracy": accuracy}
    return AnalysisResult(tables)


def _predict_condition(
    normalized: NormalizedProfiles, treatments: list[Array], hits: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows of `mechanisms` and of `neighbours` for the treatments of one condition."""
    dataset = normalized.dataset
    metadata = dataset.describe_groups(treatments, [*dataset.treatment_columns, "mechanism"])
    mechanisms = metadata["mechanism"].fill_null("").to_numpy().astype(str)
    compounds = metadata["treatment"].fill_null("").to_numpy().astype(str)
    activity = _find_activity(metadata, hits, dataset.treatment_columns)
    is_inactive = (~activity).fill_null(False).to_numpy()
    # These masks have shape (queries, references).
    is_reference = (mechanisms != "") & (compounds[:, None] != compounds)
    uses_vote = dataset.settings.mechanisms.method == "caie"
    if uses_vote:
        similarities = compute_euclidean_similarities(normalized, treatments)
    else:
        whitened = compute_whitened_similarities(normalized, treatments, is_inactive)
        similarities = whitened.values
        thresholds = MatchThresholds.fit(
            whitened,
            mechanisms,
            is_reference & ~is_inactive,
            is_active=activity.fill_null(False).to_numpy(),
            is_inactive=is_inactive,
            feature_count=normalized.feature_count,
        )

    def predict_treatment(index: int, is_allowed: Array) -> Prediction:
        if uses_vote:
            prediction = predict_mechanism_by_vote(similarities[index], mechanisms, is_allowed, _VOTER_COUNT)
            is_unmatched = is_inactive[index]
        else:
            # An inactive reference has no phenotype to resemble.
            is_eligible = is_allowed & ~is_inactive
            prediction = predict_nearest_mechanism(
                similarities[index], mechanisms, is_eligible, thresholds.compute_thresholds(index)
            )
            is_unmatched = not is_eligible.any()
        if is_unmatched and is_allowed.any():
            return replace(prediction, mechanism=NO_MATCH_LABEL, certainty=np.nan)
        return prediction

    is_other_batch_reference = is_reference & ~_find_shared_batches(dataset, treatments)
    is_same_mechanism = mechanisms[:, None] == mechanisms
    # A mechanism of one batch cannot be predicted from another, so it is neither query nor reference in that test.
    spans_batches = np.isin(mechanisms, mechanisms[(is_other_batch_reference & is_same_mechanism).any(axis=1)])
    predictions = [predict_treatment(index, is_allowed) for index, is_allowed in enumerate(is_reference)]
    other_batch_predictions = [
        predict_treatment(index, is_allowed & spans_batches).mechanism if spans_batches[index] else None
        for index, is_allowed in enumerate(is_other_batch_reference)
    ]
    table = metadata.with_columns(
        predicted=pl.Series([prediction.mechanism for prediction in predictions], dtype=pl.String),
        certainty=pl.Series([prediction.certainty for prediction in predictions], dtype=pl.Float64),
        predicted_other_batch=pl.Series(other_batch_predictions, dtype=pl.String),
    )
    is_assessable = pl.Series((is_reference & is_same_mechanism).any(axis=1))
    table = _score_predictions(table, is_assessable).with_columns(active=activity)
    return table, _build_neighbor_table(metadata, predictions, similarities)


def _find_activity(metadata: pl.DataFrame, hits: pl.DataFrame, keys: list[str]) -> pl.Series:
    """Return whether the treatment of each row of `metadata` is active in `hits`; null where it was not tested."""
    tested = hits.filter(pl.col("p_value").is_not_nan())
    joined = metadata.select(keys).join(tested, on=keys, how="left", nulls_equal=True, maintain_order="left")
    return joined["active"]


def _find_shared_batches(dataset: WellDataset, treatments: list[Array]) -> Array:
    """Return whether each pair of treatments has a batch in common; all true if there are fewer than two batches."""
    treatment_batches = [set(dataset.wells["batch"][indices].drop_nulls()) for indices in treatments]
    batch_names = sorted(set().union(*treatment_batches))
    if len(batch_names) < 2:
        return np.ones((len(treatments), len(treatments)), bool)
    membership = np.array([[name in batches for name in batch_names] for batches in treatment_batches], np.float32)
    return np.asarray(membership @ membership.T > 0)


def _score_predictions(table: pl.DataFrame, is_assessable: pl.Series) -> pl.DataFrame:
    table = table.with_columns(
        correct=pl.when(is_assessable).then(pl.col("predicted") == pl.col("mechanism")),
        correct_other_batch=pl.col("predicted_other_batch") == pl.col("mechanism"),
    )
    return table.with_columns(
        assessment=pl.when(is_assessable)
        .then(pl.col("correct").replace_strict({True: "right", False: "wrong"}, default=None))
        .when(pl.col("mechanism").is_not_null())
        .then(pl.lit(NOT_ASSESSABLE))
    )


def _build_neighbor_table(
    metadata: pl.DataFrame, predictions: Sequence[Prediction], similarities: Array
) -> pl.DataFrame:
    rows = [
        (query_index, neighbor_index, rank)
        for query_index, prediction in enumerate(predictions)
        for rank, neighbor_index in enumerate(prediction.reference_indices[:_LISTED_NEIGHBOR_COUNT], 1)
    ]
    query_indices, neighbor_indices, ranks = np.array(rows, int).reshape(-1, 3).T
    neighbors = metadata[neighbor_indices].select(
        neighbour="treatment", neighbour_dose="dose", neighbour_mechanism="mechanism"
    )
    queries: pl.DataFrame = metadata[query_indices].drop("mechanism")
    return queries.with_columns(*neighbors, rank=ranks, similarity=similarities[query_indices, neighbor_indices])


def _has_mechanisms(dataset: WellDataset) -> bool:
    treatments = dataset.group_treatments(dataset.has_profile & dataset.has_reference)
    mechanisms = dataset.describe_groups(treatments, ["mechanism"])["mechanism"]
    return mechanisms.drop_nulls().n_unique() > 1


def _has_annotated_profiles(inputs: AnalysisInput) -> bool:
    return _has_mechanisms(inputs.dataset) and len(inputs.screen.by_well.phenotypic_columns) > 1


MECHANISMS = Analysis(
    predict_mechanisms,
    requirements=(
        Requirement(
            _has_annotated_profiles,
            "Predicting mechanisms takes a plate map with at least two, and at least two features.",
        ),
    ),
    dependencies=(Dependency("hits", is_needed=lambda screen, tables: _has_mechanisms(screen.by_well.dataset)),),
)
