"""The app's HTTP server. It listens on the loopback address, and requires the token in the URL that it prints."""

import secrets
import socket
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from wellscope.app import routes
from wellscope.app.workspace import Workspace
from wellscope.errors import SettingsError, WellscopeError
from wellscope.readers.tables.sheets import MAX_FILE_BYTES

_TOKEN_BYTES = 24
_SECURITY_HEADERS = {
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'",
}


def _is_authorized(request: Request, token: str, port: int) -> bool:
    request_token = request.scope["path"][1:].partition("/")[0]
    host = request.headers.get("host")
    return (
        secrets.compare_digest(request_token.encode(), token.encode())
        and host in (f"127.0.0.1:{port}", f"localhost:{port}")
        and request.headers.get("origin") in (None, f"http://{host}")
    )


def create_app(workspace: Workspace, token: str, port: int) -> FastAPI:
    """Return the application for `workspace`. It answers only same-origin requests to the loopback `port`.

    `token` is the first segment of every path, because a cookie would also be sent to other local servers.
    """
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def validate_request(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_authorized(request, token, port):
            return PlainTextResponse("Open the whole address that wellscope app printed.", 403)
        if int(request.headers.get("content-length", 0)) > MAX_FILE_BYTES:
            return JSONResponse({"error": f"That file is larger than the limit of {MAX_FILE_BYTES // 10**6} MB."}, 413)
        response = await call_next(request)
        response.headers.update(_SECURITY_HEADERS)
        return response

    @app.exception_handler(WellscopeError)
    def handle_error(request: Request, error: WellscopeError) -> Response:
        return JSONResponse({"error": str(error)}, 400)

    for router in (
        routes.create_setup_router(workspace),
        routes.create_run_router(workspace),
        routes.create_viewer_router(workspace),
        routes.create_labeling_router(workspace),
        routes.create_asset_router(),
    ):
        app.include_router(router, prefix=f"/{token}")
    return app


def serve_app(directory: Path | None, port: int = 0, open_browser: bool = True) -> None:
    """Print the app's URL, open it if `open_browser`, and serve until interrupted.

    `directory` holds the images or results to start with. A `port` of 0 selects a free one; an unusable one raises
    `SettingsError`.
    """
    workspace = Workspace()
    if directory:
        workspace.open_directory(str(directory))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise SettingsError(f"Port {port} cannot be used ({error}). Leave out --port to take any free one.") from error
    with listener:
        bound_port = listener.getsockname()[1]
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        url = f"http://127.0.0.1:{bound_port}/{token}/"
        print(f"wellscope is at {url}\nStop it with Ctrl-C.", flush=True)
        if open_browser:
            webbrowser.open(url)
        config = uvicorn.Config(create_app(workspace, token, bound_port), log_level="warning")
        uvicorn.Server(config).run([listener])
