"""The points that are clustered and mapped: wells, fields or a sample of objects, on a common scale."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl

from wellscope.analyses.dataset import WellDataset
from wellscope.analyses.design_index import factorize_columns
from wellscope.analyses.normalization import MAX_MISSING_FRACTION
from wellscope.analyses.normalized import MIN_REDUNDANCY_ROW_COUNT, NormalizedProfiles
from wellscope.core.arrays import Array, compute_nanmean, compute_nanmedian, compute_scaled_mad, group_indices_by_code
from wellscope.core.features import OBJECT_COLUMN, FeatureSpec
from wellscope.errors import NotTestableError, SettingsError
from wellscope.profiles.normalization import apply_asinh_transform
from wellscope.profiles.objects import ObjectTable
from wellscope.profiles.selection import find_redundant_features

_MAX_OBJECT_COUNT = 5000
_MAX_FEATURE_COUNT = 600
_MIN_POINT_COUNT = 4
_MIN_FEATURE_COUNT = 2
_MIN_WELL_COUNT = 8
"""With fewer wells, objects are the default points."""
_MIN_SCALE_TO_RMS_RATIO = 0.5
"""The floor of a feature's scale, since the MAD of a mostly constant feature is 0."""
_MIN_SCALE = 1e-9
"""A smaller scale is rounding error, in any unit."""
_IDENTIFIER_COLUMNS = {"site": "Metadata_Site", "object": OBJECT_COLUMN, "crop": "Metadata_Crop"}


@dataclass(frozen=True, eq=False)
class EmbeddingInput:
    """One row for each point."""

    point_type: str
    """What the points are, in the plural."""
    well_indices: Array
    """Each point's row in the dataset."""
    metadata: pl.DataFrame
    feature_names: list[str]
    values: Array
    """Shape (points, features): asinh-transformed z-scores."""


def build_embedding_input(normalized: NormalizedProfiles) -> EmbeddingInput:
    """Return the points of `normalized` at the level of `clusters.of`, or by default at that of the assay.

    Raises `NotTestableError` if there are too few points or features.
    """
    dataset = normalized.dataset
    requested_level = dataset.settings.clusters.of
    level = requested_level or dataset.traits.clustering_level
    has_enough_wells = dataset.has_profile.sum() >= _MIN_WELL_COUNT
    if level == "wells" and (has_enough_wells or requested_level or not dataset.object_tables):
        points = _select_wells(normalized)
    elif dataset.object_tables:
        points = sample_objects(dataset, average_fields=level == "fields")
    else:
        raise SettingsError(f"clusters.of={level} needs a table of objects, but this one has a row for each well.")
    if len(points.well_indices) < _MIN_POINT_COUNT or len(points.feature_names) < _MIN_FEATURE_COUNT:
        raise NotTestableError(
            f"Maps and clusters take {_MIN_POINT_COUNT} {points.point_type} and {_MIN_FEATURE_COUNT} features that"
            " vary."
        )
    return points


def sample_objects(dataset: WellDataset, *, average_fields: bool = False) -> EmbeddingInput:
    """Return a seeded sample with an equal limit on the objects of each well; with `average_fields`, field means.

    Raises `NotTestableError` if no included well of `dataset` has an object.
    """
    names = [feature.name for feature in dataset.object_features if not is_orientation(feature)]
    names = names[:: ceil(len(names) / _MAX_FEATURE_COUNT) or 1]
    rng = np.random.default_rng(dataset.seed)
    max_count_per_well = max(1, _MAX_OBJECT_COUNT // max(1, dataset.is_included.sum()))
    index_parts, metadata_parts, value_parts = [], [], []
    for table in dataset.object_tables:
        well_indices = np.where(dataset.is_included[table.well_indices], table.well_indices, -1)
        if not (well_indices >= 0).any():
            continue
        identifiers = _read_identifiers(table, well_indices)
        if average_fields:
            object_indices, values = _average_fields(table, identifiers, names)
            identifiers = identifiers.drop("object", "crop", strict=False)
        else:
            samples = [rng.permutation(indices)[:max_count_per_well] for indices in group_indices_by_code(well_indices)]
            object_indices = np.sort(np.concatenate(samples))
            values = table.read_matrix(names, object_indices)
        well_metadata = _describe_points(dataset, well_indices[object_indices])
        index_parts.append(well_indices[object_indices])
        metadata_parts.append(well_metadata.hstack(identifiers[object_indices].drop("well_index")))
        value_parts.append(values)
    if not value_parts:
        raise NotTestableError("No objects were found.")
    columns, z_scores = _standardize_features(np.vstack(value_parts), dataset.settings.profiles.redundancy)
    return EmbeddingInput(
        point_type="fields" if average_fields else dataset.traits.object_type,
        well_indices=np.concatenate(index_parts),
        metadata=pl.concat(metadata_parts, how="diagonal_relaxed"),
        feature_names=[names[column] for column in columns],
        values=apply_asinh_transform(z_scores.astype(float)),
    )


def _select_wells(normalized: NormalizedProfiles) -> EmbeddingInput:
    indices = np.flatnonzero(normalized.dataset.has_profile)
    columns = np.intersect1d(normalized.selected_columns, normalized.phenotypic_columns)
    names = [normalized.feature_names[column] for column in columns]
    values = apply_asinh_transform(normalized.z_scores[np.ix_(indices, columns)].astype(float))
    return EmbeddingInput("wells", indices, _describe_points(normalized.dataset, indices), names, values)


def is_orientation(feature: FeatureSpec) -> bool:
    """An object's angle in the image is no phenotype. An imported column without parts is its own measure."""
    return (feature.measure or feature.name).endswith("Orientation")


def _describe_points(dataset: WellDataset, well_indices: Array) -> pl.DataFrame:
    columns = dict.fromkeys(["plate", "well", "time", *dataset.treatment_columns, "role"])
    return dataset.wells.select(list(columns))[well_indices]


def _read_identifiers(table: ObjectTable, well_indices: Array) -> pl.DataFrame:
    """Return `well_index`, and whichever of `site`, `object` and `crop` the table has, for every object."""
    schema = table.source.collect_schema()
    columns = {name: column for name, column in _IDENTIFIER_COLUMNS.items() if column in schema}
    identifiers = pl.DataFrame({"well_index": well_indices})
    return identifiers.hstack(table.source.select(**columns).collect()) if columns else identifiers


def _average_fields(table: ObjectTable, identifiers: pl.DataFrame, feature_names: list[str]) -> tuple[Array, Array]:
    """Return the index of each field's first object, and the field means, shape (fields, features)."""
    field_ids = factorize_columns(identifiers, ["well_index", "site"] if "site" in identifiers else ["well_index"])
    groups = group_indices_by_code(np.where(identifiers["well_index"].to_numpy() >= 0, field_ids, -1))
    means = [
        [compute_nanmean(values[indices]) for indices in groups] for _, values in table.iter_columns(feature_names)
    ]
    return np.array([indices[0] for indices in groups]), np.array(means).T


def _standardize_features(values: Array, max_correlation: float) -> tuple[Array, Array]:
    """Return the columns of `values` that vary and are not redundant, and their robust z-scores (0 if missing)."""
    values = values.astype(float)
    values[np.isinf(values)] = np.nan
    values -= compute_nanmedian(values)
    scales = np.maximum(compute_scaled_mad(values), _MIN_SCALE_TO_RMS_RATIO * np.sqrt(compute_nanmean(values**2)))
    columns = np.flatnonzero((scales > _MIN_SCALE) & (np.isnan(values).mean(axis=0) < MAX_MISSING_FRACTION))
    z_scores = np.nan_to_num(values[:, columns] / scales[columns])
    if len(z_scores) < MIN_REDUNDANCY_ROW_COUNT:
        return columns, z_scores
    is_selected = find_redundant_features(z_scores, max_correlation) < 0
    return columns[is_selected], z_scores[:, is_selected]
