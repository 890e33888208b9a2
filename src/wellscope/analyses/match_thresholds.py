"""The similarity that a treatment must exceed to be given the mechanism of its nearest reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wellscope.analyses.similarities import WhitenedSimilarities
from wellscope.core.arrays import Array
from wellscope.stats.neighbors import estimate_null_similarity

_FALSE_MATCH_RATE = 0.05
_INACTIVE_FALSE_MATCH_RATE = 0.01
"""For a treatment that the hit test does not find, the match is the only evidence of a phenotype."""
_SUFFICIENT_SIMILARITY = 0.7
"""For an active treatment, the upper limit of the null similarity. With few features, that approaches 1."""
_MIN_COHESION_FRACTION = 0.6
"""The fraction of the similarity that is typical between compounds of one mechanism that a match requires."""


@dataclass(frozen=True, eq=False)
class MatchThresholds:
    """A match must exceed what noise attains, and be comparable to the matches within known mechanisms."""

    null_similarities: Array
    """For each treatment."""
    cohesion: float
    """The median similarity of a reference to the nearest other compound of its mechanism; 0 if none has one."""
    attenuations: Array
    """For each treatment, the factor by which noise lowers its similarities; 1 unless it is active."""

    @classmethod
    def fit(
        cls,
        similarities: WhitenedSimilarities,
        mechanisms: Array,
        is_reference: Array,
        *,
        is_active: Array,
        is_inactive: Array,
        feature_count: int,
    ) -> Self:
        """Estimate the thresholds of one condition.

        `is_reference` has shape (queries, references). A treatment that was not tested is neither `is_active` nor
        `is_inactive`.
        """
        is_used = is_reference.any(axis=0)
        null_similarity, inactive_null_similarity = (
            estimate_null_similarity(similarities.null_values[:, is_used], mechanisms[is_used], feature_count, rate)
            for rate in (_FALSE_MATCH_RATE, _INACTIVE_FALSE_MATCH_RATE)
        )
        null_similarities = np.select(
            [is_active, is_inactive],
            [min(null_similarity, _SUFFICIENT_SIMILARITY), inactive_null_similarity],
            null_similarity,
        )
        is_same_mechanism = is_reference & is_used[:, None] & (mechanisms[:, None] == mechanisms)
        best_matches = similarities.values.max(axis=1, where=is_same_mechanism, initial=0)
        best_matches = best_matches[is_same_mechanism.any(axis=1)]
        cohesion = float(np.median(best_matches)) if len(best_matches) else 0.0
        return cls(null_similarities, cohesion, np.where(is_active, np.sqrt(similarities.signal_fractions), 1))

    def compute_thresholds(self, query_index: int) -> Array:
        """Return the threshold of treatment `query_index` with each treatment as its reference."""
        expected_similarities = self.cohesion * self.attenuations[query_index] * self.attenuations
        return np.asarray(
            np.maximum(self.null_similarities[query_index], _MIN_COHESION_FRACTION * expected_similarities)
        )
