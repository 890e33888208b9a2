"""A Bayesian regression of well values on plate position, which includes only the terms that the wells support.

Each family of terms has a normal prior whose variance is shared by all features. Families are added one at a time,
with the variance that raises the marginal likelihood most (Tipping and Faul 2003): first those common to all plates,
then those that differ between plates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wellscope.core.arrays import Array

LINE_FAMILIES = ("rows", "columns")
_EDGE_DECAY_LENGTHS_WELLS = (1.0, 3.0)
_MIN_LOG_LIKELIHOOD_GAIN = 3.5
"""For a family to be added. Chance exceeds it for about 1 family in 250."""
_MAX_STEP_COUNT = 8
_MIN_DEGREES_OF_FREEDOM = 12
_MIN_PLATE_DEGREES_OF_FREEDOM = 15
"""On the average plate, for plates to have terms of their own. With fewer wells, such terms would fit anything."""
_POSITION_VARIANCES = np.geomspace(0.004, 30, 14)
"""The prior variances that one step tries for a position term, in noise variances."""
_OFFSET_VARIANCES = np.geomspace(0.03, 1e5, 14)
_MIN_UNEXPLAINED_FRACTION = 1e-6


@dataclass(frozen=True)
class TermFamily:
    """Predictors with one prior variance."""

    name: str
    values: Array
    """Shape (wells, terms)."""
    is_offset: bool = False
    """Whether it is a difference between kinds of well, which competes with position but is not removed."""
    log_prior_odds: float = 0.0


@dataclass(frozen=True)
class PlateWells:
    """The rows of one plate, and their weighted deviations from the means of the groups that are compared."""

    indices: Array
    terms: Array
    """Shape (fitted wells, terms)."""
    responses: Array
    """Shape (fitted wells, features)."""
    degrees_of_freedom: int


@dataclass(frozen=True)
class PositionFit:
    """The selected prior variances, one for each term, in noise variances."""

    common_variances: Array
    plate_variances: Array
    family_names: tuple[str, ...]
    """The selected families that describe position."""


def build_position_families(positions: Array) -> list[TermFamily]:
    """Return the terms for the wells at `positions` (wells, 2). The edge is that of the wells in use."""
    lower, upper = positions.min(axis=0), positions.max(axis=0)
    axis_distances = np.minimum(positions - lower, upper - positions)
    edge_distances = axis_distances.min(axis=1, keepdims=True)
    coordinates = (2 * positions - lower - upper) / np.maximum(upper - lower, 1)
    row, column = coordinates.T
    families = [
        TermFamily("the edge", edge_distances == 0),
        *(TermFamily("the edge", np.exp(-edge_distances / length)) for length in _EDGE_DECAY_LENGTHS_WELLS),
        TermFamily("the edge", axis_distances == 0),
        TermFamily("a gradient", coordinates),
        TermFamily("curvature", (row**2 + column**2)[:, None]),
        TermFamily("curvature", np.column_stack([row**2, column**2, row * column])),
    ]
    for name, line_indices in zip(LINE_FAMILIES, positions.T, strict=True):
        families.append(TermFamily(name, line_indices[:, None] == np.unique(line_indices)))
    return families


def fit_position_model(families: Sequence[TermFamily], plates: Sequence[PlateWells], dimension: float) -> PositionFit:
    """Select among `families` on `plates`, whose features are worth `dimension` independent ones."""
    term_count = sum(family.values.shape[1] for family in families)
    degrees_of_freedom = sum(plate.degrees_of_freedom for plate in plates)
    variances = np.zeros((2, term_count))
    if degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM:
        return PositionFit(variances[0], variances[1], ())
    grams, products = _compute_moments(plates)
    total_squares = sum(float(np.vdot(plate.responses, plate.responses)) for plate in plates)
    names: list[str] = []
    common_moments = (grams.sum(axis=0, keepdims=True), products.sum(axis=0, keepdims=True))
    variances[0], explained = _select_families(
        families, *common_moments, total_squares, degrees_of_freedom, dimension, names
    )
    if len(plates) > 1 and degrees_of_freedom >= _MIN_PLATE_DEGREES_OF_FREEDOM * len(plates):
        common_coefficients = _compute_posterior_covariances(common_moments[0], variances[0]) @ common_moments[1]
        products = products - grams @ common_coefficients
        variances[1], _ = _select_families(
            families, grams, products, total_squares - explained, degrees_of_freedom, dimension, names
        )
    return PositionFit(variances[0], variances[1], tuple(dict.fromkeys(names)))


def predict_position_effects(
    fit: PositionFit, plates: Sequence[PlateWells], terms: Array, effects: Array
) -> tuple[Array, Array]:
    """Add the posterior mean at `terms` (wells, terms) to `effects` (wells, features), in place.

    Return each well's posterior variance, in noise variances, from the common terms and from its plate's own.
    """
    common_variances, plate_variances = np.zeros((2, len(terms)))
    used = np.flatnonzero((fit.common_variances > 0) | (fit.plate_variances > 0))
    grams, products = _compute_moments(plates, used)
    common_covariance = _compute_posterior_covariances(grams.sum(axis=0), fit.common_variances[used])
    common_coefficients = common_covariance @ products.sum(axis=0)
    plate_covariances = _compute_posterior_covariances(grams, fit.plate_variances[used])
    for plate, gram, product, covariance in zip(plates, grams, products, plate_covariances, strict=True):
        plate_terms = terms[np.ix_(plate.indices, used)]
        coefficients = common_coefficients + covariance @ (product - gram @ common_coefficients)
        effects[plate.indices] += plate_terms.astype(effects.dtype) @ coefficients.astype(effects.dtype)
        common_variances[plate.indices] = (plate_terms @ common_covariance * plate_terms).sum(axis=1)
        plate_variances[plate.indices] = (plate_terms @ covariance * plate_terms).sum(axis=1)
    return common_variances, plate_variances


def _compute_moments(plates: Sequence[PlateWells], columns: Array | slice = slice(None)) -> tuple[Array, Array]:
    """Return each plate's products of the terms `columns` with themselves and with the responses."""
    terms = [plate.terms[:, columns] for plate in plates]
    grams = np.array([plate_terms.T @ plate_terms for plate_terms in terms])
    products = [
        plate_terms.T.astype(plate.responses.dtype) @ plate.responses
        for plate_terms, plate in zip(terms, plates, strict=True)
    ]
    return grams, np.array(products, float)


def _compute_posterior_covariances(grams: Array, variances: Array) -> Array:
    scales = np.outer(np.sqrt(variances), np.sqrt(variances))
    return np.asarray(scales * np.linalg.inv(np.eye(len(variances)) + scales * grams))


def _select_families(
    families: Sequence[TermFamily],
    grams: Array,
    products: Array,
    total_squares: float,
    degrees_of_freedom: int,
    dimension: float,
    names: list[str],
) -> tuple[Array, float]:
    """Return each term's prior variance, and the sum of squares explained. `names` gets the selected families.

    `grams` is (plates, terms, terms) and `products` is (plates, terms, features); each plate has its own coefficients.
    """
    offsets = np.cumsum([0, *(family.values.shape[1] for family in families)])
    slices = [slice(start, stop) for start, stop in pairwise(offsets)]
    variances = np.zeros(offsets[-1])
    remaining_squares = total_squares
    for _ in range(_MAX_STEP_COUNT):
        if remaining_squares <= _MIN_UNEXPLAINED_FRACTION * total_squares:
            break
        candidates = []
        for index, (family, terms) in enumerate(zip(families, slices, strict=True)):
            trials = _OFFSET_VARIANCES if family.is_offset else _POSITION_VARIANCES
            explained, log_determinants = _score_variances(grams[:, terms, terms], products[:, terms], trials)
            unexplained = np.maximum(1 - explained / remaining_squares, _MIN_UNEXPLAINED_FRACTION)
            gains = -(degrees_of_freedom * np.log(unexplained) + log_determinants) / 2
            best = gains.argmax()
            if dimension * gains[best] > _MIN_LOG_LIKELIHOOD_GAIN and family.log_prior_odds > -np.inf:
                candidates.append((gains[best] + family.log_prior_odds, index, trials[best], explained[best]))
        if not candidates:
            break
        _, index, variance, explained_squares = max(candidates)
        terms = slices[index]
        variances[terms] += variance
        remaining_squares -= explained_squares
        if not families[index].is_offset:
            names.append(families[index].name)
        covariances = _compute_posterior_covariances(grams[:, terms, terms], np.full(len(variances[terms]), variance))
        projections = grams[:, :, terms] @ covariances
        products = products - projections @ products[:, terms]
        grams = grams - projections @ grams[:, terms]
    return variances, total_squares - remaining_squares


def _score_variances(grams: Array, products: Array, variances: Array) -> tuple[Array, Array]:
    """Return the sum of squares that a family explains, and its log determinant, for each prior in `variances`."""
    eigenvalues, eigenvectors = np.linalg.eigh(grams)
    squares = ((eigenvectors.swapaxes(1, 2) @ products) ** 2).sum(axis=2).ravel()
    inflations = 1 + np.outer(variances, np.maximum(eigenvalues.ravel(), 0))
    return variances * (squares / inflations).sum(axis=1), np.log(inflations).sum(axis=1)
