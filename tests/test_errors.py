"""The exception hierarchy and the message helpers."""

import pytest

from wellscope import errors


@pytest.mark.parametrize(("items", "expected"), [("", ""), ("ab", "a, b"), ("abc", "a, b and 1 more")])
def test_format_list_truncates_after_max_count(items, expected):
    assert errors.format_list(iter(items), max_count=2) == expected


def test_format_count_uses_plural_for_zero():
    assert errors.format_count(0, "field") == "0 fields"


def test_suggest_name_ignores_case_and_keeps_valid_spelling():
    assert errors.suggest_name("TUBLIN", ["DNA", "Tubulin"]) == "Did you mean 'Tubulin'?"


def test_require_extra_names_module_and_install_command():
    expected_message = r'zarr.*pip install "wellscope\[formats\]"'
    with pytest.raises(errors.WellscopeError, match=expected_message), errors.require_extra("formats"):
        raise ModuleNotFoundError(name="zarr")


def test_require_extra_propagates_other_errors():
    with pytest.raises(KeyError), errors.require_extra("formats"):
        raise KeyError
