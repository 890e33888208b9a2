import numpy as np
import pytest

from wellscope.errors import FieldError, SettingsError
from wellscope.plates.fields import Channel, Field, FieldKey, InMemoryPlane, find_channel

KEY = FieldKey("plate1", "B03")


def build_channel(name, stack):
    planes = tuple(InMemoryPlane(f"{name}{z}", pixels) for z, pixels in enumerate(stack))
    return Channel(name, planes, stack[0].shape, stack[0].dtype.name)


def test_field_reads_channels_and_planes_in_order():
    pixels = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)
    field = Field(KEY, (build_channel("DNA", pixels[0]), build_channel("GFP", pixels[1])))
    np.testing.assert_array_equal(field.read(), pixels)
    np.testing.assert_array_equal(field.channel("GFP")[2], pixels[1, 2])


def test_field_read_rejects_unequal_depths():
    field = Field(KEY, (build_channel("DNA", np.ones((3, 4, 5))), build_channel("GFP", np.ones((1, 4, 5)))))
    assert field.depth == 3
    with pytest.raises(FieldError, match="differ in depth"):
        field.read()


def test_field_read_reports_known_problem():
    with pytest.raises(FieldError, match="plate1 B03 site 1: no image was taken"):
        Field(KEY, (), problem="no image was taken").read()


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(np.ones((4, 6)), r"\(4, 6\)"), (np.ones((4, 5), np.uint8), "uint8"), (np.full((4, 5), np.nan), "NaN")],
)
def test_channel_rejects_invalid_plane(pixels, message):
    with pytest.raises(FieldError, match=message):
        build_channel("DNA", [np.ones((4, 5)), pixels]).stack()


@pytest.mark.parametrize(
    ("pixel_size", "z_step", "expected"), [(None, 2, (1, 1, 1)), (0.5, None, (0.5, 0.5, 0.5)), (0.5, 2, (2, 0.5, 0.5))]
)
def test_field_spacing(pixel_size, z_step, expected):
    assert Field(KEY, (), pixel_size, z_step).spacing == expected


def test_field_keys_sort_time_before_site():
    expected = [
        FieldKey("p2", "Z01", "2", "1"),
        FieldKey("p2", "Z01", "10", "1"),
        FieldKey("p2", "Z01", "1", "2"),
        FieldKey("p2", "AA01"),
        FieldKey("p10", "A01"),
    ]
    keys = expected[::-1]
    assert sorted(keys, key=FieldKey.get_sort_key) == expected


def test_find_channel_prefers_numbered_name_to_position():
    assert find_channel("2", ["ch2", "ch3"], "channels.nuclei") == "ch2"
    assert find_channel("2", ["DNA", "GFP"], "channels.nuclei") == "GFP"
    with pytest.raises(SettingsError, match="no channel '1'"):
        find_channel("1", ["ch2", "ch3"], "channels.nuclei")


def test_find_channel_names_setting_and_suggests_channel():
    with pytest.raises(SettingsError, match=r"channels\.nuclei.*Did you mean 'DNA'"):
        find_channel("DNS", ["DNA", "GFP"], "channels.nuclei")
