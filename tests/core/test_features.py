"""Joining tables of measurements."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wellscope.core.features import FeatureSpec, Measurements

LABEL_LISTS = st.lists(st.integers(1, 8), unique=True)


def build_measurements(labels, name, factor):
    """Return a table whose feature `name` is `factor * label`, and whose `Metadata_{name}` is its negative."""
    ids = np.array(labels, dtype=int)
    measurements = Measurements(ids, metadata={f"Metadata_{name}": -factor * ids})
    measurements.add(FeatureSpec(name, "AreaShape", "px²", "Area."), factor * ids)
    return measurements


@given(LABEL_LISTS, LABEL_LISTS)
def test_join_is_left_join_on_labels(left_labels, right_labels):
    left = build_measurements(left_labels, "Left", 2)
    joined = left.join(build_measurements(right_labels, "Right", 10))
    expected = np.array([10 * label if label in right_labels else np.nan for label in left_labels])
    assert joined.ids.tolist() == left_labels
    assert [feature.name for feature in joined.features] == list(joined.columns) == ["Left", "Right"]
    np.testing.assert_array_equal(joined.columns["Left"], left.columns["Left"])
    np.testing.assert_array_equal(joined.columns["Right"], expected)
    np.testing.assert_array_equal(joined.metadata["Metadata_Right"], -expected)


def test_join_does_not_modify_operands():
    left = build_measurements([1, 2], "Left", 2)
    right = build_measurements([1, 2], "Right", 10)
    left.join(right).add(FeatureSpec("Added", "AreaShape", "px²", "Area."), np.zeros(2))
    for operand, name in ((left, "Left"), (right, "Right")):
        assert operand.to_dataframe().columns == ["Metadata_Object", f"Metadata_{name}", name]
        assert len(operand.features) == 1


def test_join_with_equal_labels_preserves_integer_metadata():
    joined = build_measurements([1, 2], "Left", 2).join(build_measurements([1, 2], "Right", 10))
    assert joined.to_dataframe()["Metadata_Right"].dtype.is_integer()
