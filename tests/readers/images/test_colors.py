import numpy as np
import pytest
from helpers import write_file

import wellscope as ws
from wellscope.errors import SettingsError

RGB_IMAGE = np.random.default_rng(0).integers(0, 255, (8, 10, 3), np.uint8)


def test_grayscale_rgb_image_needs_no_setting(tmp_path):
    path = write_file(tmp_path / "a.tif", RGB_IMAGE[..., [0, 0, 0]], photometric="rgb")
    np.testing.assert_array_equal(ws.open_screen(path).fields[0].read()[0, 0], RGB_IMAGE[..., 0])


def test_color_image_requires_setting(tmp_path):
    write_file(tmp_path / "a.tif", RGB_IMAGE, photometric="rgb")
    with pytest.raises(SettingsError, match=r"input\.colour"):
        ws.open_screen(tmp_path)


def test_split_gives_channel_for_each_component(tmp_path):
    screen = ws.open_screen(write_file(tmp_path / "a.tif", RGB_IMAGE, photometric="rgb"), colour="split")
    assert screen.channels == ("blue", "green", "red")
    np.testing.assert_array_equal(screen.fields[0].read()[:, 0], np.moveaxis(RGB_IMAGE, -1, 0)[::-1])


def test_unmixing_recovers_stain_densities(tmp_path):
    densities = np.random.default_rng(0).uniform(0, 0.8, (8, 10, 2))
    pixels = 255 * 10 ** -(densities @ [[0.650, 0.704, 0.286], [0.268, 0.570, 0.776]])
    path = write_file(tmp_path / "a.tif", pixels.round().astype(np.uint8), photometric="rgb")
    (field,) = ws.open_screen(path, colour="h-dab").fields
    np.testing.assert_allclose(field.channel("Haematoxylin")[0], densities[..., 0], atol=0.03)
    np.testing.assert_allclose(field.channel("DAB")[0], densities[..., 1], atol=0.03)
