"""Hugging Face ZeroGPU, which allocates a GPU for one function call at a time, in a forked worker."""

import logging
import os
import threading
from typing import Any

import anyio
from gradio.context import LocalContext
from PIL import Image

import mutan

from .inference_service import GpuEncoder

REQUESTED_DURATION_SECONDS = 3  # must fit in the visitor's remaining quota
GPU_TIMEOUT_SECONDS = 1.0
MAX_CONCURRENT_CALLS = 8  # a call that timed out cannot be cancelled, and holds its thread for up to a minute

logger = logging.getLogger(__name__)


def is_enabled() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def load_model(weights: str | None) -> tuple[mutan.VQA, GpuEncoder]:
    """Return a model on the CPU, and an encoder that runs a copy of its backbone on ZeroGPU."""
    import spaces  # must be imported before CUDA is initialized

    vqa = mutan.load(weights, device="cpu")
    gpu_backbone = vqa.create_backbone("cuda")
    call_slots = threading.Semaphore(MAX_CONCURRENT_CALLS)

    @spaces.GPU(duration=REQUESTED_DURATION_SECONDS)
    def encode_on_gpu(image: Image.Image) -> Any:
        return gpu_backbone.encode_images(image).to("cpu")

    def try_encode_on_gpu(image: Image.Image) -> Any:
        if not call_slots.acquire(blocking=False):
            return None
        try:
            return encode_on_gpu(image)
        except Exception as error:  # `spaces` raises its own errors, RuntimeError, AssertionError and those of httpx
            logger.warning("ZeroGPU call failed with %s; using the CPU.", type(error).__name__)
            return None
        finally:
            call_slots.release()

    async def encode_with_timeout(image: Image.Image) -> Any:
        if LocalContext.event_id.get(None) is None:  # not a queued event, so it may lack the visitor's token
            return None
        with anyio.move_on_after(GPU_TIMEOUT_SECONDS):
            # The thread inherits this context, from which `spaces` reads the token.
            return await anyio.to_thread.run_sync(try_encode_on_gpu, image, abandon_on_cancel=True)
        return None

    return vqa, encode_with_timeout
