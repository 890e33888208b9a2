from helpers import write_file
from image_fixtures import build_constant_image

import wellscope as ws


def test_descriptor_gives_pixel_size(tmp_path):
    write_file(tmp_path / "data/A1--W00001--P00001--Z00000--T00000--GFP.tif")
    xml = "<DBL><Name>conversion factor um/pixel</Name>\n<Val>0.3225</Val></DBL>"
    write_file(tmp_path / "experiment_descriptor.xml", xml)
    assert ws.open_screen(tmp_path).fields[0].pixel_size == 0.3225


def test_offset_bit_is_cleared_only_from_12_bit_values(tmp_path):
    for well, value in (("A1", 32768 + 241), ("A2", 50000)):
        write_file(tmp_path / f"data/{well}--W00001--P00001--Z00000--T00000--GFP.tif", build_constant_image(value))
    assert [field.read().max() for field in ws.open_screen(tmp_path).fields] == [241, 50000]
