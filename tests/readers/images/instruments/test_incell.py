from helpers import write_file

import wellscope as ws

XDCE = """<ImageStack>
    <ObjectiveCalibration pixel_width="0.3"/>
    <Wavelength><EmissionFilter name="DAPI"/></Wavelength>
    <Image filename="a.tif">
        <Well><Row number="2"/><Column number="3"/></Well>
        <Identifier field_index="1" wave_index="0"/>
    </Image>
</ImageStack>"""


def test_xdce_index_gives_coordinates_and_metadata(tmp_path):
    write_file(tmp_path / "a.tif")
    write_file(tmp_path / "p.xdce", XDCE)
    (field,) = ws.open_screen(tmp_path).fields
    assert (field.key.well, field.key.site) == ("B03", "2")
    assert (field.pixel_size, field.channels[0].name) == (0.3, "DAPI")
