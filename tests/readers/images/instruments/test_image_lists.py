import pytest
from helpers import write_file
from image_fixtures import build_constant_image, read_first_pixels

import wellscope as ws
from wellscope.errors import InputError


@pytest.fixture
def directory(tmp_path):
    for value, name in enumerate("abcd"):
        write_file(tmp_path / f"images/{name}.tif", build_constant_image(value))
    return tmp_path


def test_load_data_with_paths_from_another_computer(directory):
    table = (
        "FileName_OrigDNA,PathName_OrigDNA,FileName_IllumDNA,Metadata_Well,Metadata_Site\n"
        "a.tif,C:\\old,x.npy,B3,1\n"
        "b.tif,C:\\old,x.npy,B3,2"
    )
    screen = ws.open_screen(write_file(directory / "load_data.csv", table))
    assert screen.channels == ("DNA",)
    assert [(field.key.well, field.key.site) for field in screen.fields] == [("B03", "1"), ("B03", "2")]
    assert [read_first_pixels(field) for field in screen.fields] == [[0], [1]]


def test_phindr3d_metadata_gives_stacks_and_treatments(directory):
    table = (
        "Channel_1\tChannel_2\tTreatment\tStack\tImageID\n"
        "images/a.tif\timages/b.tif\tx\t1\t1\n"
        "images/c.tif\timages/d.tif\tx\t2\t1"
    )
    (field,) = ws.open_screen(write_file(directory / "metadata.txt", table)).fields
    assert field.read().shape == (2, 2, 8, 10)
    assert field.read()[..., 0, 0].tolist() == [[0, 2], [1, 3]]
    assert field.metadata == {"treatment": "x"}


@pytest.mark.parametrize(
    ("table", "message"), [("Well,Area\nB3,1", "lists no images"), ("FileName_DNA,Well\nx.tif,B3", r"x\.tif is listed")]
)
def test_table_without_existing_images_is_rejected(directory, table, message):
    with pytest.raises(InputError, match=message):
        ws.open_screen(write_file(directory / "table.csv", table))
