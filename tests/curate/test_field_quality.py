"""Field failures in a simulated table of 8 wells with 2 fields each. Pairs of wells are replicates."""

import numpy as np
import polars as pl
import pytest

from wellscope.core.traits import AssayTraits
from wellscope.curate.field_quality import detect_field_failures

TRAITS = AssayTraits(channels=("DNA", "GFP"), main_channel="DNA", nucleus_diameter=18)
DEFOCUS = {"Image_Quality_EdgeWidth_DNA": 5, "Image_Quality_EdgeWidth_GFP": 5}
EMPTY = {"Metadata_ObjectCount": 0, "Image_Quality_Contrast_DNA": 1, "Image_Quality_Contrast_GFP": 1}


def detect_failures(changes, changed_indices, plate_count=1):
    """With several plates, each has one well of each of 8 treatments."""
    row = {"Metadata_Plate": "p1", "Metadata_ObjectCount": 50, "Metadata_Pixels": 10**6}
    for measure, value in {"EdgeWidth": 1.2, "Contrast": 40.0, "Saturated": 0.0, "BrightPatch": 0.0}.items():
        row |= {f"Image_Quality_{measure}_{channel}": value for channel in TRAITS.channels}
    fields = pl.DataFrame([row | changes if index in changed_indices else row for index in range(16 * plate_count)])
    fields = fields.with_columns(Metadata_Plate=pl.format("p{}", pl.int_range(pl.len()) // 16))
    group_ids = np.arange(8) // 2 if plate_count == 1 else np.tile(np.arange(8), plate_count)
    return detect_field_failures(fields, np.arange(len(fields)) // 2, group_ids, TRAITS)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (DEFOCUS, "out of focus"),
        ({"Image_Quality_EdgeWidth_DNA": 5}, None),
        ({"Image_Quality_Saturated_DNA": 0.2}, "saturated"),
        ({"Image_Quality_BrightPatch_DNA": 0.1}, "bright debris"),
        (EMPTY, "empty, unlike the other fields of its well"),
    ],
)
def test_single_failure_is_detected(changes, reason):
    assert detect_failures(changes, [0]).reasons == [reason] + [None] * 15


@pytest.mark.parametrize("changes", [DEFOCUS, EMPTY])
def test_effect_of_a_treatment_is_no_failure(changes):
    assert not any(detect_failures(changes, range(4)).reasons)


@pytest.mark.parametrize("changes", [DEFOCUS, {"Image_Quality_Saturated_DNA": 0.2}])
def test_failure_is_judged_across_replicate_plates(changes):
    assert not any(detect_failures(changes, [0, 1, 16, 17, 32, 33], plate_count=3).reasons)
    assert all(detect_failures(changes, [0, 1, 18, 19], plate_count=3).reasons[index] for index in (0, 1, 18, 19))


def test_empty_fields_are_an_effect_only_if_they_follow_the_treatment():
    assert not any(detect_failures(EMPTY, [0, 16, 32], plate_count=3).reasons)
    assert all(detect_failures(EMPTY, range(0, 48, 2), plate_count=3).reasons[::2])


def test_defocused_plate_gives_a_warning():
    assert "mostly out of focus" in detect_failures(DEFOCUS, range(14)).diagnostics.notes[0].text
    assert not detect_failures(DEFOCUS, [0]).diagnostics.notes
