"""Resolution of the `features` setting."""

import pytest

from wellscope.errors import SettingsError
from wellscope.measure.families import FAMILIES, resolve_families


def test_named_family_is_measured_in_full_in_any_order():
    expected = [("shape", True), ("intensity", False)]
    assert list(resolve_families(["basic", "shape"]).items()) == expected
    assert list(resolve_families(["shape", "basic"]).items()) == expected


def test_full_selects_every_family():
    assert resolve_families("full") == dict.fromkeys(FAMILIES, True)


def test_unknown_family_gets_suggestion():
    with pytest.raises(SettingsError, match=r"'neighbors'.*neighbours"):
        resolve_families("neighbors")
