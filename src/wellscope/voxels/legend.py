"""The legend of the megavoxel categories: their intensities, and the image patches nearest to their centroids."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from wellscope.core.arrays import Array, Mapper
from wellscope.imaging import rendering
from wellscope.voxels.blocks import compute_block_frequencies
from wellscope.voxels.model import VoxelModel
from wellscope.voxels.stacks import Stack, adjust_bounds

_MAX_EXAMPLES_PER_CATEGORY = 5
_MAX_EXAMPLES_PER_STACK = 2
"""The limit for one category."""
_PATCH_WIDTH_MEGAVOXELS = 3
_MIN_PATCH_WIDTH_PX = 24


class _Example(NamedTuple):
    """A megavoxel. Examples sort by their distance from the centroid."""

    squared_distance: float
    category_index: int
    origin: list[int]
    """(z, y, x) of its first voxel."""


class _Patch(NamedTuple):
    category_index: int
    rgb_image: Array


def render_legend_files(
    model: VoxelModel,
    stacks: Sequence[Stack],
    intensity_ranges: Mapping[str, tuple[float, float]],
    nuclear_channel: str | None,
    mapper: Mapper,
) -> dict[str, bytes]:
    """Return the contents of `categories.json`, and of a `categoryNN.jpg` for each category that occurs in `stacks`.

    A JPEG is a row of example patches. `intensity_ranges` has each channel's display range in counts, in stack order.
    """
    examples_by_stack = _select_examples(mapper(lambda stack: _find_examples(model, stack), stacks))

    def render_stack(index: int) -> list[_Patch]:
        return _render_patches(model, stacks[index], examples_by_stack[index], intensity_ranges, nuclear_channel)

    images_by_category = defaultdict(list)
    for patches in mapper(render_stack, sorted(examples_by_stack)):
        for patch in patches:
            images_by_category[patch.category_index].append(patch.rgb_image)
    files = {
        f"category{category_index + 1:02d}.jpg": rendering.encode_jpeg(np.hstack(images))
        for category_index, images in images_by_category.items()
    }
    intensities = dict(zip(intensity_ranges, model.compute_category_intensities().T.tolist(), strict=True))
    files["categories.json"] = json.dumps(intensities).encode()
    return files


def _find_examples(model: VoxelModel, stack: Stack) -> list[_Example]:
    """Return the megavoxels of `stack` that are nearest to the centroid of their category."""
    counts = model.compute_megavoxel_counts(model.classify_supervoxels(stack))
    is_foreground, fractions = compute_block_frequencies(counts, model.settings.count_background)
    origins = np.argwhere(is_foreground) * np.multiply(model.supervoxel, model.megavoxel)
    origins[:, 0] += model.select_planes(stack)[0]
    distances = np.array([((fractions - centroid) ** 2).sum(axis=1) for centroid in model.megavoxel_centroids])
    nearest_categories = distances.argmin(axis=0)
    examples = []
    for category_index, category_distances in enumerate(distances):
        members = np.flatnonzero(nearest_categories == category_index)
        for index in members[np.argsort(category_distances[members])[:_MAX_EXAMPLES_PER_STACK]]:
            examples.append(_Example(category_distances[index], category_index, origins[index].tolist()))
    return examples


def _select_examples(candidates_by_stack: list[list[_Example]]) -> dict[int, list[_Example]]:
    """Return the best examples of each category, by the index of their stack."""
    candidates = [(example, index) for index, examples in enumerate(candidates_by_stack) for example in examples]
    counts: Counter[int] = Counter()
    examples_by_stack = defaultdict(list)
    for example, stack_index in sorted(candidates):
        counts[example.category_index] += 1
        if counts[example.category_index] <= _MAX_EXAMPLES_PER_CATEGORY:
            examples_by_stack[stack_index].append(example)
    return examples_by_stack


def _render_patches(
    model: VoxelModel,
    stack: Stack,
    examples: list[_Example],
    intensity_ranges: Mapping[str, tuple[float, float]],
    nuclear_channel: str | None,
) -> list[_Patch]:
    """Render the middle plane of each example with its surroundings and an outline. Each plane is read once."""
    block_depth, _, block_width = np.multiply(model.supervoxel, model.megavoxel).tolist()
    half_width = block_width // 2
    patch_width = max(_PATCH_WIDTH_MEGAVOXELS * block_width, _MIN_PATCH_WIDTH_PX)
    block_mask = rendering.crop_square(np.ones((block_width, block_width), bool), (half_width, half_width), patch_width)
    channels = dict(zip(intensity_ranges, stack, strict=True))
    colors = rendering.assign_channel_colors(list(channels), nuclear_channel)
    display_ranges = dict(zip(channels, adjust_bounds(stack, list(intensity_ranges.values())).tolist(), strict=True))
    output_shape = (rendering.CROP_SIDE, rendering.CROP_SIDE)
    sorted_examples = sorted(examples, key=lambda example: example.origin)
    patches = []
    for z, layer_examples in groupby(sorted_examples, lambda example: example.origin[0]):
        middle_z = (z + min(z + block_depth, len(stack[0]))) // 2
        planes = {name: channel[middle_z] for name, channel in channels.items()}
        for example in layer_examples:
            _, y, x = example.origin
            center = (y + half_width, x + half_width)
            crops = {name: rendering.crop_square(plane, center, patch_width) for name, plane in planes.items()}
            rgb_image = rendering.compose_rgb_image(crops, display_ranges, colors, output_shape)
            patches.append(
                _Patch(
                    example.category_index,
                    rendering.draw_outlines(rgb_image, [rendering.Outline(block_mask, rendering.ORANGE)]),
                )
            )
        del planes  # Frees these planes before the next are read.
    return patches
