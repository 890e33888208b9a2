"""Unsupervised training of a voxel model's bounds, thresholds, block shapes and categories on a few stacks."""

from collections.abc import Sequence

import cv2
import numpy as np

from wellscope.core.arrays import Array, Mapper, Spacing, map_serially
from wellscope.errors import InputError
from wellscope.voxels.block_shapes import select_block_shapes
from wellscope.voxels.blocks import compute_block_frequencies
from wellscope.voxels.model import PIXEL_LEVEL, SUPERVOXEL_LEVEL, Centroids, VoxelModel
from wellscope.voxels.settings import VoxelProfileSettings
from wellscope.voxels.stacks import Stack, VoxelSample, estimate_intensity_bounds

_MAX_CLUSTERED_ROW_COUNT = 30_000
"""The size of the k-means sample, which is divided equally among the stacks."""
_KMEANS_MAX_ITERATIONS = 100
_KMEANS_TOLERANCE_STD = 1e-2
_KMEANS_ATTEMPT_COUNT = 2


def train_voxel_model(
    stacks: Sequence[Stack],
    settings: VoxelProfileSettings,
    spacing: Spacing | None,
    seed: int,
    mapper: Mapper = map_serially,
) -> VoxelModel:
    """Return the model of `stacks`, which have the same channels. It depends on `seed` but not on `mapper`.

    `spacing` (Z, Y, X) affects only the default block shapes. Raises `InputError` if no pixel, supervoxel or megavoxel
    is foreground.
    """
    max_row_count = -(-_MAX_CLUSTERED_ROW_COUNT // len(stacks))

    def subsample_rows(rows: Array) -> Array:
        indices = np.random.default_rng([seed, len(rows)]).permutation(len(rows))
        return rows[np.sort(indices[:max_row_count])]

    def sample_frequencies(counts: Array) -> Array:
        return subsample_rows(compute_block_frequencies(counts, settings.count_background).fractions)

    def sample_supervoxels(stack: Stack) -> Array:
        return subsample_rows(
            np.vstack([sample_frequencies(counts) for counts in model.iterate_supervoxel_counts(stack)])
        )

    def sample_megavoxels(stack: Stack) -> Array:
        return sample_frequencies(model.compute_megavoxel_counts(model.classify_supervoxels(stack)))

    voxel_samples = mapper(lambda stack: VoxelSample.from_stack(stack, seed), stacks)
    bounds, thresholds = estimate_intensity_bounds(voxel_samples, settings.threshold)
    lower_bounds = bounds[:, 0]
    intensity_ranges = bounds[:, 1] - bounds[:, 0]
    samples = []
    for voxel_sample in voxel_samples:
        is_foreground = (voxel_sample.voxels >= thresholds).any(axis=2)
        samples.append((subsample_rows(voxel_sample.voxels[is_foreground]) - lower_bounds) / intensity_ranges)
    model = VoxelModel(
        settings=settings,
        bounds=bounds.tolist(),
        thresholds=((thresholds - lower_bounds) / intensity_ranges).tolist(),
        pixel_centroids=_fit_centroids(samples, settings.pixel_categories, np.eye(len(bounds)), seed, "pixel"),
    )
    shapes = select_block_shapes(model, stacks, spacing, mapper)
    model = model.model_copy(update={"supervoxel": shapes.supervoxel, "megavoxel": shapes.megavoxel})

    samples = mapper(sample_supervoxels, stacks)
    intensities = model.compute_category_intensities(PIXEL_LEVEL)
    centroids = _fit_centroids(samples, settings.supervoxel_categories, intensities, seed, "supervoxel")
    model = model.model_copy(update={"supervoxel_centroids": centroids})

    samples = mapper(sample_megavoxels, stacks)
    intensities = model.compute_category_intensities(SUPERVOXEL_LEVEL)
    centroids = _fit_centroids(samples, settings.megavoxel_categories, intensities, seed, "megavoxel")
    return model.model_copy(update={"megavoxel_centroids": centroids})


def _fit_centroids(
    samples: list[Array], category_count: int, column_intensities: Array, seed: int, level_name: str
) -> Centroids:
    """Return k-means centroids by ascending intensity, or the distinct rows if there are at most `category_count`.

    `column_intensities` is (columns, channels), without a row for a leading background column.
    """
    rows = np.vstack(samples).astype(np.float32)
    if not len(rows):
        if level_name == "pixel":
            remedy = "Check that the channels contain a stain."
        else:
            remedy = "Choose smaller blocks, or leave voxels.supervoxel and voxels.megavoxel unset."
        raise InputError(f"The training stacks have no foreground {level_name}. {remedy}")
    centroids = np.unique(rows, axis=0)
    if len(centroids) > category_count:
        centroids = _run_kmeans(rows, category_count, seed)
    intensities = (centroids[:, -len(column_intensities) :] @ column_intensities).sum(axis=1)
    return list(centroids[np.argsort(intensities, kind="stable")].tolist())


def _run_kmeans(rows: Array, cluster_count: int, seed: int) -> Array:
    cv2.setRNGSeed(seed % 2**31 + 1)
    tolerance = _KMEANS_TOLERANCE_STD * float(np.sqrt(rows.var(axis=0).mean()))
    criteria = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, _KMEANS_MAX_ITERATIONS, tolerance)
    _, _, centroids = cv2.kmeans(
        rows, cluster_count, np.empty(0, np.int32), criteria, _KMEANS_ATTEMPT_COUNT, cv2.KMEANS_PP_CENTERS
    )
    return np.asarray(centroids, np.float32).reshape(cluster_count, -1)
