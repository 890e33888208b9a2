"""The size budget of the report's images."""

import wellscope as ws
from wellscope.report import images
from wellscope.report.data import ReportData


def sum_jpeg_bytes(directory):
    return sum(path.stat().st_size for path in directory.rglob("*.jpg"))


def test_copy_images_downscales_every_well_into_budget(plate, tmp_path, monkeypatch):
    data = ReportData.from_results(ws.open_results(plate / "results"))
    budget_bytes = sum_jpeg_bytes(plate / "results/report/images") // 3
    monkeypatch.setattr(images, "_PLATE_BUDGET_BYTES", budget_bytes)
    copied = images.copy_images(data, tmp_path / "images")
    assert {key.well for key in copied} == set(data.well_table["well"])
    assert 0 < sum_jpeg_bytes(tmp_path) <= budget_bytes
    for field_images in copied.values():
        assert (tmp_path / f"{field_images.url_prefix}_preview.jpg").is_file()
