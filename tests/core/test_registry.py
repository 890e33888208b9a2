"""Lazy lookup in a `Registry`."""

import sys

import pytest

from wellscope.core.registry import Registry


def test_module_is_imported_only_on_lookup(tmp_path, monkeypatch):
    (tmp_path / "registered_module.py").write_text("VALUE = 42")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry({"second": "registered_module:VALUE", "first": "math:pi"})
    assert list(registry) == ["second", "first"]
    assert len(registry) == 2
    assert "second" in registry
    assert "registered_module" not in sys.modules
    assert registry["second"] == 42
    del sys.modules["registered_module"]


@pytest.mark.parametrize("name", ["math", "math:sqrt", "sqrt"])
def test_only_registered_names_resolve(name):
    registry = Registry({"square root": "math:sqrt"})
    assert name not in registry
    with pytest.raises(KeyError):
        registry[name]


def test_invalid_path_is_not_reported_as_unknown_name():
    with pytest.raises(AttributeError, match="absent"):
        Registry({"name": "math:absent"}).get("name")
