"""The built-in assays, and changes to their own object sets."""

import shutil

import numpy as np
import polars as pl
import pytest
from helpers import join_note_texts, write_file
from object_fixtures import CELL_RADIUS, GRANULE_COUNTS, compute_iou, run_disks, sort_by_position, write_disk_field
from polars.testing import assert_frame_equal

import wellscope as ws
from wellscope.core.diagnostics import Diagnostic
from wellscope.pipeline.progress import ProgressReporter
from wellscope.report.methods import build_methods_paragraph
from wellscope.workflow.segmenters import primary

PUNCTA = {"assay": "puncta", "channels.signal": "Marker", "spots.diameter": 7, "spots.threshold": 12}


class MessageRecorder(ProgressReporter):
    text = ""

    def log_message(self, note: Diagnostic):
        self.text += note.text


def write_stack(directory, images):
    metadata = {"axes": "CZYX", "Channel": {"Name": list(images)}}
    stack = np.stack([image.reshape(-1, *image.shape[-2:]) for image in images.values()])
    write_file(directory / "images/B02.ome.tif", stack, metadata=metadata)


@pytest.mark.parametrize("assay_settings", [{}, PUNCTA], ids=["cells", "puncta"])
@pytest.mark.parametrize("key", ["segmentation.cell_masks", "objects.Cells.directory"])
def test_cell_masks_replace_the_grown_cells(tmp_path, assay_settings, key):
    write_disk_field(tmp_path)
    squares = np.kron(np.array([[7, 3], [5, 9]]), np.pad(np.ones((63, 63), int), 6))
    write_file(tmp_path / "squares/B02.tif", squares.astype(np.uint16))
    results = run_disks(tmp_path, settings=assay_settings | {key: tmp_path / "squares"})
    masks = results.masks("B02")
    assert results.objects["Cells_AreaShape_Area"].to_list() == [63**2] * 4
    assert (masks["Cells"] == masks["Nuclei"])[masks["Nuclei"] > 0].all()
    assert "Cells were segmented by another program." in build_methods_paragraph(results)


def test_membrane_stain_places_the_boundary_between_cells(tmp_path):
    y, x = np.ogrid[:100, :200]
    nuclei = ((y - 50) ** 2 + (x - 45) ** 2 < 144) | ((y - 50) ** 2 + (x - 155) ** 2 < 144)
    is_inside = (abs(y - 50) < 36) & (abs(x - 100) < 90)
    membrane = is_inside & ((abs(x - 125) < 2) | (abs(y - 50) > 32) | (abs(x - 100) > 86))
    rng = np.random.default_rng(0)
    signals = {"DNA": nuclei, "Body": is_inside, "ZO1": membrane}
    write_stack(
        tmp_path, {name: rng.poisson(100 + 1500 * signal).astype(np.uint16) for name, signal in signals.items()}
    )

    def find_boundary(settings):
        row = run_disks(tmp_path, settings={"channels.cytoplasm": "Body"} | settings).masks("B02")["Cells"][50]
        return np.flatnonzero(row == row[45]).max()

    assert find_boundary({"channels.membrane": "ZO1"}) == pytest.approx(125, abs=3)
    assert find_boundary({}) == pytest.approx(100, abs=8)


@pytest.mark.parametrize("method", ["blobs", "isodata"])
def test_spots_have_rows_that_add_up_to_their_cells(tmp_path, method):
    field = write_disk_field(tmp_path)
    results = run_disks(tmp_path, settings=PUNCTA | {"spots.method": method})
    cells = sort_by_position(results.objects)
    spots = results.get_objects("Spots")
    # In a cell without spots, an Isodata threshold finds the cell itself.
    first_index = 0 if method == "blobs" else 3
    assert tuple(cells["Cells_Spots_Count_Marker"])[first_index:] == GRANULE_COUNTS[first_index:]
    for cell in cells.iter_rows(named=True):
        rows = spots.filter(Metadata_Parent=cell["Metadata_Object"])
        assert len(rows) == cell["Cells_Spots_Count_Marker"]
        assert rows["Spots_AreaShape_Area"].sum() == cell["Cells_Spots_TotalArea_Marker"]
    centers = spots.filter(Metadata_Parent=cells["Metadata_Object"][3]).select("^Metadata_Spots_Center.$").to_numpy()
    assert field.labels["Granules"][0][tuple(centers.round().astype(int).T)].all()
    assert ("Isodata" in build_methods_paragraph(results)) == (method == "isodata")


def test_spots_without_nuclei_have_rows(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Spots": {"features": "basic"}}, settings=PUNCTA | {"channels.nuclei": "none"})
    assert results.objects["Image_Spots_Count_Marker"].item() == len(results.get_objects("Spots")) == 7
    assert "Spots_Intensity_MaxIntensity_DNA" in results.get_objects("Spots")


def test_compartments_have_their_own_rows(example_results):
    cytoplasm = example_results.get_objects("Cytoplasm")
    assert cytoplasm["Metadata_Parent"].equals(example_results.objects["Metadata_Object"], check_names=False)
    assert cytoplasm["Cytoplasm_AreaShape_Area"].equals(example_results.objects["Cytoplasm_AreaShape_Area"])
    assert not cytoplasm.select("^Nuclei_.*$").width
    assert_frame_equal(example_results.get_objects("Cells"), example_results.objects)
    with pytest.raises(ws.WellscopeError, match="Did you mean 'Nuclei'"):
        example_results.get_objects("Nucleus")


def test_cells_can_be_rings(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"cells": {"method": "ring", "width": 3}})
    nuclei, cells = (results.objects[f"{name}_AreaShape_EquivalentDiameter"] for name in ("Nuclei", "Cells"))
    assert (cells - nuclei).to_list() == pytest.approx([6] * 4, abs=1)


def test_limit_on_cells_removes_all_their_compartments(tmp_path):
    write_disk_field(tmp_path)
    limits = {"channels": "Marker", "min_intensity": 520, "min_diameter": CELL_RADIUS}
    results = run_disks(tmp_path, {"Cells": limits | {"directory": tmp_path / "Cells"}})
    labels = set(results.objects["Metadata_Object"])
    assert len(labels) == 2
    assert all(set(np.unique(mask)) == {0, *labels} for mask in results.masks("B02").values())
    assert "2 of its cells left out: too dim" in results.excluded["reason"]


def test_nuclei_can_come_from_another_channel(tmp_path):
    field = write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Nuclei": {"channels": "Body", "diameter": 54, "method": "threshold"}})
    assert compute_iou(results.masks("B02")["Nuclei"], field.labels["Cells"]) > 0.9
    assert results.workflow.traits.nuclear_channel == "Body"


def test_methods_name_the_function_that_segmented(tmp_path):
    def find_nuclei(image):
        return image > 1000

    write_disk_field(tmp_path)
    text = build_methods_paragraph(run_disks(tmp_path, segmenter=find_nuclei))
    assert "Nuclei were segmented by the custom function find_nuclei." in text
    assert "U-Net" not in text
    assert "U-Net" in build_methods_paragraph(run_disks(tmp_path))


def test_changed_weights_invalidate_the_stored_fields(tmp_path, monkeypatch):
    write_disk_field(tmp_path)
    weights = shutil.copy(primary.NUCLEUS_MODEL_PATH, tmp_path / "weights.onnx")
    monkeypatch.setattr(primary, "NUCLEUS_MODEL_PATH", weights)

    def is_reused():
        run_disks(tmp_path, progress=(recorder := MessageRecorder()))
        return "already measured" in recorder.text

    assert [is_reused(), is_reused()] == [False, True]
    weights.write_bytes(weights.read_bytes() + b"\0")
    assert not is_reused()


def test_changed_label_file_invalidates_its_field(tmp_path):
    field = write_disk_field(tmp_path)
    objects = {"Granules": {"directory": tmp_path / "Granules", "parent": "Cells"}}
    assert len(run_disks(tmp_path, objects).get_objects("Granules")) == 7
    write_file(tmp_path / "Granules/B02.tif", (field.labels["Granules"][0] == 1).astype(np.uint8))
    assert len(run_disks(tmp_path, objects).get_objects("Granules")) == 1


@pytest.mark.parametrize(
    ("assay", "simulate", "feature_prefix"),
    [
        ("colonies", lambda: ws.simulate.colony_field(0, size=256, count=1), "Colonies_Texture_Contrast"),
        ("organoids", lambda: ws.simulate.organoid_stack(0, size=128, count=1), "Organoids_Texture_Contrast"),
    ],
)
def test_full_features_extend_the_assays_own(tmp_path, assay, simulate, feature_prefix):
    write_stack(tmp_path, simulate().images)
    standard, full = (
        ws.run(tmp_path / "images", out=tmp_path / features, assay=assay, features=features, analyses=[]).objects
        for features in ("standard", "full")
    )
    assert not standard.select(pl.selectors.starts_with(feature_prefix)).width
    assert np.isfinite(full.select(pl.selectors.starts_with(feature_prefix)).to_numpy()).sum() >= 3
    assert_frame_equal(full.select(standard.columns), standard)


@pytest.mark.parametrize(
    ("assay", "simulate"),
    [
        ("cells", lambda: ws.simulate.cell_field(0, size=128, count=6)),
        ("colonies", lambda: ws.simulate.colony_field(0, size=256, count=1)),
        ("organoids", lambda: ws.simulate.organoid_stack(0, size=128, count=1)),
        ("voxels", lambda: ws.simulate.neuron_stack(0, size=96)),
    ],
)
def test_saturated_fraction_is_measured(tmp_path, assay, simulate):
    images = simulate().images
    channel = next(iter(images))
    gain = 4095 / np.percentile(images[channel], 97)
    clipped = np.minimum(images[channel] * gain, 4095).astype(np.uint16)
    write_stack(tmp_path, images | {channel: clipped})
    settings = {"assay": assay, "segmentation.border": "keep", "analyses": []}
    results = ws.run(tmp_path / "images", out=tmp_path / "results", settings=settings)
    expected = (clipped == 4095).mean(axis=(-2, -1)).max()
    assert results.fields[f"Image_Quality_Saturated_{channel}"].item() == pytest.approx(expected, rel=0.1)


def test_setting_that_an_assay_does_not_use_is_reported(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, settings={"spots.threshold": 3})
    assert "The cells assay does not use spots.threshold." in join_note_texts(results)


def test_calibration_of_an_earlier_run_measures_new_images_alike(tmp_path):
    objects = {"Granules": {"method": "threshold", "channels": "Marker", "parent": "Cells"}}
    write_disk_field(tmp_path / "first")
    first = run_disks(tmp_path / "first", objects)
    write_disk_field(tmp_path / "second")
    write_disk_field(tmp_path / "second", "B03", gain=4)
    settings = {
        "calibration": first.path,
        "segmentation.diameter": 10,
        "objects.Nucleoli": {"method": "threshold", "channels": "RNA", "parent": "Nuclei"},
    }
    second = ws.run(tmp_path / "second/images", out=tmp_path / "second/results", settings=settings, analyses=[])
    intensity_free = ("Metadata_Object", "Metadata_Parent", "Granules_AreaShape_Area")
    assert_frame_equal(
        second.get_objects("Granules").filter(Metadata_Well="B02").select(intensity_free),
        first.get_objects("Granules").select(intensity_free),
    )
    assert len(second.get_objects("Nucleoli")) == 8
    assert "replace those given for segmentation.diameter" in join_note_texts(second)
    assert second.manifest.settings["segmentation"]["diameter"] == 26


def test_calibration_for_other_channels_is_refused(tmp_path, plate):
    write_disk_field(tmp_path)
    with pytest.raises(ws.WellscopeError, match="was made for channels DNA, GFP"):
        ws.run(tmp_path / "images", out=tmp_path / "results", calibration=plate / "results")
