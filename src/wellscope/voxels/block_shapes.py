"""Selection of the supervoxel and megavoxel shapes from the foreground of the training stacks."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array, Mapper, Spacing
from wellscope.voxels.blocks import iterate_block_counts
from wellscope.voxels.model import VoxelModel
from wellscope.voxels.settings import BlockShape, VoxelProfileSettings
from wellscope.voxels.stacks import Stack

_BLOCK_WIDTHS = ((10, 6), (8, 5), (6, 4), (5, 3), (4, 3), (3, 3), (3, 2), (2, 2))
"""Candidate widths of a supervoxel in pixels and of a megavoxel in supervoxels, descending from the paper's."""
_DEFAULT_DEPTH_RATIO = 0.3
"""Planes per pixel of width where the spacing is unknown, as in the paper's supervoxel of 3 × 10 × 10."""
_MIN_LAYER_COUNT = 3
"""Supervoxels are thin enough to give this many layers, if the stack has that many planes."""
_MAX_STACK_COUNT = 6
_MIN_MEGAVOXELS_PER_CATEGORY = 10
_MIN_COVERAGE = 0.6
_EARLY_STOP_MEGAVOXELS_PER_CATEGORY = 40
_EARLY_STOP_COVERAGE = 0.8


class BlockShapes(NamedTuple):
    """The shape of a supervoxel in pixels, and of a megavoxel in supervoxels."""

    supervoxel: BlockShape
    megavoxel: BlockShape


class _CandidateScore(NamedTuple):
    megavoxel_count: float
    """The number of foreground megavoxels."""
    coverage: float
    """The volume of their foreground supervoxels, divided by that of all foreground voxels."""


def select_block_shapes(
    model: VoxelModel, stacks: Sequence[Stack], spacing: Spacing | None, mapper: Mapper
) -> BlockShapes:
    """Return the largest shapes that give enough foreground megavoxels for a profile and cover most of the foreground.

    If none do, return those that give the most megavoxels. A shape in `model.settings` is kept. `model` needs only its
    pixel categories. `spacing` (Z, Y, X) makes supervoxels nearly isotropic.
    """
    settings = model.settings
    if settings.supervoxel and settings.megavoxel:
        return BlockShapes(settings.supervoxel, settings.megavoxel)
    depth = int(np.median([len(stack[0]) for stack in stacks]))
    candidates = _build_candidates(settings, depth, spacing)
    scores = mapper(lambda stack: _score_candidates(model, stack, candidates), stacks[:_MAX_STACK_COUNT])
    megavoxel_counts, coverages = np.median(scores, axis=0).T
    min_megavoxel_count = _MIN_MEGAVOXELS_PER_CATEGORY * settings.megavoxel_categories
    is_suitable = (megavoxel_counts >= min_megavoxel_count) & (coverages >= _MIN_COVERAGE)
    return candidates[int(is_suitable.argmax() if is_suitable.any() else megavoxel_counts.argmax())]


def _build_candidates(settings: VoxelProfileSettings, depth: int, spacing: Spacing | None) -> list[BlockShapes]:
    depth_ratio = spacing[2] / spacing[0] if spacing else _DEFAULT_DEPTH_RATIO
    candidates = []
    for supervoxel_width, megavoxel_width in _BLOCK_WIDTHS:
        max_depth = min(supervoxel_width, depth // _MIN_LAYER_COUNT)
        supervoxel_depth = max(1, min(round(supervoxel_width * depth_ratio), max_depth))
        megavoxel_depth = 2 if depth >= 2 * supervoxel_depth and megavoxel_width > 2 else 1
        supervoxel = settings.supervoxel or (supervoxel_depth, supervoxel_width, supervoxel_width)
        megavoxel = settings.megavoxel or (megavoxel_depth, megavoxel_width, megavoxel_width)
        candidates.append(BlockShapes(supervoxel, megavoxel))
    return candidates


def _score_candidates(model: VoxelModel, stack: Stack, candidates: list[BlockShapes]) -> list[_CandidateScore]:
    """Score each candidate on `stack`. After one that is clearly suitable, the smaller ones repeat its score."""
    packed_masks = []  # One bit for each voxel, so that a large stack fits in memory.
    width = 0
    for categories in model.iterate_pixel_categories(stack):
        packed_masks.append(np.packbits(categories, axis=1))
        width = categories.shape[1]
    voxel_count = max(1, sum(int(np.bitwise_count(mask).sum()) for mask in packed_masks))
    early_stop_count = _EARLY_STOP_MEGAVOXELS_PER_CATEGORY * model.settings.megavoxel_categories
    scores = []
    for candidate in candidates:
        masks = (np.unpackbits(mask, axis=1, count=width) for mask in packed_masks)
        score = _score_shapes(masks, candidate, voxel_count)
        scores.append(score)
        if score.megavoxel_count >= early_stop_count and score.coverage > _EARLY_STOP_COVERAGE:
            break
    return scores + [scores[-1]] * (len(candidates) - len(scores))


def _score_shapes(masks: Iterable[Array], shapes: BlockShapes, voxel_count: int) -> _CandidateScore:
    supervoxel_layers = iterate_block_counts(masks, shapes.supervoxel, 1)
    supervoxel_masks = (_is_foreground(counts).view(np.uint8) for counts in supervoxel_layers)
    megavoxel_count = supervoxel_count = 0
    for counts in iterate_block_counts(supervoxel_masks, shapes.megavoxel, 1):
        foreground_counts = counts[_is_foreground(counts), 1]
        megavoxel_count += len(foreground_counts)
        supervoxel_count += int(foreground_counts.sum())
    return _CandidateScore(megavoxel_count, float(supervoxel_count * np.prod(shapes.supervoxel) / voxel_count))


def _is_foreground(counts: Array) -> Array:
    return counts[..., 1] >= counts[..., 0]
