"""Similarities between the profiles of treatments. `treatments` holds the row indices of each one's wells."""

from dataclasses import dataclass

import numpy as np

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.normalized import NormalizedProfiles
from wellscope.core.arrays import Array
from wellscope.profiles.normalization import apply_asinh_transform
from wellscope.profiles.whitening import Whitener
from wellscope.stats.neighbors import compute_cosine_similarities

_MAX_SAMPLE_SIZE = 1000
_MIN_WHITENING_ROW_COUNT = 4
_FOLD_COUNT = 5
_MIN_NULL_PROFILE_COUNT = 20
_SUFFICIENT_NULL_PROFILE_COUNT = 200
"""No further fold is held out once the null distribution has this many profiles."""
_MIN_STD = 1e-12
"""Prevents division by zero."""


@dataclass(frozen=True, eq=False)
class WhitenedSimilarities:
    """Cosines of whitened mean profiles."""

    values: Array
    """Shape (treatments, treatments)."""
    null_values: Array
    """Shape (null profiles, treatments): of profiles without a phenotype, held out from the whitening.

    A profile has 0 with the treatment whose wells it comes from.
    """
    signal_fractions: Array
    """For each treatment, the fraction of its profile's squared norm that noise does not explain."""


def compute_euclidean_similarities(normalized: NormalizedProfiles, treatments: list[Array]) -> Array:
    """Return the negative Euclidean distances between the standardized median profiles (Caie et al. 2010)."""
    profiles = np.array([np.median(normalized.z_scores[indices], axis=0) for indices in treatments], float)
    profiles /= np.maximum(profiles.std(axis=0), _MIN_STD)
    squared_norms = (profiles**2).sum(axis=1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * profiles @ profiles.T
    return np.asarray(-np.sqrt(np.maximum(squared_distances, 0)))


def compute_whitened_similarities(
    normalized: NormalizedProfiles, treatments: list[Array], is_inactive: Array
) -> WhitenedSimilarities:
    """Return the similarities of `treatments`, which must belong to one condition, and their null distribution.

    The null profiles are the treatments that `is_inactive`, since they share the artifacts of the sample wells. Without
    enough of those they are the negative controls, and without enough of these also the differences between replicates.
    """
    values = apply_asinh_transform(normalized.z_scores.astype(float))
    profiles = np.array([values[indices].mean(axis=0) for indices in treatments])
    well_counts = np.array([len(indices) for indices in treatments])
    inactive_indices = _subsample_indices(np.flatnonzero(is_inactive))
    if len(inactive_indices) < _MIN_NULL_PROFILE_COUNT:
        inactive_indices = inactive_indices[:0]
    inactive_rows = profiles[inactive_indices] * np.sqrt(well_counts[inactive_indices, None])
    controls = values[_select_controls(normalized.dataset, treatments[0][0])]
    # Differences between replicates are noise too, in directions in which the controls may not vary.
    replicated = np.flatnonzero(well_counts > 1)
    residuals = [
        (values[treatments[index]] - profiles[index]) / np.sqrt(1 - 1 / well_counts[index]) for index in replicated
    ]
    noise = np.vstack([inactive_rows, controls, *residuals])
    owners = np.concatenate(
        [inactive_indices, np.full(len(controls), -1), np.repeat(replicated, well_counts[replicated])]
    )
    null_count = len(inactive_rows) or (len(controls) if len(controls) >= _MIN_NULL_PROFILE_COUNT else len(noise))
    null_values, noise_squared_norm = _cross_validate_noise(noise, owners, null_count, profiles)
    whitened = _whiten_profiles(noise, profiles)
    squared_norms = np.maximum((whitened**2).sum(axis=1), _MIN_STD)
    signal_fractions = np.maximum(1 - noise_squared_norm / well_counts / squared_norms, 0)
    return WhitenedSimilarities(compute_cosine_similarities(whitened, whitened), null_values, signal_fractions)


def _select_controls(dataset: WellDataset, well_index: int) -> Array:
    """Return the row indices of the profiled negative controls in the condition of the row `well_index`."""
    is_same_condition = dataset.condition_ids == dataset.condition_ids[well_index]
    return _subsample_indices(np.flatnonzero(dataset.is_negative & dataset.has_profile & is_same_condition))


def _subsample_indices(indices: Array) -> Array:
    return indices[:: len(indices) // _MAX_SAMPLE_SIZE + 1]


def _whiten_profiles(noise: Array, profiles: Array) -> Array:
    return Whitener.fit(noise).whiten_differences(profiles) if len(noise) >= _MIN_WHITENING_ROW_COUNT else profiles


def _cross_validate_noise(noise: Array, owners: Array, null_count: int, profiles: Array) -> tuple[Array, float]:
    """Return the cosines to `profiles` of the first `null_count` rows of `noise`, and their median squared norm.

    Each row is whitened without itself and without the other rows of its owner, an index of `profiles` or -1.
    """
    group_ids = np.where(owners >= 0, owners, len(profiles) + np.arange(len(owners)))
    fold_indices = np.unique(group_ids, return_inverse=True)[1] % _FOLD_COUNT
    cosine_parts = [np.empty((0, len(profiles)))]
    squared_norms: list[float] = []
    for fold_index in np.unique(fold_indices[:null_count]):
        null_indices = _subsample_indices(np.flatnonzero(fold_indices[:null_count] == fold_index))
        whitened = _whiten_profiles(noise[fold_indices != fold_index], np.vstack([profiles, noise[null_indices]]))
        null_profiles = whitened[len(profiles) :]
        cosines = compute_cosine_similarities(null_profiles, whitened[: len(profiles)])
        cosines[owners[null_indices, None] == np.arange(len(profiles))] = 0
        cosine_parts.append(cosines)
        squared_norms.extend((null_profiles**2).sum(axis=1))
        if len(squared_norms) >= _SUFFICIENT_NULL_PROFILE_COUNT:
            break
    return np.vstack(cosine_parts), float(np.median(squared_norms)) if squared_norms else 0.0
