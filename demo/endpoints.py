"""The Gradio API endpoints: the public `/ask`, and the private ones that the page's script calls."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any

import gradio as gr
from pydantic import ValidationError

import mutan

from . import images, rendering
from .inference_service import BUSY_MESSAGE, CachedImage, InferenceService
from .routes import STATIC_DIRECTORY
from .uploads import UploadStore
from .view import ViewState

EXAMPLE_KEY_PREFIX = "example:"
SAVED_STYLESHEETS = ("result.css", "saved.css")
Response = dict[str, Any]
PageHandler = Callable[[Any], Awaitable[Response]]


class ImageExpiredError(Exception):
    """The image key is not in the cache. The page reacts by uploading the image again."""


def register_ask_endpoint(service: InferenceService, uploads: UploadStore) -> None:
    async def ask(photo: dict | str, question: str, ranks: list[int] | None = None) -> dict:
        """Answers a question about `photo`, an uploaded file or a data URL. `ranks` lists the ranks to keep on."""
        try:
            if not isinstance(question, str):
                raise mutan.InputError(f"question must be text, got {type(question).__name__}.")
            source = await asyncio.to_thread(uploads.resolve_source, photo)
            image = await service.encode_upload(source.digest, source.read_bytes)
            return await service.question_executor.run(lambda: service.vqa.ask(image.photo, question, ranks).to_reply())
        except mutan.InputError as error:
            raise gr.Error(str(error), print_exception=False) from None

    gr.api(ask, api_name="ask")


def register_page_endpoints(
    service: InferenceService, uploads: UploadStore, examples: dict[str, mutan.Example]
) -> int | None:
    """Return the function index by which the page joins Gradio's queue for `encode_upload`, if it has to."""
    example_images = {EXAMPLE_KEY_PREFIX + name: example.image for name, example in examples.items()}
    saved_stylesheet = "".join((STATIC_DIRECTORY / name).read_text("utf-8") for name in SAVED_STYLESHEETS)

    async def get_image(key: str) -> CachedImage:
        if key in example_images:
            return await service.encode_on_cpu(key, lambda: example_images[key])
        if image := service.get_cached(key):
            return image
        raise ImageExpiredError(key)

    async def get_photo(image: CachedImage, view: ViewState) -> mutan.Photo:
        if view.crop_box:
            crop_image = functools.partial(images.crop_preview, image.preview, view.crop_box)
            image = await service.encode_on_cpu(f"{view.image_key} {view.crop_box}", crop_image)
        return image.photo

    def render_or_refuse(photo: mutan.Photo, view: ViewState) -> Response:
        try:
            return {"result": rendering.render_results(service.vqa, photo, view)}
        except mutan.InputError as error:
            return {"refusal": str(error)}

    async def encode_upload(payload: Any) -> Response:
        source = await asyncio.to_thread(uploads.resolve_source, payload)
        try:
            await service.encode_upload(source.digest, source.read_bytes)
        finally:
            source.delete()
        # No preview here: Gradio's queue retains a result until it is fetched, which may be never.
        return {"image_key": source.digest}

    async def render_results(payload: Any) -> Response:
        view = ViewState.model_validate(payload)
        image = await get_image(view.image_key)
        photo = await get_photo(image, view)
        response = {} if view.question is None else await service.question_executor.run(render_or_refuse, photo, view)
        return response | {"preview": images.describe_preview(image.preview) if view.needs_preview else None}

    async def render_saved_page(payload: Any) -> Response:
        view = ViewState.model_validate(payload)
        photo = await get_photo(await get_image(view.image_key), view)
        return await service.question_executor.run(rendering.render_saved_page, service.vqa, photo, view)

    async def get_saved_stylesheet(payload: Any) -> Response:
        return {"stylesheet": saved_stylesheet}

    async def list_answers(payload: Any) -> Response:
        return {"answers": sorted(service.vqa.answers)}

    for handler in (render_results, render_saved_page, get_saved_stylesheet, list_answers):
        _register_page_endpoint(handler, queue=False)
    # The queue is slower, but only its events carry a visitor's ZeroGPU token.
    encode_index = _register_page_endpoint(encode_upload, queue=service.has_gpu_encoder)
    return encode_index if service.has_gpu_encoder else None


def _register_page_endpoint(handler: PageHandler, queue: bool) -> int:
    """Expected errors become response fields, and so stay out of the server's log. Return the function index."""

    @functools.wraps(handler)
    async def handle_errors(payload: Any) -> Response:
        try:
            return await handler(payload)
        except ImageExpiredError:
            return {"expired": True}
        except mutan.InputError as error:
            return {"error": str(error), "is_transient": str(error) == BUSY_MESSAGE}
        except ValidationError:
            return {"error": "The server did not understand this request. Reload the page."}

    return gr.api(handle_errors, api_name=handler.__name__, queue=queue, api_visibility="private")["id"]
