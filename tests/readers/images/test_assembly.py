import pickle

import numpy as np
import pytest
from helpers import FAST_SETTINGS, write_field, write_file
from image_fixtures import build_constant_image, build_harmony_index, read_first_pixels

import wellscope as ws
from wellscope.errors import InputError, SettingsError


def test_missing_channel_affects_only_its_field(tmp_path):
    for value, name in enumerate(["B02_w1", "B02_w2", "B03_w2", "B04_w1", "B04_w2"]):
        write_file(tmp_path / f"{name}.tif", build_constant_image(value))
    first_field, incomplete_field, last_field = ws.open_screen(tmp_path).fields
    assert "ch1 is missing" in incomplete_field.problem
    assert read_first_pixels(first_field) == [0, 1]
    assert read_first_pixels(last_field) == [3, 4]


def test_missing_plane_affects_only_its_field(tmp_path):
    for name in ("B02_z1", "B02_z2", "B02_z3", "B03_z1", "B03_z3"):
        write_file(tmp_path / f"{name}.tif")
    problems = [field.problem for field in ws.open_screen(tmp_path).fields]
    assert problems == [None, "planes of channel ch1 are missing: it has 1, 3"]


def test_channels_may_differ_in_depth(tmp_path):
    for z in range(1, 17):
        write_file(tmp_path / f"r02c03f01p{z:02d}-ch1sk1fk1fl1.tiff", build_constant_image(z))
    write_file(tmp_path / "r02c03f01p01-ch2sk1fk1fl1.tiff")
    stack_channel, single_plane_channel = ws.open_screen(tmp_path).fields[0].channels
    assert stack_channel.stack()[:, 0, 0].tolist() == list(range(1, 17))
    assert single_plane_channel.depth == 1


def test_image_with_other_dtype_fails_only_its_field(tmp_path):
    for seed, well in enumerate(["B02", "B03", "C02", "C03"]):
        write_field(tmp_path / "images", well, seed)
    write_file(tmp_path / "images/C03_DNA.tif", np.ones((192, 192), np.uint32))
    results = ws.run(tmp_path / "images", out=tmp_path / "out", **FAST_SETTINGS)
    assert results.fields.filter(Metadata_Status="failed")["Metadata_Well"].to_list() == ["C03"]
    assert "uint32" in results.excluded.filter(level="field")["reason"].item()


@pytest.mark.parametrize(("site_distance", "expected_warning_count"), [(8e-6, 1), (10e-6, 0)])
def test_overlapping_sites_give_warning(tmp_path, site_distance, expected_warning_count):
    channel_elements = "<ChannelName>DAPI</ChannelName><ImageResolutionX>1E-06</ImageResolutionX>"
    records = []
    for site in (1, 2):
        path = write_file(tmp_path / f"{site}.tiff")
        position_elements = f"<PositionX>{site * site_distance}</PositionX><PositionY>0</PositionY>"
        records.append((path.name, site, 1, channel_elements, position_elements))
    write_file(tmp_path / "Index.xml", build_harmony_index(records))
    assert sum("counted twice" in note.text for note in ws.open_screen(tmp_path).notes) == expected_warning_count


def test_channel_count_is_limited(tmp_path):
    path = write_file(tmp_path / "a.ome.tif", np.zeros((65, 8, 8), np.uint8), metadata={"axes": "CYX"})
    with pytest.raises(InputError, match="65 channels were found; the limit is 64"):
        ws.open_screen(path)


def test_channel_names_setting(tmp_path):
    for name in ("B02_w1", "B02_w2"):
        write_file(tmp_path / f"{name}.tif")
    assert ws.open_screen(tmp_path, channel_names=["DNA", "Alexa_488"]).channels == ("DNA", "Alexa488")
    with pytest.raises(SettingsError, match="1 names for 2 channels"):
        ws.open_screen(tmp_path, channel_names=["DNA"])
    with pytest.raises(SettingsError, match="must differ"):
        ws.open_screen(tmp_path, channel_names=["DNA", "d_na"])


def test_files_with_equal_coordinates_are_rejected(tmp_path):
    for name in ("B02_w1.tif", "B02_w1.tiff"):
        write_file(tmp_path / name)
    with pytest.raises(SettingsError, match="same image"):
        ws.open_screen(tmp_path)


def test_field_is_picklable(tmp_path):
    (field,) = ws.open_screen(write_file(tmp_path / "B02.tif", build_constant_image(5))).fields
    assert read_first_pixels(pickle.loads(pickle.dumps(field))) == [5]
