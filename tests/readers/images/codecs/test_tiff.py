import numpy as np
import pytest
import tifffile
from helpers import write_file

import wellscope as ws

STACK = np.arange(2 * 5 * 80, dtype=np.uint16).reshape(2, 5, 8, 10)


@pytest.mark.parametrize(
    ("name", "options", "axis_order"),
    [
        ("a.ome.tif", {"metadata": {"axes": "CZYX"}}, (0, 1, 2, 3)),
        ("a.tif", {"imagej": True, "metadata": {"axes": "ZCYX"}}, (1, 0, 2, 3)),
        ("a.tif", {}, (0, 1, 2, 3)),
        ("a.tif", {"compression": "zlib"}, (1, 0, 2, 3)),
    ],
)
def test_hyperstack_is_read_as_czyx(tmp_path, name, options, axis_order):
    path = write_file(tmp_path / name, STACK.transpose(axis_order), **options)
    np.testing.assert_array_equal(ws.open_screen(path).fields[0].read(), STACK)


@pytest.mark.parametrize(
    ("pages", "expected_shape"), [(None, (1, 1, 5)), ("channels", (1, 5, 1)), ("times", (5, 1, 1))]
)
@pytest.mark.parametrize("is_appended", [False, True])
def test_pages_setting_names_page_axis(tmp_path, pages, expected_shape, is_appended):
    path = tmp_path / "a.tif"
    if is_appended:
        for plane in STACK[0]:
            tifffile.imwrite(path, plane, append=True)
    else:
        write_file(path, STACK[0])
    screen = ws.open_screen(path, pages=pages)
    np.testing.assert_array_equal([field.read() for field in screen.fields], STACK[0].reshape(*expected_shape, 8, 10))
    assert any("input.pages" in note.text for note in screen.notes) == (pages is None)


@pytest.mark.parametrize(
    ("name", "metadata", "options"),
    [
        ("a.ome.tif", {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeZ": 2}, {}),
        ("a.tif", {"unit": "um", "spacing": 2}, {"imagej": True, "resolution": (4, 4)}),
    ],
)
def test_voxel_size_is_read_in_micrometers(tmp_path, name, metadata, options):
    path = write_file(tmp_path / name, STACK[0], metadata={"axes": "ZYX"} | metadata, **options)
    assert ws.open_screen(path).fields[0].spacing == (2, 0.25, 0.25)
