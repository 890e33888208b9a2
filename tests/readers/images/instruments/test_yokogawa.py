from helpers import write_file
from image_fixtures import build_constant_image, build_yokogawa_index, read_first_pixels

import wellscope as ws


def test_acquisition_error_is_reported_for_its_field(tmp_path):
    write_file(tmp_path / "a.tif")
    records = [("IMG", 1, 1, 1, "a.tif"), ("ERR", 2, 1, 1, "AF Error")]
    write_file(tmp_path / "MeasurementData.mlf", build_yokogawa_index(records))
    assert [field.problem for field in ws.open_screen(tmp_path).fields] == [None, "the instrument failed: AF Error"]


def test_unused_channels_do_not_set_pixel_size(tmp_path):
    for z in (1, 2):
        write_file(tmp_path / f"{z}.tif")
    write_file(tmp_path / "MeasurementData.mlf", build_yokogawa_index([("IMG", 1, 2, z, f"{z}.tif") for z in (1, 2)]))
    channel_elements = "".join(
        f'<MeasurementChannel Ch="{channel}" HorizontalPixelDimension="{pixel_size}"/>'
        for channel, pixel_size in ((1, 9), (2, 0.3), (3, 9))
    )
    write_file(tmp_path / "MeasurementDetail.mrf", f"<MeasurementDetail>{channel_elements}</MeasurementDetail>")
    assert ws.open_screen(tmp_path).fields[0].spacing == (2.5, 0.3, 0.3)


def test_each_action_of_channel_is_separate_channel(tmp_path):
    xml = build_yokogawa_index([("IMG", 1, 1, 1, "1.tif"), ("IMG", 1, 1, 1, "2.tif")])
    for action in (1, 2):
        write_file(tmp_path / f"{action}.tif", build_constant_image(action))
        xml = xml.replace(f">{action}.tif", f' bts:ActionIndex="{action}">{action}.tif')
    write_file(tmp_path / "MeasurementData.mlf", xml)
    assert read_first_pixels(ws.open_screen(tmp_path).fields[0]) == [1, 2]


def test_cq1_index_gives_well_site_and_pixel_size(tmp_path):
    write_file(tmp_path / "Image/W0015F0002T0001Z001C1.tif")
    xml = '<OME><Image Name="W15(R2C3),A1,F2"><Pixels PhysicalSizeX="0.5"/></Image></OME>'
    write_file(tmp_path / "MeasurementResult.ome.xml", xml)
    (field,) = ws.open_screen(tmp_path).fields
    assert (field.key.well, field.key.site, field.pixel_size) == ("B03", "2", 0.5)
