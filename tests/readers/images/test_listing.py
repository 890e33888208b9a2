from helpers import write_file

import wellscope as ws


def test_non_image_files_are_recorded_with_reasons(tmp_path):
    expected = {
        "p_B02_w1_thumb5F8F0C4E-0679-4494-82D1-F80894B32A66.tif": "a thumbnail",
        "p_B02_w1_Thumb.TIF": "a thumbnail",
        ".DS_Store": "a hidden file",
        "._x.tif": "a hidden file",
        "notes.txt": "not an image",
    }
    for name in ["p_B02_w1.tif", *expected]:
        write_file(tmp_path / name)
    screen = ws.open_screen(tmp_path)
    assert len(screen.fields) == 1
    assert {exclusion.name: exclusion.reason for exclusion in screen.skipped} == expected


def test_results_directory_is_not_entered(tmp_path):
    for name in ("B02.tif", "results/run.json", "results/B03.tif"):
        write_file(tmp_path / name)
    screen = ws.open_screen(tmp_path)
    assert screen.wells == ["B02"]
    assert [exclusion.name for exclusion in screen.skipped] == ["results/"]
