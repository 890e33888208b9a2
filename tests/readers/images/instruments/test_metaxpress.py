import json

import numpy as np
from helpers import write_file

import wellscope as ws


def test_jdce_index_gives_well_and_metadata(tmp_path):
    write_file(tmp_path / "timepoint0/a.tif")
    protocol = {
        "ObjectiveCalibration": {"PixelWidth": 0.7},
        "Wavelengths": [{"Index": 0, "EmissionFilter": {"Name": "FITC"}}],
    }
    write_file(tmp_path / "p.jdce", json.dumps({"ImageStack": {"AutoLeadAcquisitionProtocol": protocol}}))
    table = "Well,Field,Wavelength,Timepoint,ZIndex,ImageSubFolderPath,ImageFileName\nB - 3,0,0,0,0,timepoint0,a.tif"
    write_file(tmp_path / "image_metadata_1.csv", table)
    (field,) = ws.open_screen(tmp_path).fields
    assert (field.key.well, field.pixel_size, field.channels[0].name) == ("B03", 0.7, "FITC")


def test_projections_and_repeated_planes_are_excluded_from_stacks(tmp_path):
    gradient = np.arange(80, dtype=np.uint16).reshape(8, 10)
    for z in range(4):
        write_file(tmp_path / f"TimePoint_1/ZStep_{z}/p_B02_w1.TIF", gradient + z)
        write_file(tmp_path / f"TimePoint_1/ZStep_{z}/p_B02_w2.TIF", gradient)
    screen = ws.open_screen(tmp_path)
    stack_channel, single_plane_channel = screen.fields[0].channels
    assert stack_channel.stack()[:, 0, 0].tolist() == [1, 2, 3]
    assert single_plane_channel.depth == 1
    assert len(screen.skipped) == 4
