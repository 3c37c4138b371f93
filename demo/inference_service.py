"""One model shared by all visitors, with its worker threads and a cache of encoded images."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from cachetools import TTLCache
from PIL import Image

import mutan

from . import images
from .image_batcher import ImageBatcher

T = TypeVar("T")
# Returns the backbone's features, or None if no GPU computed them in time.
GpuEncoder = Callable[[Image.Image], Awaitable[Any]]

CACHE_TTL_SECONDS = 300  # counted from the last use
CACHE_CAPACITY = 256
MAX_PENDING_JOBS = 200
MAX_IMAGES_AWAITING_GPU = 4
BUSY_MESSAGE = "The server is busy. Please try again in a moment."


@dataclass(frozen=True)
class CachedImage:
    photo: mutan.Photo
    preview: bytes  # a small JPEG without metadata


class SerialExecutor:
    """Runs one job at a time on `thread_count` torch threads, and rejects jobs beyond MAX_PENDING_JOBS."""

    def __init__(self, thread_count: int) -> None:
        self._pool, self._pending_count = ThreadPoolExecutor(1), 0
        self._pool.submit(torch.get_num_threads).result()  # torch initializes a thread lazily, with the latest count
        self._pool.submit(torch.set_num_threads, thread_count).result()

    async def run(self, job: Callable[..., T], *args: Any) -> T:
        if self._pending_count >= MAX_PENDING_JOBS:
            raise mutan.InputError(BUSY_MESSAGE)
        self._pending_count += 1
        try:
            return await asyncio.wrap_future(self._pool.submit(job, *args))
        finally:
            self._pending_count -= 1


class InferenceService:
    """Questions have their own executor, so a follow-up question never waits for another visitor's image.

    A pending image job holds only a function that reads its file. Memory use is therefore that of a single decode,
    plus the decoded images that await a GPU.
    """

    def __init__(self, vqa: mutan.VQA, gpu_encoder: GpuEncoder | None = None) -> None:
        self.vqa = vqa
        thread_count = torch.get_num_threads()
        # Waking a second thread takes longer than a question does. New threads inherit the count that was set last.
        self.question_executor = SerialExecutor(1)
        self.image_executor = SerialExecutor(thread_count)
        self.batcher = ImageBatcher(vqa, self.image_executor.run) if vqa.device.type == "cuda" else None
        self._gpu_encoder, self._gpu_slots = gpu_encoder, asyncio.Semaphore(MAX_IMAGES_AWAITING_GPU)
        self._cache: TTLCache[str, CachedImage] = TTLCache(CACHE_CAPACITY, CACHE_TTL_SECONDS)
        self._cache_lock = threading.Lock()

    @property
    def has_gpu_encoder(self) -> bool:
        return self._gpu_encoder is not None

    async def encode_on_cpu(self, key: str, load_image: Callable[[], Image.Image]) -> CachedImage:
        """Never calls the GPU encoder, so that examples and crops spend no ZeroGPU quota."""
        return self.get_cached(key) or await self._encode_locally(key, load_image)

    async def encode_upload(self, key: str, read_bytes: Callable[[], bytes]) -> CachedImage:
        def decode_image() -> Image.Image:
            return mutan.open_photo(read_bytes())

        if cached := self.get_cached(key):
            return cached
        if self._gpu_encoder is None or self._gpu_slots.locked():
            return await self._encode_locally(key, decode_image)
        async with self._gpu_slots:
            image = await self.image_executor.run(decode_image)
            features = await self._gpu_encoder(image)  # awaited outside the executor, so it blocks no other job
            return await self.image_executor.run(self._encode_and_cache, key, lambda: image, features)

    def get_cached(self, key: str) -> CachedImage | None:
        with self._cache_lock:
            if cached := self._cache.get(key):
                self._cache[key] = cached  # resets the TTL
            return cached

    def evict_expired(self) -> None:
        with self._cache_lock:
            self._cache.expire()

    async def _encode_locally(self, key: str, load_image: Callable[[], Image.Image]) -> CachedImage:
        if self.batcher is None:
            return await self.image_executor.run(self._encode_and_cache, key, load_image)
        return self._store(key, CachedImage(*await self.batcher.encode_image(load_image)))

    def _encode_and_cache(self, key: str, load_image: Callable[[], Image.Image], features: Any = None) -> CachedImage:
        if cached := self.get_cached(key):  # an earlier pending job had the same key
            return cached
        image = load_image()
        photo = self.vqa.see(image) if features is None else self.vqa.create_photo(features, image)
        return self._store(key, CachedImage(photo, images.encode_preview(image)))

    def _store(self, key: str, cached: CachedImage) -> CachedImage:
        with self._cache_lock:
            self._cache[key] = cached
        return cached
