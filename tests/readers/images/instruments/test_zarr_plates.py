import numpy as np
import pytest
import zarr

import wellscope as ws
from wellscope.errors import InputError

STACK = np.arange(2 * 3 * 80, dtype=np.uint16).reshape(2, 3, 8, 10)


def write_image(group, pixels):
    spatial_axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 2, 0.5, 0.5]}]}
    group.attrs["ome"] = {
        "multiscales": [{"axes": [{"name": "c", "type": "channel"}, *spatial_axes], "datasets": [dataset]}],
        "omero": {"channels": [{"label": "DNA"}, {"label": "GFP"}]},
    }
    group.create_array("0", data=pixels)


def test_single_image_with_metadata(tmp_path):
    write_image(zarr.create_group(tmp_path / "sample.ome.zarr"), STACK)
    screen = ws.open_screen(tmp_path / "sample.ome.zarr")
    assert (screen.wells, screen.channels) == (["sample"], ("DNA", "GFP"))
    assert screen.fields[0].spacing == pytest.approx((2, 0.5, 0.5))
    np.testing.assert_array_equal(screen.fields[0].read(), STACK)


def test_plate_acquisitions_are_time_points(tmp_path):
    plate = zarr.create_group(tmp_path / "plate1.zarr")
    plate.attrs["ome"] = {"plate": {"wells": [{"path": "B/3"}], "acquisitions": [{"id": 1}, {"id": 2}]}}
    well = plate.create_group("B/3")
    well.attrs["ome"] = {"well": {"images": [{"path": "0", "acquisition": 1}, {"path": "1", "acquisition": 2}]}}
    for index in range(2):
        write_image(well.create_group(str(index)), STACK + index)
    fields = ws.open_screen(tmp_path).fields
    assert [field.key for field in fields] == [("plate1", "B03", "1", "1"), ("plate1", "B03", "1", "2")]
    np.testing.assert_array_equal(fields[1].read(), STACK + 1)


def test_store_without_ome_metadata_is_rejected(tmp_path):
    zarr.create_group(tmp_path / "other.zarr")
    with pytest.raises(InputError, match="no OME-Zarr plate or image"):
        ws.open_screen(tmp_path)
