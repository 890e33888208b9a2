import numpy as np
import pytest
from helpers import write_file
from image_fixtures import build_constant_image, build_harmony_index, read_first_pixels

import wellscope as ws
from wellscope.errors import InputError


def test_plate_id_stays_text_and_time_counts_from_one(tmp_path):
    write_file(tmp_path / "a.tiff")
    write_file(tmp_path / "Index.xml", build_harmony_index([("a.tiff", 2, 1)]))
    assert ws.open_screen(tmp_path).fields[0].key == ("00123", "B03", "2", "1")


def test_plates_with_equal_ids_and_channel_metadata_in_maps(tmp_path):
    maps = '<Entry ChannelID="1"><ChannelName>Alexa 488</ChannelName><ImageResolutionX>6E-07</ImageResolutionX></Entry>'
    for plate in ("one", "two"):
        write_file(tmp_path / plate / "Images/a.tiff")
        write_file(tmp_path / plate / "Images/Index.xml", build_harmony_index([("a.tiff", 1, 1)], maps))
    screen = ws.open_screen(tmp_path)
    assert screen.plates == ["one", "two"]
    assert screen.channels == ("Alexa488",)
    assert screen.fields[0].pixel_size == pytest.approx(0.6)


def test_absent_images_have_reasons(tmp_path):
    write_file(tmp_path / "a.tiff")
    write_file(tmp_path / "Index.xml", build_harmony_index([("a.tiff", 1, 1), ("b.tiff", 2, 1), ("", 3, 1)]))
    problems = [field.problem for field in ws.open_screen(tmp_path).fields]
    assert problems == [None, "b.tiff is in the index, but not on disk", "no image was taken"]


def test_channel_without_images_gives_one_warning(tmp_path):
    write_file(tmp_path / "a.tiff")
    write_file(tmp_path / "Index.xml", build_harmony_index([("a.tiff", 1, 1), ("b.tiff", 1, 2)]))
    screen = ws.open_screen(tmp_path)
    assert screen.fields[0].problem is None
    assert [note.warning for note in screen.notes] == [True]


def test_index_refers_to_images_in_subdirectory(tmp_path):
    write_file(tmp_path / "index.idx.xml", build_harmony_index([("r02c03\\a.tiff", 1, 1)]))
    with pytest.raises(InputError, match="none of the images"):
        ws.open_screen(tmp_path)
    write_file(tmp_path / "r02c03/a.tiff")
    assert ws.open_screen(tmp_path).fields[0].read().shape == (1, 1, 8, 10)


def test_columbus_buffer_number_selects_page(tmp_path):
    write_file(tmp_path / "a.tif", np.stack([build_constant_image(0), build_constant_image(1)]))
    xml = build_harmony_index([("a.tif", 1, 1), ("a.tif", 1, 2)]).replace("<URL>", '<URL BufferNo="1">', 1)
    write_file(tmp_path / "ImageIndex.ColumbusIDX.xml", xml)
    assert read_first_pixels(ws.open_screen(tmp_path).fields[0]) == [1, 0]
