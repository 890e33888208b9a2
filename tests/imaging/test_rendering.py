"""RGB images with outlines."""

import numpy as np

from wellscope.imaging import rendering


def test_each_outline_is_drawn_in_its_color_on_the_boundary_alone():
    large = np.pad(np.ones((12, 12), np.int32), 4)
    small = np.pad(np.ones((4, 4), np.int32), 8)
    outlines = [rendering.Outline(large, (255, 0, 0)), rendering.Outline(small, (0, 0, 255))]
    rgb_image = rendering.draw_outlines(np.zeros((20, 20, 3), np.uint8), outlines)
    assert np.flatnonzero(rgb_image[10, :, 0]).tolist() == [4, 16]
    assert np.flatnonzero(rgb_image[10, :, 2]).tolist() == [8, 12]
    assert not rgb_image[..., 1].any()


def test_intensity_range_maps_onto_the_channels_color():
    plane = np.array([[50, 100, 200, 900]], np.uint16)
    rgb_image = rendering.compose_rgb_image({"GFP": plane}, {"GFP": (100, 200)}, {"GFP": (0, 255, 0)}, (1, 4))
    assert rgb_image[0].tolist() == [[0, 0, 0], [0, 0, 0], [0, 255, 0], [0, 255, 0]]
