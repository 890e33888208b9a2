"""Object sets that settings add to an assay."""

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile
from helpers import join_note_texts, run_cli, write_file
from object_fixtures import GRANULE_COUNTS, compute_iou, run_disks, sort_by_position, write_disk_field
from polars.testing import assert_frame_equal
from scipy import ndimage

import wellscope as ws
from wellscope.report.methods import build_methods_paragraph

GRANULES = {"method": "threshold", "channels": ["Marker"], "parent": "Cells"}
NUCLEOLI = {"method": "threshold", "channels": ["RNA"], "parent": "Nuclei"}


def threshold_marker(image):
    return image > 1200


@pytest.mark.parametrize("depth", [1, 31], ids=["2d", "3d"])
@pytest.mark.parametrize("method", ["threshold", "fixed", "spots", "file", "callable"])
def test_each_method_finds_the_granules_of_each_cell(tmp_path, method, depth):
    field = write_disk_field(tmp_path, depth=depth)
    options = {
        "threshold": {},
        "fixed": {"threshold": 1200},
        "spots": {"method": "spots", "diameter": 7, "threshold": 12},
        "file": {"method": "file", "directory": tmp_path / "Granules"},
        "callable": {"method": threshold_marker},
    }[method]
    results = run_disks(tmp_path, {"Granules": GRANULES | options})
    cells = sort_by_position(results.objects)
    granules = results.get_objects("granules")
    assert tuple(cells["Cells_Children_Granules_Count"]) == GRANULE_COUNTS
    assert [(granules["Metadata_Parent"] == label).sum() for label in cells["Metadata_Object"]] == list(GRANULE_COUNTS)
    label_image = results.masks("B02")["Granules"]
    assert set(granules["Metadata_Object"]) == set(np.unique(label_image)) - {0}
    assert compute_iou(label_image, field.labels["Granules"]) > (0.6 if method == "spots" else 0.7)


def test_parents_get_the_sums_and_means_of_their_childrens_rows(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Granules": GRANULES, "Nucleoli": NUCLEOLI})
    for name, parent in (("Granules", "Cells"), ("Nucleoli", "Nuclei")):
        children = results.get_objects(name)
        for cell in results.objects.iter_rows(named=True):
            rows = children.filter(Metadata_Parent=cell["Metadata_Object"])
            prefix = f"{parent}_Children_{name}"
            assert cell[f"{prefix}_Sum_AreaShape_Area"] == rows[f"{name}_AreaShape_Area"].sum()
            expected_mean = rows[f"{name}_Intensity_MeanIntensity_RNA"].mean() or np.nan
            assert cell[f"{prefix}_Mean_Intensity_MeanIntensity_RNA"] == pytest.approx(expected_mean, nan_ok=True)
    assert results.wells["Cells_Children_Granules_Count"].item() == np.mean(GRANULE_COUNTS)
    assert results.wells["Nuclei_Children_Nucleoli_Count"].item() == 1
    assert "Granules_AreaShape_Area" in results.table("object_features")["name"]


def test_contrast_threshold_is_independent_of_the_staining(tmp_path):
    for seed, (well, gain) in enumerate({"B02": 0.4, "B03": 1, "B04": 3}.items()):
        write_disk_field(tmp_path, well, seed=seed, gain=gain)
    areas = run_disks(tmp_path, {"Granules": GRANULES}).wells["Cells_Children_Granules_Sum_AreaShape_Area"]
    assert areas.max() < 1.1 * areas.min()


def test_evenly_stained_parents_have_no_substructures(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Specks": {"method": "threshold", "channels": "DNA", "parent": "Nuclei"}})
    assert results.objects["Nuclei_Children_Specks_Count"].to_list() == [0, 0, 0, 0]
    assert results.get_objects("Specks").is_empty()


@pytest.mark.parametrize("method", ["network", "threshold"])
def test_set_without_a_parent_is_counted_for_the_field(tmp_path, method):
    field = write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Blobs": {"method": method, "channels": "DNA"}})
    assert results.wells["Image_Children_Blobs_Count"].item() == 4
    assert results.fields["Image_Children_Blobs_Sum_AreaShape_Area"].item() == pytest.approx(
        np.count_nonzero(field.labels["Nuclei"]), rel=0.12
    )
    assert "Metadata_Parent" not in results.get_objects("Blobs")


@pytest.mark.parametrize("depth", [1, 41], ids=["2d", "3d"])
def test_ring_surrounds_its_parent(tmp_path, depth):
    write_disk_field(tmp_path, depth=depth)
    results = run_disks(tmp_path, {"Halo": {"method": "ring", "parent": "Nuclei", "width": 4}})
    masks = results.masks("B02")
    distances = ndimage.distance_transform_edt(masks["Nuclei"] == 0)
    assert compute_iou(masks["Halo"], (distances > 0) & (distances <= 4)) > 0.95
    rings = results.get_objects("Halo")
    assert rings["Metadata_Parent"].equals(rings["Metadata_Object"], check_names=False)
    assert rings["Halo_Intensity_MeanIntensity_Body"].to_list() == pytest.approx([1000] * 4, rel=0.02)


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"min_diameter": 8}, "too small"),
        ({"max_diameter": 4}, "too large"),
        ({"min_intensity": 2500}, "too dim"),
        ({"max_intensity": 1500}, "too bright"),
    ],
)
def test_limits_exclude_objects_and_record_why(tmp_path, limit, reason):
    write_disk_field(tmp_path)
    permissive = {"min_diameter": 4, "max_diameter": 8, "min_intensity": 1500, "max_intensity": 2500}
    results = run_disks(tmp_path, {"Retained": GRANULES | permissive, "Removed": GRANULES | limit})
    assert (len(results.get_objects("Retained")), len(results.get_objects("Removed"))) == (7, 0)
    assert f"7 of its Removed left out: {reason}" in results.excluded["reason"]


def test_objects_outside_their_parents_are_excluded(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Foci": {"directory": tmp_path / "Granules", "parent": "Nuclei"}})
    assert results.get_objects("Foci").is_empty()
    assert "7 of its Foci left out: outside the Nuclei" in results.excluded["reason"]


def test_grandchildren_are_summed_through_their_parents(tmp_path):
    write_disk_field(tmp_path)
    objects = {
        "Granules": GRANULES | {"parent": "Zone"},
        "Zone": {"method": "ring", "parent": "Nuclei", "width": 12, "features": "shape"},
    }
    results = run_disks(tmp_path, objects)
    counts = sort_by_position(results.objects)["Nuclei_Children_Zone_Sum_Children_Granules_Count"]
    assert tuple(counts) == GRANULE_COUNTS


def test_a_sets_name_does_not_change_its_measurements(tmp_path):
    write_disk_field(tmp_path)
    names = ("Granules", "Cytokeratin", "Nucleoids", "Texture", "A_b")
    results = run_disks(tmp_path, dict.fromkeys(names, GRANULES | {"features": "standard"}))
    tables = [results.get_objects(name) for name in names]
    for name, table in zip(names, tables, strict=True):
        renamed = table.rename(lambda column, name=name: column.replace(f"{name}_", "Granules_", 1))
        assert_frame_equal(renamed, tables[0])
    assert "Granules_Neighbors_NumberOfNeighbors_Adjacent" in tables[0]


def test_adding_a_set_leaves_the_other_measurements_unchanged(tmp_path):
    write_disk_field(tmp_path)
    before = run_disks(tmp_path).objects
    after = run_disks(tmp_path, {"Granules": GRANULES})
    assert_frame_equal(after.objects.select(before.columns), before)
    assert_frame_equal(run_disks(tmp_path).objects, before)
    assert not list((tmp_path / "results").glob("object_sets/*"))


def test_added_set_is_outlined_described_and_exported(tmp_path):
    write_disk_field(tmp_path)
    settings = write_file(
        tmp_path / "settings.toml",
        'features = "shape"\nsegmentation.diameter = 26\n'
        '[objects.Granules]\nmethod = "threshold"\nchannels = ["Marker"]\nparent = "Cells"\n',
    )
    arguments = ("--settings", settings, "--set", "objects.Granules.min_diameter=3")
    assert run_cli("run", tmp_path / "images", "-o", tmp_path / "results", *arguments).returncode == 0
    results = ws.open_results(tmp_path / "results")
    assert "Granules narrower than 3 pixels were excluded." in build_methods_paragraph(results)
    assert "Granules were segmented where" in join_note_texts(results)
    assert '"Granules":[0,255,255]' in (results.path / "report/data/index.js").read_text("utf-8")
    with_outlines, without_outlines = (
        cv2.imread(str(next(path.glob("report/images/*/*_preview.jpg")))).astype(int)
        for path in (results.path, run_disks(tmp_path, out="plain").path)
    )
    is_changed = np.abs(with_outlines - without_outlines).max(axis=2) > 25
    granules = cv2.resize(results.masks("B02")["Granules"], is_changed.shape, interpolation=cv2.INTER_NEAREST)
    assert set(np.unique(granules[is_changed])) >= set(range(1, 8))
    assert ndimage.distance_transform_edt(granules == 0)[is_changed].max() < 16

    ws.export(results, "csv")
    ws.export(results, "tiff")
    ws.export(results, "ome-zarr")
    assert len(pl.read_csv(results.path / "export/objects_Granules.csv")) == 7
    assert tifffile.imread(next(results.path.glob("export/*/*Granules.tif"))).max() == 7
    assert list(results.path.glob("export/*.ome.zarr/**/labels/Granules"))
    assert results.to_anndata("Granules").n_obs == 7
    assert len(ws.analyze(results.path, out=tmp_path / "copy").get_objects("Granules")) == 7


def test_children_of_organoids_are_segmented_in_3d(tmp_path):
    field = ws.simulate.organoid_stack(0, size=128, count=1)
    metadata = {"axes": "CZYX", "Channel": {"Name": list(field.images)}}
    write_file(tmp_path / "images/B02.ome.tif", field.stack, metadata=metadata)
    channel = next(iter(field.images))
    threshold = float(np.percentile(field.images[channel], 99.5))
    objects = {"Bright": {"method": "threshold", "threshold": threshold, "channels": channel, "parent": "Organoids"}}
    results = ws.run(tmp_path / "images", out=tmp_path / "results", assay="organoids", objects=objects, analyses=[])
    masks = results.masks("B02")
    assert ((masks["Bright"] > 0) == ((field.images[channel] > threshold) & (masks["Organoids"] > 0))).all()
    assert results.objects["Organoids_Children_Bright_Sum_AreaShape_Volume"].item() == np.count_nonzero(masks["Bright"])


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"Granules": {"channels": "Marker"}}, "needs a method"),
        ({"Nucleii": {"min_diameter": 3}}, "Did you mean 'Nuclei'"),
        ({"Granules": GRANULES | {"parent": "Cels"}}, "Did you mean 'Cells'"),
        ({"Granules": GRANULES | {"channels": "Markr"}}, "Did you mean 'Marker'"),
        ({"Granules": GRANULES | {"method": "thresh"}}, "Did you mean 'threshold'"),
        ({"Granules": {"method": "spots"}}, "needs channels"),
        ({"Granules": {"method": "ring"}}, "objects.Granules.parent"),
        ({"Granules": {"method": "file"}}, "objects.Granules.directory"),
        ({"Granules": {"directory": "absent"}}, "objects.Granules.directory"),
        ({"Granules": GRANULES | {"width": 3}}, "applies to the method ring"),
        ({"Granules": GRANULES | {"min_diameter": 5, "max_diameter": 4}}, "exceeds max_diameter"),
        ({"Granules": GRANULES | {"method": "callable"}}, "Pass it to ws.run again"),
        ({"A": GRANULES | {"parent": "B"}, "B": GRANULES | {"parent": "A"}}, "cycle"),
        ({"../x": GRANULES}, "cannot name a set|no setting"),
        ({"Image": GRANULES}, "cannot name a set"),
        ({"dots": GRANULES, "Dots": GRANULES}, "letter case"),
        ({"Cytoplasm": {"min_diameter": 3}}, "Cells less Nuclei"),
    ],
)
def test_invalid_settings_name_the_cause(tmp_path, objects, message):
    write_disk_field(tmp_path)
    with pytest.raises(ws.WellscopeError, match=message):
        run_disks(tmp_path, objects)


def test_organelles_of_a_real_cell_painting_plate(data_directory, tmp_path):
    objects = {
        "Nucleoli": {"method": "threshold", "channels": "3", "parent": "Nuclei", "features": "shape"},
        "Mitochondria": {"method": "threshold", "channels": "5", "parent": "Cells", "features": "shape"},
    }
    images = data_directory / "images/screen-bbbc022"
    results = ws.run(images, out=tmp_path, objects=objects, features="shape", analyses=[])
    assert 2 <= results.objects["Nuclei_Children_Nucleoli_Count"].median() <= 7
    masks = results.masks("A13")
    assert not masks["Nucleoli"][masks["Nuclei"] == 0].any()
    # The stain has a haze over each nucleus, which is no mitochondrion.
    assert np.mean(masks["Mitochondria"][masks["Nuclei"] > 0] > 0) < 0.3
    assert (results.objects["Cells_Children_Mitochondria_Count"] > 0).mean() > 0.95


def test_fixed_threshold_grows_cells_beyond_their_nuclei(tmp_path):
    field = write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Cells": {"method": "threshold", "channels": ["Body"], "threshold": 600}})
    assert compute_iou(results.masks("B02")["Cells"], field.labels["Cells"]) > 0.98
    assert len(results.objects) == 4


def test_rings_avoid_excluded_parents(tmp_path):
    write_disk_field(tmp_path)
    labels = np.zeros((150, 150), np.int32)
    labels[0:30, 30:50] = 1
    labels[33:53, 30:50] = 2
    write_file(tmp_path / "given" / "B02.tif", labels)
    objects = {"Halo": {"method": "ring", "parent": "Nuclei", "width": 8}}
    results = run_disks(tmp_path, objects, settings={"segmentation.masks": str(tmp_path / "given")})
    rings = results.masks("B02")["Halo"].squeeze()
    assert len(results.get_objects("Halo")) == 1
    assert rings[32, 40] > 0
    assert not rings[:31, 30:50].any()


def test_excluding_every_cell_warns_and_explains_the_children(tmp_path):
    write_disk_field(tmp_path)
    results = run_disks(tmp_path, {"Cells": {"max_diameter": 10}, "Granules": GRANULES | {"threshold": 1200}})
    assert "All cells were excluded (too large)" in join_note_texts(results)


def test_children_of_excluded_parents_have_their_own_reason(tmp_path):
    write_disk_field(tmp_path)
    granules = {"method": "file", "directory": str(tmp_path / "Granules"), "parent": "Cells"}
    results = run_disks(tmp_path, {"Cells": {"max_diameter": 10}, "Granules": granules})
    assert "7 of its Granules left out: inside excluded Cells" in results.table("excluded")["reason"]


def test_puncta_counts_only_spots_inside_given_cells_and_summarizes_their_children(tmp_path):
    write_disk_field(tmp_path)
    settings = {"assay": "puncta", "channels.signal": "Marker", "objects.Spots.directory": str(tmp_path / "Granules")}
    halos = {"Halo": {"method": "ring", "parent": "Spots", "width": 2}}
    cells = sort_by_position(run_disks(tmp_path, halos, settings=settings).objects)
    assert cells["Cells_Spots_Count_Marker"].to_list() == list(GRANULE_COUNTS)
    assert cells["Cells_Children_Spots_Sum_Children_Halo_Count"].to_list() == list(GRANULE_COUNTS)
    narrow = run_disks(tmp_path, {"Cells": {"method": "ring", "width": 1}}, out="narrow", settings=settings)
    assert narrow.objects["Cells_Spots_Count_Marker"].sum() == 0


def test_calibration_warns_that_it_restores_a_removed_set(tmp_path):
    write_disk_field(tmp_path)
    first = run_disks(tmp_path, {"Granules": GRANULES})
    second = run_disks(tmp_path, {"Granules": None}, out="second", calibration=str(first.path))
    assert "replace those given for objects.Granules" in join_note_texts(second)
