"""The OME-Zarr export."""

import numpy as np
import yaozarrs
import zarr

import wellscope as ws


def test_ome_zarr_is_valid_and_round_trips(plate, tmp_path):
    results = ws.open_results(plate / "results")
    (path,) = ws.export(results, "ome-zarr", tmp_path)
    yaozarrs.validate_zarr_store(path)
    exported = ws.open_screen(path)
    original = results.screen()
    assert exported.wells == original.wells
    assert exported.channels == original.channels
    np.testing.assert_array_equal(exported.fields[3].read(), original.fields[3].read())
    labels = zarr.open_array(path / "B/02/0/labels/Nuclei/0", mode="r")
    np.testing.assert_array_equal(labels[0, 0, 0], results.masks("B02")["Nuclei"])
