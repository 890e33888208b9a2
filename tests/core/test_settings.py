"""Nested and dotted keys of `BaseSettings`."""

import pytest
from pydantic import Field

from wellscope.core.settings import BaseSettings, Names, flatten_keys
from wellscope.errors import SettingsError


class RangeSettings(BaseSettings):
    minimum: int = 0
    maximum: int = 9


class FilterSettings(BaseSettings):
    area: RangeSettings = RangeSettings()
    channels: Names = ()


class ExampleSettings(BaseSettings):
    filter: FilterSettings = FilterSettings()
    objects: dict[str, FilterSettings] = Field(default={})
    reasons: dict[str, str] = Field(default={})


@pytest.mark.parametrize(
    "values",
    [
        {"objects.Spots.area.minimum": 3},
        {"objects": {"Spots": {"area": {"minimum": 3}}}},
        {"objects.Spots": {"area.minimum": 3}},
        {"objects": {"Spots.area": {"minimum": "3"}}},
    ],
)
def test_key_overrides_only_its_leaf_in_any_notation(values):
    base = ExampleSettings.from_mapping({"objects.Spots.area.maximum": 5, "objects.Cells.channels": "DNA"})
    settings = ExampleSettings.from_mapping(values, base=base)
    assert settings.model_dump()["objects"] == {
        "Spots": {"area": {"minimum": 3, "maximum": 5}, "channels": ()},
        "Cells": {"area": {"minimum": 0, "maximum": 9}, "channels": ("DNA",)},
    }
    assert base.objects["Spots"].area.minimum == 0


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("filter.area.minimum", {"area": {"maximum": 5}, "channels": ("DNA",)}),
        ("filter.area", {"channels": ("DNA",)}),
        ("filter", None),
    ],
)
def test_none_restores_default_of_leaf_or_group(key, expected):
    base = ExampleSettings.from_mapping({"filter": {"area": {"minimum": 3, "maximum": 5}, "channels": "DNA"}})
    settings = ExampleSettings.from_mapping({key: None}, base=base)
    assert settings.model_dump(exclude_defaults=True).get("filter") == expected


def test_none_removes_named_entry():
    base = ExampleSettings.from_mapping({"objects.Spots.channels": "GFP", "reasons": {"a.1": "x", "a.2": "y"}})
    settings = ExampleSettings.from_mapping({"objects.Spots": None, "reasons.a.1": None}, base=base)
    assert settings.objects == {}
    assert settings.reasons == {"a.2": "y"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"filter.area.minimun": 1}, r"no setting 'filter\.area\.minimun'.*filter\.area\.minimum"),
        ({"objects.Spots.chanels": "GFP"}, r"no setting 'objects\.Spots\.chanels'.*objects\.Spots\.channels"),
        ({"filter.area.minimun": None}, r"no setting 'filter\.area\.minimun'"),
        ({"objects.Spots.area.minimum": "low"}, r"objects\.Spots\.area\.minimum cannot be 'low'"),
    ],
)
def test_error_names_full_key(values, message):
    with pytest.raises(SettingsError, match=message):
        ExampleSettings.from_mapping(values)


def test_list_keys_includes_nested_groups_and_named_entries():
    leaves = ["area.minimum", "area.maximum", "channels"]
    expected = [f"{prefix}.{leaf}" for prefix in ("filter", "objects.NAME") for leaf in leaves]
    assert ExampleSettings.list_keys() == [*expected, "reasons"]


def test_flatten_keys_treats_lists_and_empty_mappings_as_leaves():
    assert dict(flatten_keys({"a": {"b": {"c": [1]}, "d": {}}})) == {"a.b.c": [1], "a.d": {}}
