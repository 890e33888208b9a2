"""Layers of settings, their text forms, and restoring defaults."""

import pytest
from helpers import analyze_table, build_well_table, write_file
from typer.testing import CliRunner

import wellscope as ws
from wellscope.cli import commands
from wellscope.errors import SettingsError
from wellscope.pipeline.settings import Settings, format_assignments, load_settings, parse_assignment

GATE = "Nuclei_AreaShape_Area > 250"
OVERRIDES = {
    "hits": {"fdr": 0.001, "fold": 3.0},
    "readout": "count",
    "curves": ["count", "a, b"],
    "gates": {"large": GATE, "over2.5": GATE},
    "exclude": {"plate1.2 B03": "dry", "B04": "[sic] debris"},
    "objects": {"Mitochondria": {"method": "threshold", "channels": ["Mito"], "parent": "Cells"}},
}


@pytest.mark.parametrize(
    "layer",
    [
        {"objects.Mitochondria.min_diameter": 3},
        {"objects": {"Mitochondria": {"min_diameter": 3}}},
        {"objects.Mitochondria": {"min_diameter": 3}},
        Settings(objects={"Mitochondria": {"min_diameter": 3}}),
    ],
)
def test_layer_overrides_only_its_keys(layer):
    objects = {"Mitochondria": OVERRIDES["objects"]["Mitochondria"] | {"min_diameter": 3}}
    assert load_settings(OVERRIDES, layer).dump_overrides() == OVERRIDES | {"objects": objects}


@pytest.mark.parametrize(("group", "name", "value"), [("exclude", "plate1.2 B03", "dry"), ("gates", "over2.5", GATE)])
def test_entry_name_may_contain_dots(group, name, value, tmp_path):
    path = write_file(tmp_path / "settings.toml", f'{group}."{name}" = "{value}"')
    assignment = dict([parse_assignment(f"{group}.{name}={value}")])
    for layer in ({group: {name: value}}, path, assignment):
        assert load_settings(layer).dump_overrides() == {group: {name: value}}
    assert load_settings(path, {f"{group}.{name}": None}).dump_overrides() == {}


def test_settings_round_trip_through_toml_and_assignments(tmp_path):
    path = write_file(tmp_path / "settings.toml", load_settings(OVERRIDES).to_toml())
    assert load_settings(path).dump_overrides() == OVERRIDES
    assignments = [f"{key}={value}" for key, value in format_assignments(OVERRIDES).items()]
    assert load_settings(dict(map(parse_assignment, assignments))).dump_overrides() == OVERRIDES


@pytest.mark.parametrize(
    "layer",
    [
        {"hits.fdr": 0.05, "readout": None},
        {"hits": {"fdr": None}, "readout": None},
        Settings(hits={"fdr": 0.05}, readout=None),
        load_settings({"hits.fdr": None, "readout": None}),
        dict(map(parse_assignment, ["hits.fdr=", "readout="])),
    ],
    ids=["default_value", "none", "settings", "loaded_settings", "assignment"],
)
def test_layer_restores_defaults(layer):
    settings = load_settings({"hits": {"fdr": 0.001, "fold": 3}, "readout": "count"}, layer)
    assert settings.dump_overrides() == {"hits": {"fold": 3}}


@pytest.mark.parametrize("text", ["hits.fdr", "=0.1"])
def test_assignment_requires_key_and_separator(text):
    with pytest.raises(SettingsError, match="KEY=VALUE"):
        parse_assignment(text)


@pytest.mark.parametrize(
    "settings",
    [
        {"hits.fdr": 0.05, "readout": None},
        {"hits.fdr": None, "readout": None},
        Settings(hits={"fdr": 0.05}, readout=None),
    ],
    ids=["default_value", "none", "settings"],
)
def test_reanalysis_restores_defaults(settings, tmp_path):
    table = build_well_table(["DMSO"] * 16 + ["active"] * 3, active=4)
    initial = analyze_table(tmp_path, table, analyses="hits")
    expected_hits = initial.hits
    ws.analyze(initial.path, settings={"hits.fdr": 0.001, "readout": "f11"})
    overridden = ws.analyze(initial.path)
    assert overridden.manifest.settings == {"analyses": ["hits"], "hits": {"fdr": 0.001}, "readout": "f11"}
    assert overridden.hits["hit"].to_list() == [False]

    restored = ws.analyze(initial.path, settings=settings)
    assert restored.manifest.settings == {"analyses": ["hits"]}
    assert restored.hits.equals(expected_hits)
    assert restored.hits["hit"].to_list() == [True]


def test_empty_assignments_restore_defaults_and_remove_gate(plate_copy):
    settings = {"hits.fdr": 0.001, "readout": "count", "gates.large": GATE, "gates.other": GATE, "analyses": "hits"}
    results = ws.analyze(plate_copy / "results", settings=settings)
    assert "Metadata_Class_large" in results.objects

    arguments = ["analyze", str(results.path), "--set", "hits.fdr=", "--set", "readout=", "--set", "gates.large="]
    assert CliRunner().invoke(commands, arguments, catch_exceptions=False).exit_code == 0
    results = ws.open_results(results.path)
    assert results.manifest.settings == {"features": ["basic"], "analyses": ["hits"], "gates": {"other": GATE}}
    assert results.facts["readout"] != "count"
    assert "Metadata_Class_large" not in results.objects
    assert "Class_large_Share" not in results.wells
    assert "Class_other_Share" in results.wells
