"""The voxel model against the definitions of Mergenthaler et al. (2021)."""

import numpy as np
import pytest

import wellscope as ws
from wellscope.core.features import FeatureSpec
from wellscope.voxels.model import VoxelModel
from wellscope.voxels.settings import VoxelProfileSettings


def build_model(**options):
    settings = VoxelProfileSettings(megavoxel_categories=2, **options)
    return VoxelModel(settings=settings, bounds=[(0, 1)], thresholds=[0.5], pixel_centroids=[[1]])


@pytest.mark.parametrize(("channel_count", "dtype"), [(1, np.uint8), (3, np.uint16), (5, np.float32)])
def test_pixel_categories_and_counts_match_definition(channel_count, dtype):
    stack = ws.simulate.neuron_stack(0, size=125, depth=7).stack
    stack = (np.resize(stack, (channel_count, 7, 125, 125)) / 8).astype(dtype)
    model = ws.voxels.VoxelProfiler(supervoxel=(2, 4, 4), megavoxel=(1, 2, 2)).fit([stack]).model
    lower_bounds, upper_bounds = np.array(model.bounds).T
    scaled = (np.moveaxis(stack, 0, -1) - lower_bounds) / (upper_bounds - lower_bounds)
    nearest = ((scaled[..., None, :] - model.pixel_centroids) ** 2).sum(axis=-1).argmin(axis=-1) + 1
    expected = np.where((scaled >= model.thresholds).any(axis=-1), nearest, 0)
    assert np.mean(np.stack(list(model.iterate_pixel_categories(list(stack)))) == expected) > 0.999

    counts = np.stack(list(model.iterate_supervoxel_counts(list(stack))))
    expected_counts = np.zeros(counts.shape, int)
    z, y, x = np.indices(expected.shape)
    np.add.at(expected_counts, (z // 2, y // 4, x // 4, expected), 1)
    assert np.abs(counts - expected_counts).sum() <= 0.002 * expected.size


def test_profile_has_category_fractions_and_texture():
    model = build_model(count_background=True, texture=True)
    checkerboard = np.uint8([[[1, 3, 0], [3, 1, 0]]])
    values = model.compute_profile(checkerboard, np.uint8([[[0, 1, 2, 2]]]))
    actual = {feature.measure: value for feature, value in zip(model.describe_features("Stack"), values, strict=True)}
    fractions = {"Category00": 0.25, "Category01": 0.25, "Category02": 0.5}
    assert actual == pytest.approx(fractions | {"Contrast": 4, "Correlation": -1, "Energy": 0.5, "Homogeneity": 1 / 3})


def test_features_are_fully_specified():
    description = "Organoids: share of its megavoxels that are of category 1."
    expected = FeatureSpec("Organoids_Voxels_Category01", "Voxels", "share", description, "Organoids", "Category01")
    assert build_model().describe_features("Organoids")[0] == expected
