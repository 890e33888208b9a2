import numpy as np
import pytest
from helpers import write_file
from hypothesis import example, given
from hypothesis import strategies as st
from image_fixtures import build_harmony_index, build_yokogawa_index, encode_c01

import wellscope as ws
from wellscope.errors import InputError

PIXELS = np.arange(80, dtype=np.uint16).reshape(8, 10)
VALID_FILES = {
    "Index.xml": build_harmony_index([("a.tif", 1, 1)]).encode(),
    "MeasurementData.mlf": build_yokogawa_index([("IMG", 1, 1, 1, "a.tif")]).encode(),
    "p_B03f00d0.C01": encode_c01(PIXELS),
}


def test_directory_without_images_is_rejected(tmp_path):
    write_file(tmp_path / "notes.txt", "text")
    with pytest.raises(InputError, match="holds no images"):
        ws.open_screen(tmp_path)


@pytest.mark.parametrize("name", VALID_FILES)
@given(start=st.integers(0, 400), length=st.integers(0, 12), replacement=st.binary(max_size=3))
@example(start=0, length=0, replacement=b"")
def test_corrupt_file_raises_input_error_and_valid_file_is_read(tmp_path, name, start, length, replacement):
    write_file(tmp_path / "a.tif", PIXELS)
    valid_content = VALID_FILES[name]
    start %= len(valid_content)
    content = valid_content[:start] + replacement + valid_content[start + length :]
    (tmp_path / name).write_bytes(content)
    try:
        field = ws.open_screen(tmp_path).fields[0]
        pixels = field.read()
    except InputError:
        assert content != valid_content
        return
    assert pixels.shape == (1, 1, 8, 10)
    if content == valid_content:
        assert field.key.well == "B03"
    # The checksum at the end of a C01 file is not verified, so corrupt pixel data can decode to other values.
    if content == valid_content or not name.endswith(".C01"):
        np.testing.assert_array_equal(pixels[0, 0], PIXELS)


@pytest.mark.parametrize(
    ("name", "wells", "field_count", "depths"),
    [
        ("vendor-harmony/operetta_plate", ["C03"], 2, [1]),
        ("vendor-harmony/phenix_cellpainting", ["A01"], 1, [1] * 6),
        ("vendor-imagexpress/Projection-Mix", ["E07"], 1, [10, 10, 1, 1]),
        ("vendor-imagexpress/1well-3C-2S-Zmix-T", ["C07"], 4, [1, 1, 1]),
        ("vendor-imagexpress/9987_Plate_3420", ["B02"], 1, [1]),
        ("vendor-yokogawa/CV8000-Minimal-DataSet-2C-3W-4S-FP2-stack", ["D08", "E03", "F08"], 12, [4, 4]),
        ("vendor-cellomics/c01", ["C18"], 1, [1, 1, 1]),
        ("format-ome/single-plane-hcs.zarr", ["E07", "E08"], 2, [1, 1, 1]),
        ("format-single-file/example-zstack.nd2", ["example-zstack"], 1, [11]),
        ("format-single-file/xyz__multiple_images.czi", ["xyz__multiple_images"], 2, [2]),
        ("format-single-file/Example_2D-3D.lif", ["Example_2D-3D"], 2, [5, 5, 5]),
    ],
)
def test_open_screen_reads_real_export(data_directory, name, wells, field_count, depths):
    screen = ws.open_screen(data_directory / "images" / name)
    assert screen.wells == wells
    assert len(screen.fields) == field_count
    assert [len(channel.stack()) for channel in screen.fields[0].channels] == depths
    assert screen.fields[0].pixel_size > 0
