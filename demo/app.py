"""Assembles the Gradio app: one HTML component, the API endpoints, and the HTTP routes and middleware."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator
from typing import Any

import gradio as gr
import matplotlib
from PIL import Image
from starlette.middleware import Middleware

import mutan

from . import endpoints, rendering, routes
from .inference_service import MAX_PENDING_JOBS, InferenceService
from .request_limits import RequestLimitMiddleware
from .uploads import UploadStore
from .view import ViewState

CLEANUP_INTERVAL_SECONDS = 10
# Gradio runs this with `element` in scope. The attribute is set where another site embeds the app as a web component.
BOOTSTRAP_SCRIPT = """
const appUrl = element.closest("gradio-app")?.getAttribute("src") ?? location.origin + location.pathname;
const baseUrl = appUrl.replace(/\\/*$/, "/");
import(`${baseUrl}page/main.js`).then(({ mountPage }) => mountPage(element, { ...settings, baseUrl }));
"""


class PassThroughBlocks(gr.Blocks):
    """Passes JSON values to and from the endpoints unprocessed; each endpoint validates its own input.

    Gradio's processing would download any URL sent in the shape of a file, and store every value for its deep links.
    """

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> list[Any]:
        return (inputs + [None] * len(block_fn.inputs))[: len(block_fn.inputs)]

    async def postprocess_data(self, block_fn: Any, predictions: Any, *args: Any, **kwargs: Any) -> list[Any]:
        return [predictions]


def launch_app(service: InferenceService, examples: dict[str, mutan.Example], **launch_options: Any) -> gr.Blocks:
    """Build and serve the app. `launch_options` are passed to `gr.Blocks.launch`."""
    uploads = UploadStore()

    async def delete_expired_periodically() -> None:
        while True:
            service.evict_expired()
            await asyncio.to_thread(uploads.delete_expired)
            await asyncio.sleep(CLEANUP_INTERVAL_SECONDS)

    @contextlib.asynccontextmanager
    async def run_cleanup(_app: Any) -> AsyncIterator[None]:
        cleanup_task = asyncio.create_task(delete_expired_periodically())
        yield
        cleanup_task.cancel()
        uploads.delete_own()

    blocks = _build_blocks(service, uploads, examples)
    blocks.launch(
        theme=gr.themes.Base(
            primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
        ),
        css_paths=[routes.STATIC_DIRECTORY / name for name in ("result.css", "page.css", "learn/learn.css")],
        favicon_path=routes.STATIC_DIRECTORY / "icon.svg",
        footer_links=[],  # the page has its own footer: Gradio's generated API snippets do not run as shown
        max_file_size=mutan.MAX_BYTES,
        # The number of concurrent queue events. Excess events must reach the service, which rejects them as busy.
        max_threads=3 * MAX_PENDING_JOBS,
        state_session_capacity=500,  # sessions hold no state
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        app_kwargs={
            "routes": routes.create_routes(uploads),
            "middleware": [Middleware(RequestLimitMiddleware, uploads)],
            "lifespan": run_cleanup,
        },
        **launch_options,
    )
    return blocks


def warm_up(vqa: mutan.VQA) -> None:
    """Does what the first visitor would otherwise wait for: imports, template compilation and a first inference."""
    # Gradio reads matplotlib's backend in each event. If none is set, that imports pyplot, which takes a second.
    matplotlib.use("agg")
    view = ViewState(image_key="", question=mutan.DEFAULT_QUESTIONS[0])
    with contextlib.suppress(mutan.InputError):  # the weights may not know the question's words
        rendering.render_results(vqa, vqa.see(Image.new("RGB", (64, 64))), view)


def _build_blocks(service: InferenceService, uploads: UploadStore, examples: dict[str, mutan.Example]) -> gr.Blocks:
    # Gradio would aggregate all past events with pandas after each one, for a monitoring page that is disabled.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", "1000000")
    with PassThroughBlocks(title="MUTAN: ask a photo", analytics_enabled=False, fill_width=True) as blocks:
        endpoints.register_ask_endpoint(service, uploads)
        settings = {
            "queuedEncodeIndex": endpoints.register_page_endpoints(service, uploads, examples),
            "examples": [
                {
                    "name": name,
                    "shortName": example.short_name,
                    "questions": example.questions,
                    "credit": example.credit,
                }
                for name, example in examples.items()
            ],
            "defaultQuestions": mutan.DEFAULT_QUESTIONS,
            "rankCount": service.vqa.rank,
            "maxBytes": mutan.MAX_BYTES,
            "maxPixels": mutan.MAX_PIXELS,
        }
        gr.HTML(
            rendering.render_page(service.vqa, examples),
            js_on_load=f"const settings = {json.dumps(settings)};{BOOTSTRAP_SCRIPT}",
            apply_default_css=False,
        )
    # On ZeroGPU the queue's default size is 1.
    return blocks.queue(max_size=50 * MAX_PENDING_JOBS, default_concurrency_limit=None, api_open=True)
