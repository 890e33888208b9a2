"""`ws.run`, from images to results."""

import numpy as np
import pytest
from helpers import FAST_SETTINGS, assert_same_results, write_field, write_file

import wellscope as ws
from wellscope.errors import ResultsError, SettingsError

MAX_12_BIT_VALUE = 4095


def test_results_do_not_depend_on_worker_count(plate, example_results, tmp_path):
    results = ws.run(plate / "images", plate / "platemap.csv", tmp_path, features="basic", workers=3)
    assert_same_results(results, example_results)
    assert results.hits.select("treatment", "hit").rows() == [("active", True), ("inert", False)]


def test_saved_settings_reproduce_results(plate, example_results, tmp_path):
    results = ws.run(plate / "images", plate / "platemap.csv", tmp_path, settings=plate / "results/settings.toml")
    assert_same_results(results, example_results)


def test_output_directory_with_other_files_is_rejected(plate_copy):
    with pytest.raises(ResultsError, match="holds other files"):
        ws.run(plate_copy / "images", out=plate_copy)
    assert not (plate_copy / "run.json").exists()


def test_results_of_other_images_are_not_replaced(plate_copy, example_results, tmp_path):
    write_field(tmp_path / "other", "B02")
    with pytest.raises(ResultsError, match="not among these images"):
        ws.run(tmp_path / "other", out=plate_copy / "results")
    assert_same_results(ws.open_results(plate_copy / "results"), example_results)


@pytest.mark.parametrize(
    ("settings", "suggestion"),
    [
        ({"chanels.nuclei": "DNA"}, "channels.nuclei"),
        ({"channels.nuclei": "DNS"}, "'DNA'"),
        ({"readout": "Nuclei_AreaShape_Aera"}, "Nuclei_AreaShape_Area"),
    ],
)
def test_misspelled_setting_is_rejected_before_measurement(plate, tmp_path, settings, suggestion):
    with pytest.raises(SettingsError, match=suggestion):
        ws.run(plate / "images", out=tmp_path, settings=settings)
    assert not list(tmp_path.glob("objects/*"))


def test_label_files_and_segmenter_function_give_same_results(tmp_path):
    label_image = write_field(tmp_path / "images", "B02").masks["Nuclei"] * 3
    write_file(tmp_path / "masks/B02_DNA_cp_masks.tif", label_image)
    options = FAST_SETTINGS | {"segmentation": {"border": "keep"}}
    file_settings = {"segmentation.masks": tmp_path / "masks"}
    from_files = ws.run(tmp_path / "images", out=tmp_path / "files", settings=file_settings, **options)
    from_function = ws.run(tmp_path / "images", out=tmp_path / "function", segmenter=lambda _: label_image, **options)
    np.testing.assert_array_equal(from_files.masks("B02")["Nuclei"], label_image)
    assert_same_results(from_files, from_function)


def test_images_without_wells_take_design_from_directories(tmp_path):
    samples = [(treatment, replicate) for treatment in ("untreated", "drug") for replicate in (1, 2, 3)]
    for index, (treatment, replicate) in enumerate(samples):
        directory = tmp_path / "slides" / treatment / f"rep{replicate}"
        for seed, name in enumerate(("first", "second"), start=2 * index):
            write_field(directory, name, seed, translocation=float(treatment == "drug"))
    results = ws.run(tmp_path / "slides", out=tmp_path / "out", features="basic", readout="NucleusToRing_GFP")
    assert results.hits.select("treatment", "hit").rows() == [("drug", True)]
    assert results.table("effects").filter(feature=results.facts["readout"])["effect_in_sd"].item() > 5


@pytest.mark.parametrize(
    ("assay", "settings", "has_volumes"),
    [
        ("cells", {}, True),
        ("cells", {"segmentation.projection": "focus"}, False),
        ("puncta", {"channels.signal": "Mito"}, True),
        ("voxels", {"voxels.tiles": 2, "voxels.bounds_by": "plate", "voxels.count_background": True}, False),
    ],
)
def test_stacks_are_measured(tmp_path, assay, settings, has_volumes):
    for seed, well in enumerate(("B02", "B03")):
        field = ws.simulate.neuron_stack(seed, size=160)
        metadata = {"axes": "CZYX", "Channel": {"Name": list(field.images)}}
        write_file(tmp_path / f"images/{well}.ome.tif", field.stack, metadata=metadata)
    results = ws.run(tmp_path / "images", out=tmp_path / "out", assay=assay, settings=settings)
    assert results.wells["Metadata_ObjectCount"].is_between(3, 6).to_list() == [True, True]
    assert ("Nuclei_AreaShape_Volume" in results.wells) == has_volumes


def test_12_bit_intensities_are_not_rescaled(tmp_path):
    field = ws.simulate.cell_field(0, size=192, count=20)
    image = np.minimum(field.images["DNA"].astype(int) * 5, MAX_12_BIT_VALUE).astype(np.uint16)
    write_file(tmp_path / "images/B02_DNA.tif", image)
    results = ws.run(tmp_path / "images", out=tmp_path / "out", **FAST_SETTINGS)
    assert results.objects["Nuclei_Intensity_MaxIntensity_DNA"].max() == MAX_12_BIT_VALUE
    assert results.fields["Image_Quality_Saturated_DNA"].item() == pytest.approx(np.mean(image == MAX_12_BIT_VALUE))


def test_fields_without_nuclei_have_zero_counts(tmp_path):
    write_field(tmp_path / "images", "B02")
    write_field(tmp_path / "images", "B03", count=0)
    for channel in ("DNA", "GFP"):
        write_file(tmp_path / f"images/B04_{channel}.tif", np.zeros((192, 192), np.uint16))
    results = ws.run(tmp_path / "images", out=tmp_path / "out", features="full")
    assert results.wells["Metadata_ObjectCount"].to_list()[1:] == [0, 0]
    assert set(results.objects["Metadata_Well"]) == {"B02"}


def test_border_cells_are_removed_from_all_compartments(example_results):
    label_images = example_results.masks("B02")
    expected_labels = set(example_results.objects.filter(Metadata_Well="B02")["Metadata_Object"])
    for name in ("Nuclei", "Cells", "Cytoplasm"):
        assert set(np.unique(label_images[name])) - {0} == expected_labels
    assert not label_images["Nuclei"][[0, -1]].any()
    assert not label_images["Nuclei"][:, [0, -1]].any()
    assert "cut by the side" in example_results.excluded.filter(level="object")["reason"][0]
