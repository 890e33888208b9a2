"""A trained voxel model, and the category maps and profiles that it computes from a stack."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, ConfigDict

from wellscope.core.arrays import Array
from wellscope.core.features import FeatureSpec
from wellscope.errors import InputError
from wellscope.voxels.blocks import classify_blocks, iterate_block_counts
from wellscope.voxels.pixels import classify_pixels
from wellscope.voxels.settings import BlockShape, VoxelProfileSettings
from wellscope.voxels.stacks import Stack, adjust_bounds, find_focused_planes

Centroids = list[list[float]]
PIXEL_LEVEL = 1
SUPERVOXEL_LEVEL = 2
MEGAVOXEL_LEVEL = 3
_TEXTURE_DESCRIPTIONS = {
    "Contrast": "mean squared difference of the categories",
    "Correlation": "correlation of the categories",
    "Energy": "uniformity of the pairs",
    "Homogeneity": "similarity of the categories",
}


class VoxelModel(BaseModel):
    """The categories of pixels, supervoxels and megavoxels, numbered from 1 by ascending intensity; 0 is background.

    The field names are keys in saved JSON. The methods read a stack one plane at a time.
    """

    model_config = ConfigDict(frozen=True)

    settings: VoxelProfileSettings
    bounds: list[tuple[float, float]]
    """For each channel, the intensities in counts that are scaled to 0 and 1."""
    thresholds: list[float]
    """Each channel's foreground threshold, as a scaled intensity."""
    pixel_centroids: Centroids
    """(categories, channels) scaled intensities."""
    supervoxel: BlockShape = (1, 1, 1)
    """In pixels."""
    megavoxel: BlockShape = (1, 1, 1)
    """In supervoxels."""
    supervoxel_centroids: Centroids = []
    """The fractions of the pixel categories, preceded by that of the background if `count_background` is set."""
    megavoxel_centroids: Centroids = []
    """The same for the supervoxel categories."""

    def select_planes(self, stack: Stack) -> range:
        """Return the indices of the planes of `stack` that are profiled: all, unless `settings.trim` is set."""
        if self.settings.trim:
            return find_focused_planes(stack, adjust_bounds(stack, self.bounds))
        return range(len(stack[0]))

    def iterate_pixel_categories(self, stack: Stack) -> Iterator[Array]:
        """Iterate over the planes' pixel categories. Raises `InputError` if `stack` has another channel count."""
        if len(stack) != len(self.bounds):
            raise InputError(
                f"The model was fitted on {len(self.bounds)} channels, but this stack has {len(stack)}. "
                "Give the same channels in the same order."
            )
        bounds = adjust_bounds(stack, self.bounds)
        thresholds = np.array(self.thresholds)
        centroids = np.array(self.pixel_centroids)
        return (
            classify_pixels([channel[z] for channel in stack], bounds, thresholds, centroids)
            for z in self.select_planes(stack)
        )

    def iterate_supervoxel_counts(self, stack: Stack) -> Iterator[Array]:
        """Iterate over the layers of supervoxels of `stack`, as histograms of pixel categories."""
        return iterate_block_counts(self.iterate_pixel_categories(stack), self.supervoxel, len(self.pixel_centroids))

    def classify_supervoxels(self, stack: Stack) -> Array:
        """Return the (Z, Y, X) uint8 categories of the supervoxels of `stack`."""
        centroids = np.array(self.supervoxel_centroids)
        layers = self.iterate_supervoxel_counts(stack)
        return np.stack([classify_blocks(counts, centroids, self.settings.count_background) for counts in layers])

    def compute_megavoxel_counts(self, supervoxels: Array) -> Array:
        """Return each megavoxel's histogram of the category map `supervoxels`, as (Z, Y, X, 1 + categories)."""
        return np.stack(list(iterate_block_counts(supervoxels, self.megavoxel, len(self.supervoxel_centroids))))

    def classify_megavoxels(self, supervoxels: Array) -> Array:
        """Return the (Z, Y, X) uint8 categories of the megavoxels of the category map `supervoxels`."""
        counts = self.compute_megavoxel_counts(supervoxels)
        return classify_blocks(counts, np.array(self.megavoxel_centroids), self.settings.count_background)

    def compute_profile(self, supervoxels: Array, megavoxels: Array) -> Array:
        """Return the values of `features` for the two category maps. All are NaN if no megavoxel is foreground."""
        counts = np.bincount(megavoxels.ravel(), minlength=self.settings.megavoxel_categories + 1)
        if not counts[1:].any():
            return np.full(len(self.describe_features("")), np.nan)
        if not self.settings.count_background:
            counts = counts[1:]
        texture = _measure_category_texture(supervoxels) if self.settings.texture else []
        return np.concatenate([counts / counts.sum(), texture])

    def describe_features(self, object_set: str) -> list[FeatureSpec]:
        """Return the specification of each entry of `profile`, for the object set named `object_set`."""

        def build_feature(measure: str, unit: str, description: str) -> FeatureSpec:
            sentence = f"{object_set}: {description}."
            return FeatureSpec.from_parts(object_set, "Voxels", measure, unit=unit, description=sentence)

        features = []
        if self.settings.count_background:
            features.append(build_feature("Category00", "share", "share of its megavoxels that are background"))
        for category in range(1, self.settings.megavoxel_categories + 1):
            description = f"share of its megavoxels that are of category {category}"
            features.append(build_feature(f"Category{category:02d}", "share", description))
        if self.settings.texture:
            for measure, description in _TEXTURE_DESCRIPTIONS.items():
                features.append(build_feature(measure, "", f"{description} of neighbouring supervoxels"))
        return features

    def compute_category_intensities(self, level: int = MEGAVOXEL_LEVEL) -> Array:
        """Return (categories, channels): the mean scaled foreground intensity of each category at `level`.

        `level` is `PIXEL_LEVEL`, `SUPERVOXEL_LEVEL` or `MEGAVOXEL_LEVEL`.
        """
        intensities = np.array(self.pixel_centroids)
        for centroids in (self.supervoxel_centroids, self.megavoxel_centroids)[: level - PIXEL_LEVEL]:
            fractions = np.array(centroids)[:, -len(intensities) :]  # Omits the background column, if there is one.
            intensities = fractions @ intensities / fractions.sum(axis=1, keepdims=True)
        return intensities


def _measure_category_texture(supervoxels: Array) -> list[float]:
    """Return `_TEXTURE_DESCRIPTIONS` for the pairs of foreground supervoxels that are adjacent along X or Y."""
    first = np.concatenate([supervoxels[..., 1:], supervoxels[:, 1:]], axis=None)
    second = np.concatenate([supervoxels[..., :-1], supervoxels[:, :-1]], axis=None)
    is_foreground = (first > 0) & (second > 0)
    if not is_foreground.any():
        return [np.nan] * len(_TEXTURE_DESCRIPTIONS)
    pairs = np.array([first[is_foreground], second[is_foreground]], np.int64)
    categories, partners = np.hstack([pairs, pairs[::-1]])  # Both orders, so that the matrix is symmetric.
    contrast = float(np.mean((categories - partners) ** 2))
    variance = categories.var()
    correlation = 1 - contrast / (2 * variance) if variance else 1.0
    probabilities = np.bincount(categories << 8 | partners) / len(categories)
    energy = float((probabilities**2).sum())
    homogeneity = float(np.mean(1 / (1 + np.abs(categories - partners))))
    return [contrast, correlation, energy, homogeneity]
