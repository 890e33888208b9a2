"""Steps of field, well and series scope: on threads, on Dask, and resumed."""

import shutil
from itertools import product

import polars as pl
import pytest
from helpers import assert_same_results, write_field
from scope_steps import BrightRegionStep, GroupPositionStep

import wellscope as ws
from wellscope.pipeline.progress import ProgressReporter

SETTINGS = {"features": "shape", "segmentation.diameter": 18, "analyses": []}
GROUP_COLUMNS = {
    "field": ("Metadata_Well", "Metadata_Site", "Metadata_Time"),
    "well": ("Metadata_Well", "Metadata_Time"),
    "series": ("Metadata_Well", "Metadata_Site"),
}
FIELD_COUNT = 12
GROUP_SIZES = {"field": 1, "well": 2, "series": 3}


class Interrupter(ProgressReporter):
    """Records the messages, and stops the run after `field_count` fields."""

    def __init__(self, field_count=FIELD_COUNT + 1):
        self.remaining_count = field_count
        self.text = ""

    def log_message(self, note):
        self.text += note.text

    def advance(self):
        self.remaining_count -= 1
        if not self.remaining_count:
            raise KeyboardInterrupt


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    directory = tmp_path_factory.mktemp("time_lapse")
    for seed, (well, site, time) in enumerate(product(("B02", "B03"), (1, 2), (1, 2, 10))):
        write_field(directory, f"{well}_s{site}_t{time}", seed, size=96, count=5)
    return directory


def run_scopes(images, out, scopes, **options):
    return ws.run(images, out=out, settings=SETTINGS, steps=[GroupPositionStep(scope) for scope in scopes], **options)


def assert_grouped_by_scope(results, scope):
    objects = results.objects
    expected_areas = pl.col("Nuclei_AreaShape_Area").sum().over(GROUP_COLUMNS[scope])
    assert objects.select(expected_areas).to_series().equals(objects[f"Nuclei_{scope}_TotalArea"], check_names=False)
    order_column = {"field": pl.lit(1), "well": pl.col("Metadata_Site"), "series": pl.col("Metadata_Time")}[scope]
    ranks = objects.with_columns(rank=order_column.cast(int)).select(
        pl.col("rank").rank("dense").over(GROUP_COLUMNS[scope])
    )
    assert (ranks.to_series() - 1).to_list() == objects[f"Nuclei_{scope}_Index"].to_list()


def test_each_step_receives_the_fields_of_its_scope_in_order(images, tmp_path):
    results = run_scopes(images, tmp_path, ["well", "field", "series"], workers=3)
    for scope in GROUP_COLUMNS:
        assert_grouped_by_scope(results, scope)
    assert [step.scope for step in results.workflow.steps[-3:]] == ["well", "field", "series"]


@pytest.mark.parametrize("scope", GROUP_COLUMNS)
def test_interrupted_run_resumes_with_whole_groups(images, tmp_path, scope):
    expected = run_scopes(images, tmp_path / "whole", [scope], workers=2)
    with pytest.raises(KeyboardInterrupt):
        run_scopes(images, tmp_path / "resumed", [scope], workers=1, progress=Interrupter(6))
    resumed = run_scopes(images, tmp_path / "resumed", [scope], progress=(reporter := Interrupter()))
    assert "6 of 12 fields were already measured" in reporter.text
    assert_same_results(resumed, expected)


@pytest.mark.parametrize("scope", GROUP_COLUMNS)
def test_changed_or_damaged_image_affects_its_group_alone(images, tmp_path, scope):
    copy = shutil.copytree(images, tmp_path / "images")
    run_scopes(copy, tmp_path / "results", [scope])
    path = copy / "B02_s1_t2_GFP.tif"
    path.write_bytes(path.read_bytes()[:3000])
    results = run_scopes(copy, tmp_path / "results", [scope], progress=(reporter := Interrupter()))
    assert f"{FIELD_COUNT - GROUP_SIZES[scope]} of 12 fields were already measured" in reporter.text
    assert (results.fields["Metadata_Status"] == "failed").sum() == 1
    assert_grouped_by_scope(results, scope)
    write_field(copy, "B02_s1_t2", 99, size=96, count=7)
    assert_grouped_by_scope(run_scopes(copy, tmp_path / "results", [scope]), scope)


@pytest.mark.filterwarnings("ignore")
def test_dask_gives_the_results_of_threads(images, tmp_path, monkeypatch, request):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath / "tests"), prepend=":")
    objects = {"Bright": {"method": lambda image: image > image.mean(), "channels": "GFP", "parent": "Cells"}}
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        for scope in GROUP_COLUMNS:
            actual = run_scopes(images, tmp_path / f"dask-{scope}", [scope], scheduler=client, objects=objects)
            expected = run_scopes(images, tmp_path / f"threads-{scope}", [scope], objects=objects)
            assert_same_results(actual, expected)
            assert actual.get_objects("Bright").equals(expected.get_objects("Bright"))


def test_custom_step_is_fitted_and_its_set_is_stored(images, tmp_path):
    for _ in range(2):
        results = ws.run(
            images, out=tmp_path, settings=SETTINGS, steps=[BrightRegionStep()], progress=(reporter := Interrupter())
        )
    assert "already measured" not in reporter.text
    masks = results.masks("B02")
    assert 0.2 < masks["Bright"][masks["Nuclei"] > 0].mean() <= 1
    assert len(results.get_objects("Bright")) == FIELD_COUNT


@pytest.mark.parametrize(
    ("step", "message"),
    [(GroupPositionStep("plate"), "has scope 'plate'"), (len, "is not a step"), (BrightRegionStep, "is not a step")],
)
def test_invalid_step_is_refused(images, tmp_path, step, message):
    with pytest.raises(ws.WellscopeError, match=message):
        ws.run(images, out=tmp_path, settings=SETTINGS, steps=[step])


def test_step_that_reads_an_absent_set_is_refused(images, tmp_path):
    step = type("SpotStep", (BrightRegionStep,), {"inputs": ("Spots",)})()
    with pytest.raises(ws.WellscopeError, match="reads Spots, which no earlier step creates"):
        ws.run(images, out=tmp_path, settings=SETTINGS, steps=[step])
