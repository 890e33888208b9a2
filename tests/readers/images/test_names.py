from itertools import product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wellscope.errors import SettingsError
from wellscope.plates.wells import format_well_name
from wellscope.readers.images.names import infer_index

WELLS = st.builds(format_well_name, st.integers(0, 15), st.integers(0, 23))
NUMBERS = st.lists(st.integers(1, 48), min_size=1, max_size=3, unique=True)
FRAGMENTS = st.sampled_from(["B02", "c3", "_", "/", "s1", "w2", "DAPI", "007", " ", "é", "z", "-", "."])
ARBITRARY_NAMES = st.lists(FRAGMENTS, max_size=30).map("".join)


@given(
    wells=st.lists(WELLS, min_size=1, max_size=4, unique=True),
    sites=NUMBERS,
    channels=NUMBERS,
    prefix=st.sampled_from(["", "run 7_", "images/", "é-"]),
    site_key=st.sampled_from(["s", "field", "fov0", "Site_"]),
    channel_key=st.sampled_from(["w", "ch0", "Channel"]),
    separator=st.sampled_from("_- "),
)
def test_infer_index_recovers_coordinates(wells, sites, channels, prefix, site_key, channel_key, separator):
    expected = {}
    for well, site, channel in product(wells, sites, channels):
        name = separator.join([well, f"{site_key}{site}", f"{channel_key}{channel}"])
        expected[f"{prefix}{name}.tif"] = (well, str(site), str(channel))
    records = infer_index(list(expected)).records
    assert {record.path: (record.well, record.site, record.channel) for record in records} == expected


@given(st.lists(ARBITRARY_NAMES, min_size=1, max_size=6, unique=True))
@example(["B02_1_1", "B02_1_2", "B02_2_1", "B02_2_2"])
def test_infer_index_accounts_for_every_path_or_requests_pattern(names):
    paths = [f"{name}.tif" for name in names]
    try:
        acquisition = infer_index(paths)
    except SettingsError as error:
        assert "input.pattern" in str(error)
        assert len(paths) > 1, "A single name is never ambiguous."
    else:
        indexed_paths = [record.path for record in acquisition.records]
        skipped_paths = [exclusion.name for exclusion in acquisition.skipped]
        assert sorted(indexed_paths + skipped_paths) == sorted(paths)


@pytest.mark.parametrize(
    ("template", "values", "coordinate"),
    [
        ("{well}_{value}.tif", ["405", "488"], "channel"),
        ("{well}_{value}.tif", ["DAPI", "GFP"], "channel"),
        ("{well}_{value}_w1.tif", ["1", "2"], "site"),
        ("{value}/{well}.tif", ["first", "second"], "plate"),
        ("{value}_{well}.tif", ["BR001", "BR002"], "plate"),
    ],
)
def test_infer_index_classifies_unkeyed_token(template, values, coordinate):
    expected = {template.format(well=well, value=value): value for well, value in product(["B02", "C03"], values)}
    assert {record.path: getattr(record, coordinate) for record in infer_index(list(expected)).records} == expected


def test_infer_index_groups_images_without_wells():
    acquisition = infer_index(["control_DAPI.tif", "control_GFP.tif", "treated_DAPI.tif", "treated_GFP.tif"])
    assert not acquisition.has_wells
    expected = list(product(["control", "treated"], ["DAPI", "GFP"]))
    assert [(record.well, record.channel) for record in acquisition.records] == expected


@pytest.mark.xfail(strict=True, reason="s1 is a valid well name and s49 is not, so the well-like tokens misalign.")
def test_infer_index_finds_single_well_with_more_than_48_sites():
    records = infer_index([f"A01_s{site}_w1.tif" for site in range(1, 50)]).records
    assert {record.well for record in records} == {"A01"}
