"""The shared array functions, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation

from wellscope.core import arrays
from wellscope.errors import InputError


@pytest.mark.parametrize("shape", [(7,), (8, 5), (9, 3, 4)])
def test_statistics_match_numpy_and_scipy(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(size=shape)
    values[1:][rng.random(values[1:].shape) < 0.3] = np.nan
    expected_mad = median_abs_deviation(values, axis=0, scale="normal", nan_policy="omit")
    np.testing.assert_allclose(arrays.compute_nanmedian(values), np.nanmedian(values, axis=0))
    np.testing.assert_allclose(arrays.compute_nanmean(values), np.nanmean(values, axis=0))
    np.testing.assert_allclose(arrays.compute_scaled_mad(values), expected_mad, rtol=1e-5)


@pytest.mark.parametrize("function", [arrays.compute_nanmedian, arrays.compute_nanmean, arrays.compute_scaled_mad])
@pytest.mark.parametrize("row_count", [0, 1, 2])
def test_statistics_of_no_values_are_nan(function, row_count):
    np.testing.assert_array_equal(function(np.full((row_count, 2), np.nan)), np.full(2, np.nan), strict=True)


@given(st.lists(st.integers(-2, 5)))
def test_group_indices_by_code_matches_definition(code_list):
    codes = np.array(code_list, int)
    expected = [np.flatnonzero(codes == code).tolist() for code in np.unique(codes[codes >= 0])]
    assert [indices.tolist() for indices in arrays.group_indices_by_code(codes)] == expected


def test_to_spacing_fills_missing_axes():
    assert arrays.to_spacing(None) == (1, 1, 1)
    assert arrays.to_spacing((2, 3)) == (2, 2, 3)


@pytest.mark.parametrize("spacing", [0, -1, np.inf, np.nan, (), (1, 1, 1, 1)])
def test_to_spacing_rejects_invalid_lengths(spacing):
    with pytest.raises(InputError, match="spacing"):
        arrays.to_spacing(spacing)


@pytest.mark.parametrize(
    ("values", "message"), [([["a"]], "numbers only"), ([], "shape"), ([[[1]]], "shape"), ([1, np.nan], "row 1")]
)
def test_validate_matrix_names_parameter_and_fault(values, message):
    with pytest.raises(InputError, match=f"profiles.*{message}"):
        arrays.validate_matrix(values, "profiles")
