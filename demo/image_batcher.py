"""Encodes the images that wait for a GPU together. One image is bound by kernel launches, so several cost no more."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from itertools import islice

from PIL import Image

import mutan

from . import images

# Every batch is padded to this size, so an image gets the same kernels and rounding alone and among others.
BATCH_SIZE = 4
ImageLoader = Callable[[], Image.Image]
Result = tuple[mutan.Photo, bytes]  # with the preview


class ImageBatcher:
    """`run_job(function, *args)` must run one job at a time. No request waits for a batch to fill."""

    def __init__(self, vqa: mutan.VQA, run_job: Callable[..., Awaitable[None]]) -> None:
        self._engine, self._run_job = vqa.engine, run_job
        self._pending: dict[Future[Result], ImageLoader] = {}

    async def encode_image(self, load_image: ImageLoader) -> Result:
        future: Future[Result] = Future()
        self._pending[future] = load_image
        try:
            await self._run_job(self._encode_batch, future)
        finally:
            self._pending.pop(future, None)
        return future.result()

    def _encode_batch(self, first_future: Future[Result]) -> None:
        """Decodes one image at a time, which bounds memory. An image that cannot be read fails only its own request."""
        if first_future.done():  # it was part of an earlier batch
            return
        requests = [(future, load_image) for future, load_image in self._pending.copy().items() if not future.done()]
        inputs, previews = [], {}
        for future, load_image in islice(requests, BATCH_SIZE):
            try:
                image = load_image()
                resized, previews[future] = self._engine.resize_image(image), images.encode_preview(image)
                inputs.append(resized)
            except mutan.InputError as error:  # its traceback would keep the file's content in a reference cycle
                future.set_exception(mutan.InputError(*error.args))
            except Exception as error:
                future.set_exception(error)
        photos = self._engine.encode_batch(inputs, BATCH_SIZE)
        for (future, preview), photo in zip(previews.items(), photos, strict=True):
            future.set_result((photo, preview))
