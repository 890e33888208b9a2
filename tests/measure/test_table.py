"""The table of measurements: specifications, rows and input validation."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wellscope as ws
from wellscope.core.features import FeatureRole
from wellscope.errors import InputError
from wellscope.measure.context import ChannelImage
from wellscope.measure.table import measure_objects
from wellscope.readers.tables.feature_names import parse_feature_name

TWO_OBJECTS = np.array([[1, 1, 0, 0, 2, 2]] * 3)


@pytest.mark.parametrize("plane_count", [1, 4])
def test_feature_specs_agree_with_parsed_names(plane_count):
    label_image = np.tile(TWO_OBJECTS, (plane_count, 4, 4)).astype(np.int32)
    pixels = np.random.default_rng(0).random(label_image.shape, np.float32)
    names = ["DNA", "w_2", "DNA_2"]
    channels = [ChannelImage(name, pixels, (0, 1)) for name in names]
    features = measure_objects({"Nuclei": label_image, "Cells": label_image}, channels, "full", None).features
    for feature in features:
        assert feature == parse_feature_name(feature.name, feature.family, feature.unit, feature.description, names)
    assert {feature.family for feature in features if feature.role == FeatureRole.NEIGHBORHOOD} == {"Neighbors"}


@pytest.mark.parametrize("name", ["Cytokeratin", "Nucleoli", "nuclei"])
def test_object_set_name_does_not_change_measurements(name):
    expected = ws.measure.objects({"Cells": TWO_OBJECTS}, features=["neighbours"])
    actual = ws.measure.objects({name: TWO_OBJECTS}, features=["neighbours"])
    assert actual.rename(lambda column: column.replace(name, "Cells")).equals(expected)
    assert f"{name}_Neighbors_NumberOfNeighbors_Adjacent" in actual.columns


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"Nuclei": "5", "Cells": "Adjacent"}),
        ({"neighbor_distances": None}, {"Nuclei": "5", "Cells": "Adjacent"}),
        ({"neighbor_distances": {"Cells": 3, "Nuclei": None}}, {"Cells": "3", "Cytoplasm": "Adjacent"}),
    ],
)
def test_neighbor_distances_select_columns(options, expected):
    labels = dict.fromkeys(["Nuclei", "Cells", "Cytoplasm"], TWO_OBJECTS)
    table = ws.measure.objects(labels, features=["neighbours"], **options)
    actual = [column for column in table.columns if "NumberOfNeighbors" in column]
    assert actual == [f"{name}_Neighbors_NumberOfNeighbors_{suffix}" for name, suffix in expected.items()]


@pytest.mark.parametrize("neighbor_distances", [{"Cells": 0}, {"Cells": 2.5}, {"Cell": 3}, 5])
def test_invalid_neighbor_distances_are_rejected(neighbor_distances):
    with pytest.raises(InputError, match="neighbor_distances"):
        ws.measure.objects({"Cells": TWO_OBJECTS}, neighbor_distances=neighbor_distances)


@settings(deadline=None, max_examples=40)
@given(st.integers(0, 2**16))
def test_any_label_image_gives_one_row_per_label(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.choice([1, 1, 3])), *rng.integers(1, 14, 2))
    label_image = rng.integers(0, 5, shape) * rng.integers(0, 3)
    images = {name: rng.integers(0, 3, shape, np.uint16) for name in "ab"}
    table = ws.measure.objects({"Cells": label_image}, images, features="full")
    expected = [images["a"][label_image == label].sum() for label in np.unique(label_image[label_image > 0])]
    assert table["Cells_Intensity_IntegratedIntensity_a"].to_list() == expected


def test_empty_label_image_gives_all_columns():
    images = {"DNA": TWO_OBJECTS, "GFP": TWO_OBJECTS}
    table = ws.measure.objects({"Cells": 0 * TWO_OBJECTS}, images, features="full")
    assert table.is_empty()
    assert table.columns == ws.measure.objects({"Cells": TWO_OBJECTS}, images, features="full").columns


def test_object_features_do_not_depend_on_other_objects():
    images = {"DNA": np.random.default_rng(0).integers(1, 60000, (60, 90), np.uint16)}
    label_image = np.zeros((60, 90), int)
    label_image[5:25, 5:25] = 1
    label_image[30:50, 30:55] = 3
    label_image[5:20, 60:85] = 7
    families = ["shape", "intensity", "texture", "radial", "zernike"]
    table = ws.measure.objects({"Cells": label_image}, images, features=families)
    expected = ws.measure.objects({"Cells": np.where(label_image == 3, 3, 0)}, images, features=families)
    assert table["Metadata_Object"].to_list() == [1, 3, 7]
    np.testing.assert_allclose(table[1].to_numpy(), expected.to_numpy(), rtol=1e-9, atol=1e-12)


def test_each_object_set_is_measured_on_its_pixels():
    cell = np.pad(np.ones((30, 30), int), 5)
    nucleus = np.pad(np.ones((10, 10), int), 15)
    labels = {"Nuclei": nucleus, "Cytoplasm": cell - nucleus}
    table = ws.measure.objects(labels, {"GFP": 50 * cell + 950 * nucleus}, features="basic")
    assert table.select(pl.col("^.*_MeanIntensity_GFP$")).row(0) == (1000, 50)


def test_label_missing_from_one_set_gives_nan():
    table = ws.measure.objects({"Cells": TWO_OBJECTS, "Nuclei": np.where(TWO_OBJECTS == 2, 2, 0)}, features="basic")
    np.testing.assert_array_equal(table["Nuclei_AreaShape_Area"], [np.nan, 6])
    np.testing.assert_array_equal(table["Metadata_Nuclei_CenterX"], [np.nan, 4.5])


@pytest.mark.parametrize(
    ("labels", "images", "message"),
    [(TWO_OBJECTS, None, "must map names"), ({"Cells": TWO_OBJECTS}, {"DNA": TWO_OBJECTS.T}, "one shape")],
)
def test_invalid_arrays_are_rejected(labels, images, message):
    with pytest.raises(InputError, match=message):
        ws.measure.objects(labels, images)
