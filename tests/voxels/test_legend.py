"""The legend of the megavoxel categories."""

import json

import numpy as np

import wellscope as ws
from wellscope.core.arrays import map_serially
from wellscope.voxels.legend import render_legend_files


def test_legend_has_image_for_each_category_that_occurs():
    stack = ws.simulate.neuron_stack(0, size=96).stack[:2]
    profiler = ws.voxels.VoxelProfiler(megavoxel_categories=4).fit([stack])
    intensity_ranges = {"DNA": (0, 2000), "GFP": (0, 2000)}
    files = render_legend_files(profiler.model, [list(stack)], intensity_ranges, "DNA", map_serially)
    intensities = json.loads(files.pop("categories.json"))
    _, megavoxels = profiler.maps(stack)
    assert sorted(files) == [f"category{category:02d}.jpg" for category in np.unique(megavoxels[megavoxels > 0])]
    assert {channel: len(values) for channel, values in intensities.items()} == {"DNA": 4, "GFP": 4}
