from itertools import product

import pytest
from helpers import write_file
from image_fixtures import build_constant_image, read_first_pixels

import wellscope as ws
from wellscope.errors import SettingsError
from wellscope.readers.images.patterns import apply_user_pattern


@pytest.mark.parametrize(
    "template",
    [
        "{well}_s{site}_w{channel}.tif",
        "run 7_{well}_s{site}_w{channel}.TIF",
        "{well}/field{site}_ch{channel}.tif",
        "x_{well}_T0001F00{site}L01A01Z01C0{channel}.tif",
        "x_{well}f0{site}d{channel}.tif",
        "{row} - {column}(fld {site} wv UV - Dye{channel}).tif",
        "{well}--W00014--P0000{site}--Z00000--T00000--dye {channel}.tif",
        "x_{well}_s{site}_w{channel}5F8F0C4E-0679-4494-82D1-F80894B32A66.tif",
    ],
)
def test_naming_schemes_give_wells_sites_and_channels(tmp_path, template):
    for index, (well, site, channel) in enumerate(product(["B02", "C11"], "12", "12")):
        name = template.format(well=well, row=well[0], column=well[1:], site=site, channel=channel)
        write_file(tmp_path / name, build_constant_image(index))
    fields = ws.open_screen(tmp_path).fields
    assert [(field.key.well, field.key.site) for field in fields] == list(product(["B02", "C11"], "12"))
    assert [read_first_pixels(field) for field in fields] == [[0, 1], [2, 3], [4, 5], [6, 7]]


@pytest.mark.parametrize("pattern", ["{well}_{site}_{channel}.tif", r"(?P<well>B\d+)_(?P<field>\d)_(?P<channel>\d)"])
def test_pattern_resolves_ambiguous_names(tmp_path, pattern):
    for index, name in enumerate(["B02_1_1", "B02_1_2", "B02_2_1", "B02_2_2"]):
        write_file(tmp_path / f"{name}.tif", build_constant_image(index))
    with pytest.raises(SettingsError, match=r"input\.pattern"):
        ws.open_screen(tmp_path)
    fields = ws.open_screen(tmp_path, pattern=pattern).fields
    assert [read_first_pixels(field) for field in fields] == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("{wel}_1", "Did you mean 'well'"), ("(?P<well>", "not valid"), ("{well}-x", "matches no file.*B02_1")],
)
def test_invalid_pattern_is_rejected(pattern, message):
    with pytest.raises(SettingsError, match=message):
        apply_user_pattern(pattern, ["B02_1.tif"])
