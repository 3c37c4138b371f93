"""HTTP routes that are added to Gradio's, or take precedence over them."""

import asyncio
from pathlib import Path

from gradio.route_utils import get_root_url
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from . import rendering
from .request_limits import UPLOAD_PATH
from .uploads import BINARY_SUFFIX, UploadStore

STATIC_DIRECTORY = Path(__file__).with_name("static")
STATIC_FILES = {path.relative_to(STATIC_DIRECTORY).as_posix(): path for path in STATIC_DIRECTORY.rglob("*.*")}
API_DOCS_PATH = "/api-docs"
# Unused Gradio routes that would fetch URLs, serve uploaded files or store files outside the upload store.
DISABLED_PATHS = ["file={path:path}", "file/{path:path}", "process_recording", "component_server", "component_server/"]


def create_routes(uploads: UploadStore) -> list[Route]:
    async def store_upload(request: Request) -> Response:
        """Replaces Gradio's route, which never deletes an interrupted upload. The middleware checks the login."""
        async with request.form(max_files=1, max_fields=8, max_part_size=1024) as form:
            if not isinstance(upload := form.get("files"), UploadFile):
                return JSONResponse({"error": 'The form field "files" must hold one file.'}, 400)
            return JSONResponse([str(await asyncio.to_thread(uploads.save_file, upload.file, BINARY_SUFFIX))])

    return [
        Route(UPLOAD_PATH, store_upload, methods=["POST"]),
        Route("/page/{name:path}", _serve_static_file),
        Route(API_DOCS_PATH, _serve_api_docs),
        *(Route(f"/gradio_api/{path}", _respond_not_found, methods=["GET", "POST"]) for path in DISABLED_PATHS),
    ]


async def _serve_static_file(request: Request) -> Response:
    """Starlette's StaticFiles mount does not work behind a proxy that strips the root path."""
    if path := STATIC_FILES.get(request.path_params["name"]):
        return FileResponse(path, headers={"Cache-Control": "no-cache"})
    return await _respond_not_found(request)


async def _respond_not_found(request: Request) -> Response:
    return JSONResponse({"detail": "Not Found"}, 404)


async def _serve_api_docs(request: Request) -> Response:
    root_url = get_root_url(request, API_DOCS_PATH, request.app.root_path)
    return HTMLResponse(rendering.render_api_docs(root_url, requires_login=request.app.auth is not None))
