"""ASGI middleware that bounds the size, duration and number of request bodies before anything parses them."""

import asyncio
import contextlib
import json
import logging
import re
import tempfile
from collections.abc import AsyncIterator, Iterator

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import mutan

from .inference_service import BUSY_MESSAGE, MAX_PENDING_JOBS
from .uploads import DATA_URL_SUFFIX, UploadStore

UPLOAD_PATH = "/gradio_api/upload"
MAX_JSON_BYTES = 65_536  # not counting one data URL
MAX_UPLOAD_BYTES = mutan.MAX_BYTES + MAX_JSON_BYTES  # with the multipart headers
MAX_DATA_URL_BYTES = mutan.MAX_BYTES * 7 // 5  # Base64, with line breaks and escapes
MAX_CONCURRENT_UPLOADS = MAX_PENDING_JOBS
RECEIVE_TIMEOUT_SECONDS = 30
DATA_URL_START = re.compile(rb'(?<!\\)"data:[^",]*;base64,')

logger = logging.getLogger(__name__)


class RequestRejectedError(Exception):
    def __init__(self, status_code: int, message: str) -> None:
        self.response = JSONResponse({"error": message}, status_code)


class RequestTooLargeError(RequestRejectedError):
    def __init__(self) -> None:
        limits = (
            f"{mutan.MAX_BYTES // 10**6} MB for the photo and {MAX_JSON_BYTES // 1000} kB for the question and ranks"
        )
        super().__init__(413, f"This request is too large. The limit is {limits}.")


class RequestLimitMiddleware:
    """Gradio buffers and parses whole JSON bodies, so a large data URL is replaced with the path of an upload."""

    def __init__(self, app: ASGIApp, uploads: UploadStore) -> None:
        self.app, self.uploads = app, uploads
        self._active_upload_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        request = Request(scope)
        try:
            if scope["path"].endswith(UPLOAD_PATH):
                with self._admit_upload(await request.app.is_authenticated(request)):
                    await self.app(scope, _limit_body(request, receive, MAX_UPLOAD_BYTES), send)
            else:
                body = await self._read_body(Request(scope, _limit_body(request, receive, MAX_DATA_URL_BYTES)))
                await self.app(scope, _replay_body(body, receive), send)
        except RequestRejectedError as error:
            await error.response(scope, receive, send)
        except ClientDisconnect:
            pass  # an incomplete body is only ever in an unnamed temporary file

    @contextlib.contextmanager
    def _admit_upload(self, is_authenticated: bool) -> Iterator[None]:
        if not is_authenticated:
            raise RequestRejectedError(401, "Not authenticated. Log in first.")
        if self._active_upload_count >= MAX_CONCURRENT_UPLOADS or self.uploads.is_full():
            raise RequestRejectedError(503, BUSY_MESSAGE)
        self._active_upload_count += 1
        try:
            yield
        except OSError as error:
            logger.error("Cannot store an upload in %s (set by GRADIO_TEMP_DIR): %s", self.uploads.directory, error)
            message = f"The server cannot write to its upload directory: {error.strerror}. Please tell its host."
            raise RequestRejectedError(507, message) from error
        finally:
            self._active_upload_count -= 1

    async def _read_body(self, request: Request) -> bytes:
        """Return at most MAX_JSON_BYTES, after moving the data URL of a longer body to the upload store."""
        chunks = request.stream()
        head = await _read_past_limit(b"", chunks)
        if len(head) <= MAX_JSON_BYTES:
            return head
        if not (match := DATA_URL_START.search(head, 0, MAX_JSON_BYTES)):
            raise RequestTooLargeError
        with self._admit_upload(await request.app.is_authenticated(request)), tempfile.TemporaryFile() as file:
            file.write(b'"')
            chunk = head[match.start() + 1 :]
            while chunk and b'"' not in chunk:
                await asyncio.to_thread(file.write, chunk)
                chunk = await anext(chunks)
            url_end, quote, tail = chunk.partition(b'"')
            file.write(url_end + quote)
            tail = await _read_past_limit(tail, chunks)
            if match.start() + len(tail) > MAX_JSON_BYTES:
                raise RequestTooLargeError
            path = await asyncio.to_thread(self.uploads.save_file, file, DATA_URL_SUFFIX)
        return head[: match.start()] + json.dumps(path.name).encode() + tail


async def _read_past_limit(prefix: bytes, chunks: AsyncIterator[bytes]) -> bytes:
    """Append `chunks` to `prefix` until they are exhausted or the result exceeds MAX_JSON_BYTES."""
    buffer = bytearray(prefix)
    while len(buffer) <= MAX_JSON_BYTES and (chunk := await anext(chunks, b"")):
        buffer += chunk
    return bytes(buffer)


def _limit_body(request: Request, receive: Receive, max_bytes: int) -> Receive:
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise RequestTooLargeError
    received_bytes = 0

    async def receive_with_limits() -> Message:
        nonlocal received_bytes
        try:
            async with asyncio.timeout(RECEIVE_TIMEOUT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise RequestRejectedError(408, "The upload stalled. Check your connection and try again.") from None
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:  # a chunked body has no Content-Length
            raise RequestTooLargeError
        return message

    return receive_with_limits


def _replay_body(body: bytes, receive: Receive) -> Receive:
    pending_messages: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_buffered() -> Message:
        return pending_messages.pop() if pending_messages else await receive()

    return receive_buffered
