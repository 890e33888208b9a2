"""Write the lists of settings and features from the code: python -m docs.generate"""

import re
from pathlib import Path

import numpy as np

import wellscope as ws
from wellscope.core.arrays import map_serially
from wellscope.pipeline.settings import describe_settings
from wellscope.plates.fields import Channel, Field, FieldKey, InMemoryPlane
from wellscope.workflow.execution import run_workflow
from wellscope.workflow.plate_calibration import PlateCalibration
from wellscope.workflow.presets import PRESETS
from wellscope.workflow.sample import CalibrationSample

_SETTINGS_HEADER = """# Settings

Give one with `--set KEY=VALUE`, several in a TOML file with `--settings`, or in Python as `settings={"KEY": value}`.
Write a list as `[a,b]`. `wellscope settings` prints this list, and each results directory has its own `settings.toml`.
`--set KEY=`, or `None` in Python, restores a default or removes a gate, an exclusion or an object set.
[Object sets](guides/objects.md) explains `objects.NAME.*`.

| Key | Default | Meaning |
|---|---|---|
"""
_FEATURES_HEADER = """# Features

A name is `ObjectSet_Family_Feature_Channel`. Here `A` and `B` stand for channels, and `N` for a number such as a
scale or an order. Lengths are in µm where the pixel size is known, else in pixels. Intensities are camera counts.
A run's own list is its `features.csv`.

`basic` has shape, intensity and ratios. `standard` adds texture at 3 pixels, granularity, radial distribution,
colocalisation and neighbours. `full` adds texture at 5 and 10 pixels, Zernike moments, Costes, rank-weighted
colocalisation, and counts of spots and fibres. Organoids and colonies have their own features, and add families only
for `full` or a list; an organoid's are measured on its maximum projection. Curation adds `Class_*_Share` and means
within each class, and an [added object set](guides/objects.md) gives its parent `Children_*`.

| Feature | Unit | Meaning | Assays |
|---|---|---|---|
"""


def build_settings_page():
    """Return the text of `settings.md`."""
    rows = []
    for setting in describe_settings():
        default = f"`{setting.default}`" if setting.default else ""
        rows.append(f"| `{setting.key}` | {default} | {setting.description} |\n")
    return _SETTINGS_HEADER + "".join(rows)


def _list_features(assay, simulated_field):
    channels = tuple(
        Channel(name, tuple(InMemoryPlane("", plane) for plane in planes), planes.shape[1:], "uint16")
        for name, planes in zip("AB", simulated_field.stack, strict=False)
    )
    field = Field(FieldKey("plate", "A01"), channels, pixel_size=1.0, z_step=2.0)
    overrides = {"assay": assay, "features": "full", "channels.nuclei": "A", "voxels.texture": True}
    sample = CalibrationSample([field], tuple(channel.name for channel in channels), map_serially)
    workflow = PRESETS[assay].fit(sample, ws.Settings.from_mapping(overrides).image_settings).build_workflow()
    (result,) = run_workflow(workflow, [field], PlateCalibration())
    return result.features[workflow.primary_set]


def _generalize_name(feature):
    """Return the feature's name without its object set, with `N` for numbers and its channels as `A` and `B`."""
    name = feature.name.removeprefix(f"{feature.object_set}_")
    if feature.channels:
        name = name.replace("_" + "_".join(feature.channels), "_" + "_".join("AB"[: len(feature.channels)]))
    return re.sub(r"(?<=[_f])\d+|(?<=Category)\d+", "N", name)


def build_features_page():
    """Return the text of `features.md`, from one simulated field for each assay."""
    nucleus_stack = ws.simulate.nuclei_stack(size=64, depth=14, count=3)
    nucleus_stack.images["B"] = np.flip(nucleus_stack.images["DNA"], 0)
    simulated_fields = [
        ("cells", ws.simulate.cell_field(size=128, count=8)),
        ("cells", nucleus_stack),
        ("puncta", ws.simulate.puncta_field(size=160, count=3)),
        ("voxels", ws.simulate.neuron_stack(size=128)),
        ("organoids", ws.simulate.organoid_stack(size=128, count=1)),
        ("colonies", ws.simulate.colony_field(size=256, count=1)),
    ]
    examples = {}
    assays = {}
    for assay, simulated_field in simulated_fields:
        for feature in _list_features(assay, simulated_field):
            name = _generalize_name(feature)
            examples.setdefault(name, feature)
            assays.setdefault(name, {})[assay] = None
    rows = []
    for name, feature in sorted(examples.items()):
        description = feature.description.removeprefix(f"{feature.object_set}: ")
        rows.append(f"| `{name}` | {feature.unit} | {description} | {', '.join(assays[name])} |\n")
    return _FEATURES_HEADER + "".join(rows)


PAGES = {
    Path(__file__).with_name("settings.md"): build_settings_page,
    Path(__file__).with_name("features.md"): build_features_page,
}

if __name__ == "__main__":
    for path, build_page in PAGES.items():
        path.write_text(build_page(), encoding="utf-8")
