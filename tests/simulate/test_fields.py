"""The simulated fields agree with their parameters and their ground truth."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from wellscope import simulate
from wellscope.simulate.optics import simulate_acquisition
from wellscope.simulate.shapes import generate_polygon, rasterize_polygons, sample_points

CAMERA_OFFSET = 100


@pytest.mark.parametrize(
    "simulate_field",
    [
        partial(simulate.cell_field, size=64),
        partial(simulate.puncta_field, size=96),
        partial(simulate.colony_field, size=128, diameter=20),
        partial(simulate.nuclei_stack, size=48, depth=12),
        partial(simulate.neuron_stack, size=64),
        partial(simulate.organoid_stack, size=64, depth=10, diameter=24),
    ],
)
def test_field_is_determined_by_seed(simulate_field):
    stack = simulate_field(1).stack
    assert stack.dtype == np.uint16
    np.testing.assert_array_equal(simulate_field(np.random.default_rng(1)).stack, stack)
    assert not np.array_equal(simulate_field(2).stack, stack)


def test_acquisition_has_shot_and_read_noise():
    image = simulate_acquisition(
        np.random.default_rng(0), np.full((200, 200), 64.0), vignetting_strength=0, read_noise=6
    )
    assert image.mean() == pytest.approx(64 + CAMERA_OFFSET, abs=0.3)
    assert image.std() == pytest.approx(np.sqrt(64 + 6**2), rel=0.02)


def test_sampled_points_respect_distance_and_margin():
    points = sample_points(np.random.default_rng(0), (100, 100), 500, 10, margin=20)
    assert len(points) > 15
    assert pdist(points).min() >= 10
    assert np.abs(points - 50).max() <= 30


def test_polygon_has_area_of_circle():
    polygon = generate_polygon(np.random.default_rng(0), 100, elongation=2, roughness=0)
    label_image = rasterize_polygons((200, 200), np.array([[100, 100]]), [polygon])
    assert label_image.sum() == pytest.approx(np.pi * 50**2, rel=0.04)


@pytest.mark.parametrize(("cover", "expected"), [(0, 0), (0.2, 0.2)])
def test_nuclei_cover_requested_fraction(cover, expected):
    _, label_image = simulate.nuclei_field(0, cover=cover)
    assert np.mean(label_image > 0) == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(("translocation", "expected_log_ratio"), [(0, -0.8), (1, 1.4)])
def test_translocation_sets_nuclear_ratio(translocation, expected_log_ratio):
    field = simulate.cell_field(0, count=20, diameter=30, translocation=translocation)
    gfp = field.images["GFP"] - np.median(field.images["GFP"][field.masks["Cells"] == 0])
    is_nucleus = field.masks["Nuclei"] > 0
    ratio = np.median(gfp[is_nucleus]) / np.median(gfp[(field.masks["Cells"] > 0) & ~is_nucleus])
    assert np.log2(ratio) == pytest.approx(expected_log_ratio, abs=0.25)


def test_spots_are_bright_and_have_requested_count():
    field = simulate.puncta_field(0, spots=6)
    is_spot = field.masks["Spots"] > 0
    assert field.masks["Spots"].max() == pytest.approx(6 * 16, rel=0.25)
    assert field.images["LC3"][is_spot].mean() > 1.4 * field.images["LC3"][field.masks["Cells"] > 0].mean()


def test_displaced_neurons_differ_only_in_z():
    healthy = simulate.neuron_stack(0, size=96).images["Mito"]
    displaced = simulate.neuron_stack(0, size=96, kind="displaced").images["Mito"]
    np.testing.assert_array_equal(np.sort(healthy, axis=0), np.sort(displaced, axis=0))
    assert not np.array_equal(healthy, displaced)


def test_hollow_organoid_is_dark_at_center():
    solid = simulate.organoid_stack(0, size=96, depth=14, count=1, hollow=0)
    hollow = simulate.organoid_stack(0, size=96, depth=14, count=1, hollow=1)
    center = tuple(np.argwhere(solid.masks["Organoids"]).mean(axis=0).round().astype(int))
    assert hollow.images["DNA"][center] - CAMERA_OFFSET < 0.5 * (solid.images["DNA"][center] - CAMERA_OFFSET)
