"""The HTTP routes of the app."""

from base64 import b64encode
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.responses import FileResponse

from wellscope.app.labeling import LabelingSession
from wellscope.app.viewer import RenderRequest, build_initial_display, render_png
from wellscope.app.workspace import Workspace
from wellscope.errors import InputError
from wellscope.pipeline.preview import render_preview
from wellscope.pipeline.settings import describe_settings
from wellscope.results.store import PlateStore

_MAX_DIRECTORY_COUNT = 500

_BodyText = Annotated[str, Body(embed=True)]
_FieldIndex = Annotated[int, Body(embed=True, alias="field")]
_ObjectIndex = Annotated[int, Body(embed=True, alias="number")]


def _serve_file(root_directory: Path, relative_path: str) -> FileResponse:
    """Return the file at `relative_path`, or raise a 404 error if it is absent or outside `root_directory`."""
    path = (root_directory / relative_path).resolve()
    if not path.is_relative_to(root_directory.resolve()) or not path.is_file():
        raise HTTPException(404)
    return FileResponse(path)


def create_setup_router(workspace: Workspace) -> APIRouter:
    """Return the routes that select the images, the plate map and the settings of `workspace`."""
    router = APIRouter()

    @router.get("/state")
    def get_state() -> Any:
        return workspace.get_state() | {"settings": list(describe_settings())}

    @router.post("/folders")
    def list_directories(path: _BodyText) -> Any:
        directory = Path(path or Path.cwd()).expanduser().resolve()
        try:
            names = [entry.name for entry in directory.iterdir() if not entry.name.startswith(".") and entry.is_dir()]
        except OSError as error:
            raise InputError(f"{directory} cannot be listed ({error.strerror}). Choose another directory.") from error
        return {
            "path": str(directory),
            "parent": str(directory.parent),
            "folders": sorted(names)[:_MAX_DIRECTORY_COUNT],
        }

    @router.post("/open")
    def open_directory(path: _BodyText) -> Any:
        workspace.open_directory(path)
        return get_state()

    @router.post("/settings")
    def update_settings(
        assignments: Annotated[dict[str, str], Body()], out: Annotated[str | None, Body()] = None
    ) -> Any:
        workspace.update_settings(assignments, out)
        return get_state()

    @router.post("/upload")
    def upload_platemap(name: str, content: Annotated[bytes, Body(media_type="application/octet-stream")]) -> Any:
        workspace.save_platemap(name, content)
        return get_state()

    @router.post("/paint")
    def save_painted_platemap(rows: Annotated[list[dict[str, str]], Body(embed=True, min_length=1)]) -> Any:
        workspace.save_platemap("painted.csv", pl.DataFrame(rows, infer_schema_length=None))
        return get_state()

    @router.post("/preview")
    def get_preview(field_index: _FieldIndex) -> Any:
        jpeg, caption = render_preview(workspace.get_field(field_index), workspace.settings, workspace.preset)
        return {"picture": f"data:image/jpeg;base64,{b64encode(jpeg).decode()}", "words": caption}

    return router


def create_run_router(workspace: Workspace) -> APIRouter:
    """Return the routes that start, poll and cancel the job of `workspace`, and that serve its report."""
    router = APIRouter()
    router.post("/run")(workspace.start_run)
    router.post("/analyze")(workspace.start_analysis)

    @router.get("/job")
    def get_job_status() -> Any:
        return workspace.job.get_status()

    @router.post("/cancel")
    def cancel_job() -> None:
        workspace.job.is_cancel_requested = True

    @router.get("/report/{name:path}")
    def serve_report_file(name: str) -> FileResponse:
        return _serve_file(workspace.output_directory / "report", name)

    return router


def create_viewer_router(workspace: Workspace) -> APIRouter:
    """Return the routes that render the fields of `workspace` at full resolution."""
    router = APIRouter()

    @router.post("/contrast")
    def get_initial_display(field_index: _FieldIndex) -> Any:
        preset = workspace.preset
        return build_initial_display(workspace.get_field(field_index), preset.nuclear_channel if preset else None)

    @router.post("/view")
    def render_field(request: RenderRequest) -> Response:
        field = workspace.get_field(request.field_index)
        if field.problem:
            raise InputError(f"{field.key}: {field.problem}")
        store = PlateStore(workspace.output_directory, field.key.plate)
        label_images = store.read_label_images(field.key) if store.archives["masks"].exists() else {}
        return Response(
            render_png(field, request, label_images, workspace.read_outline_colors()), media_type="image/png"
        )

    return router


def create_labeling_router(workspace: Workspace) -> APIRouter:
    """Return the routes that label the measured objects of `workspace` and train a classifier on them."""
    router = APIRouter()

    @lru_cache(maxsize=1)
    def load_session(cache_key: tuple[tuple[Path, int], ...]) -> LabelingSession:
        return LabelingSession(workspace.results)

    def get_session() -> LabelingSession:
        object_paths = sorted(workspace.output_directory.glob("objects/*.parquet"))
        return load_session(tuple((path, path.stat().st_mtime_ns) for path in object_paths))

    # These routes share the session's table. They are coroutines so that the event loop serializes them.
    @router.get("/objects")
    async def list_objects() -> Any:
        return get_session().build_page()

    @router.get("/objects/{object_index}")
    async def get_crop_strip(object_index: int) -> Response:
        return Response(get_session().read_crop_strip(object_index), media_type="image/jpeg")

    @router.post("/label")
    async def set_label(object_index: _ObjectIndex, name: _BodyText) -> Any:
        session = get_session()
        session.set_label(object_index, name)
        return session.label_counts

    @router.post("/train")
    async def fit_classifier() -> Any:
        session = get_session()
        return session.fit_classifier(workspace.settings.seed) | {"labels": str(session.labels_path)}

    return router


def create_asset_router() -> APIRouter:
    """Return the routes of the static files. One matches every path, so this router must be included last."""
    router = APIRouter()

    @router.get("/shared/{name}")
    def serve_report_asset(name: str) -> FileResponse:
        return _serve_file(Path(str(files("wellscope.report") / "assets")), name)

    @router.get("/{name:path}")
    def serve_app_asset(name: str) -> FileResponse:
        return _serve_file(Path(str(files(__package__) / "assets")), name or "index.html")

    return router
