"""Prediction of mechanisms from the most similar annotated treatments."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from wellscope.core.arrays import Array

NO_MATCH_LABEL = "unlike any reference"
_SOFTMAX_TEMPERATURE = 0.1
"""A mechanism whose nearest member has a cosine similarity lower by this amount has 1/e of the weight."""


@dataclass(frozen=True)
class Prediction:
    """The predicted mechanism of one treatment."""

    mechanism: str | None
    """A mechanism, `NO_MATCH_LABEL`, or None if there is no eligible reference."""
    certainty: float
    """From 0 to 1, or NaN if no mechanism is predicted."""
    reference_indices: Array
    """The indices of the eligible references, the most similar first."""


def compute_cosine_similarities(queries: Array, references: Array) -> Array:
    """Return the cosine similarity of each row of `queries` to each row of `references`; 0 for a row of zeros.

    >>> compute_cosine_similarities(np.array([[2.0, 0.0]]), np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.0]]
    """
    return np.asarray(_normalize_rows(queries) @ _normalize_rows(references).T)


def estimate_null_similarity(null_cosines: Array, mechanisms: Array, feature_count: int, rate: float) -> float:
    """Return the cosine with its nearest reference that a profile of noise exceeds with probability `rate`.

    `null_cosines` has shape (profiles of noise, references), and may have no rows; `mechanisms` are those of the
    references. The result is at least that of isotropic noise in `feature_count` dimensions, with one reference for
    each mechanism.
    """
    degrees_of_freedom = max(feature_count - 1, 1)
    t = stdtrit(degrees_of_freedom, 1 - rate / max(len(set(mechanisms)), 1))
    isotropic_similarity = float(t / np.sqrt(t**2 + degrees_of_freedom))
    if not null_cosines.size:
        return isotropic_similarity
    maxima = null_cosines.max(axis=1)
    return max(isotropic_similarity, float(np.quantile(maxima, 1 - rate, method="weibull")))


def predict_nearest_mechanism(
    similarities: Array, mechanisms: Array, is_eligible: Array, thresholds: Array | float
) -> Prediction:
    """Predict the most similar reference's mechanism, or `NO_MATCH_LABEL` unless it exceeds that one's threshold.

    `similarities`, `mechanisms`, `is_eligible` and `thresholds` (unless a scalar) have one value for each reference.
    The certainty is a softmax over each mechanism's highest similarity and the threshold.
    """
    ranking = _rank_references(similarities, is_eligible)
    if not len(ranking):
        return Prediction(None, np.nan, ranking)
    threshold = np.broadcast_to(thresholds, similarities.shape)[ranking[0]]
    if similarities[ranking[0]] <= threshold:
        return Prediction(NO_MATCH_LABEL, np.nan, ranking)
    nearest_indices = ranking[np.unique(mechanisms[ranking], return_index=True)[1]]
    scores = np.append(similarities[nearest_indices], threshold)
    certainty = 1 / np.exp((scores - scores.max()) / _SOFTMAX_TEMPERATURE).sum()
    return Prediction(str(mechanisms[ranking[0]]), float(certainty), ranking)


def predict_mechanism_by_vote(
    similarities: Array, mechanisms: Array, is_eligible: Array, neighbor_count: int
) -> Prediction:
    """Predict the most frequent mechanism among the `neighbor_count` most similar references (Caie et al. 2010).

    `similarities`, `mechanisms` and `is_eligible` have one value for each reference. The most similar reference
    breaks a tie. The certainty is the fraction of the votes.
    """
    ranking = _rank_references(similarities, is_eligible)
    if not len(ranking):
        return Prediction(None, np.nan, ranking)
    names, best_ranks, votes = np.unique(mechanisms[ranking[:neighbor_count]], return_index=True, return_counts=True)
    index = np.lexsort((best_ranks, -votes))[0]
    return Prediction(str(names[index]), float(votes[index] / votes.sum()), ranking)


def _normalize_rows(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30))


def _rank_references(similarities: Array, is_eligible: Array) -> Array:
    return np.flatnonzero(is_eligible)[np.argsort(-similarities[is_eligible], kind="stable")]
