"""Fitting, saving and loading of voxel profilers."""

import json

import numpy as np
import pytest

import wellscope as ws
from wellscope.errors import InputError

VERSION_0_1_MODEL = {
    "settings": {
        "supervoxel": None,
        "megavoxel": None,
        "pixel_categories": 2,
        "supervoxel_categories": 2,
        "megavoxel_categories": 2,
        "threshold": 0.5,
        "count_background": False,
        "texture": False,
        "trim": False,
        "training_stacks": 10,
    },
    "bounds": [[0.0, 100.0]],
    "thresholds": [0.25],
    "pixel_centroids": [[0.5], [1.0]],
    "supervoxel": [1, 2, 2],
    "megavoxel": [1, 1, 2],
    "supervoxel_centroids": [[1.0, 0.0], [0.0, 1.0]],
    "megavoxel_centroids": [[1.0, 0.0], [0.0, 1.0]],
}


@pytest.fixture(scope="module")
def stacks():
    return [ws.simulate.neuron_stack(seed, size=96 + 32 * seed).stack for seed in range(2)]


def test_loaded_model_gives_same_profiles_and_nan_for_empty_stack(stacks, tmp_path):
    profiler = ws.voxels.VoxelProfiler(texture=True, trim=True).fit(stacks)
    profiler.save(tmp_path / "model.json")
    profiles = ws.voxels.VoxelProfiler.load(tmp_path / "model.json").transform([*stacks, 0 * stacks[0]])
    assert (profiles[:2] == profiler.transform(stacks)).all()
    assert np.isnan(profiles[2]).all()


def test_version_0_1_model_loads(tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(VERSION_0_1_MODEL), encoding="utf-8")
    profiler = ws.voxels.VoxelProfiler.load(path)
    stack = np.tile(np.repeat(np.uint16([0, 50, 100, 100, 100]), 4), (1, 1, 2, 1))
    assert profiler.transform([stack]).tolist() == [[0.25, 0.75]]
    assert profiler.model.model_dump(mode="json") == VERSION_0_1_MODEL


def test_pixel_categories_ascend_in_intensity(stacks):
    intensities = np.sum(ws.voxels.VoxelProfiler().fit(stacks).model.pixel_centroids, axis=1)
    assert (np.diff(intensities) > 0).all()


def test_transform_rejects_other_channel_count(stacks):
    profiler = ws.voxels.VoxelProfiler().fit(stacks)
    with pytest.raises(InputError, match="this stack has 1"):
        profiler.transform([stacks[0][:1]])


@pytest.mark.parametrize(
    ("invalid_stacks", "message"),
    [
        ([], "at least one stack"),
        ([np.ones((1, 2, 8, 8)), np.ones((2, 2, 8, 8))], "same number of channels"),
        ([np.ones((2, 8, 8))], r"\(C, Z, Y, X\)"),
        ([np.full((1, 2, 8, 8), np.nan)], "NaN"),
        ([np.zeros((1, 2, 8, 8))], "no foreground pixel"),
    ],
)
def test_fit_rejects_invalid_stacks(invalid_stacks, message):
    with pytest.raises(InputError, match=message):
        ws.voxels.VoxelProfiler().fit(invalid_stacks)


def test_load_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match="not a saved voxel model"):
        ws.voxels.VoxelProfiler.load(tmp_path / "missing.json")
