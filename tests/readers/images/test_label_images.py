import numpy as np
import pytest
from helpers import write_file

import wellscope as ws
from wellscope.errors import FieldError, InputError
from wellscope.readers.images.label_images import find_label_planes, read_label_image

LABEL_IMAGE = np.eye(8, 10, dtype=np.uint16)


@pytest.fixture
def field(tmp_path):
    return ws.open_screen(write_file(tmp_path / "images/plate1/B02_DNA.tif")).fields[0]


@pytest.mark.parametrize("name", ["B02_DNA.tif", "B02_DNA_cp_masks.tif", "B02_DNA-labels.ome.tif"])
def test_label_image_is_matched_by_name(tmp_path, field, name):
    write_file(tmp_path / "labels" / name, LABEL_IMAGE)
    write_file(tmp_path / "labels/B03_DNA.tif")
    np.testing.assert_array_equal(read_label_image(str(tmp_path / "labels"), field), [LABEL_IMAGE])


def test_common_directory_name_selects_label_image(tmp_path, field):
    write_file(tmp_path / "labels/plate0/B02_DNA.tif")
    expected_path = write_file(tmp_path / "labels/plate1/B02_DNA.tif")
    assert [plane.path for plane in find_label_planes(str(tmp_path / "labels"), field)] == [str(expected_path)]


def test_ambiguous_label_images_are_rejected(tmp_path, field):
    for name in ("B02_DNA_mask.tif", "B02_DNA_seg.tif"):
        write_file(tmp_path / "labels" / name)
    with pytest.raises(FieldError, match="Keep one"):
        find_label_planes(str(tmp_path / "labels"), field)


def test_image_is_not_its_label_image(tmp_path, field):
    with pytest.raises(FieldError, match=r"B02_DNA\.tif"):
        find_label_planes(str(tmp_path.resolve() / "images"), field)


@pytest.mark.parametrize("function", [find_label_planes, read_label_image])
def test_missing_directory_error_names_setting(tmp_path, field, function):
    with pytest.raises(InputError, match=r"Check segmentation\.masks"):
        function(str(tmp_path / "absent"), field)
    with pytest.raises(InputError, match=r"Check segmentation\.cell_masks"):
        function(str(tmp_path / "absent"), field, setting="segmentation.cell_masks")
