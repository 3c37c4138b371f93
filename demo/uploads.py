"""Storage of uploaded images, and resolution of a request's `photo` value to bytes.

Uploads have their own subdirectory of GRADIO_TEMP_DIR, so other apps' files are never read or deleted. They expire by
modification time, which also covers the files of a killed process or of another replica.
"""

import base64
import contextlib
import hashlib
import io
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from gradio.utils import get_upload_folder

import mutan

UPLOAD_TTL_SECONDS = 300
MAX_STORED_BYTES = 4 * 10**9
BINARY_SUFFIX = ".upload"
DATA_URL_SUFFIX = ".dataurl"  # the file holds a data URL as a JSON string literal
FILE_NAME_PATTERN = re.compile(rf"[0-9a-f]{{8}}-[0-9a-f]{{32}}(\{BINARY_SUFFIX}|\{DATA_URL_SUFFIX})")


@dataclass(frozen=True)
class ImageSource:
    """An encoded image that is read on demand."""

    digest: str  # the cache key; it cannot be computed without the image
    location: Path | str  # an uploaded file, or a data URL

    def read_bytes(self) -> bytes:
        if isinstance(self.location, str):
            return decode_data_url(self.location)
        with _open_upload(self.location) as file:
            return decode_data_url(json.load(file)) if self.location.suffix == DATA_URL_SUFFIX else file.read()

    def delete(self) -> None:
        if isinstance(self.location, Path):
            self.location.unlink(missing_ok=True)


class UploadStore:
    def __init__(self) -> None:
        self.directory = Path(get_upload_folder(), "mutan-uploads").absolute()
        self._instance_id = secrets.token_hex(4)
        self._stored_bytes = 0  # an upper bound, recomputed by delete_expired

    def is_full(self) -> bool:
        return self._stored_bytes >= MAX_STORED_BYTES

    def save_file(self, source: IO[bytes], suffix: str) -> Path:
        path = self.directory / f"{self._instance_id}-{secrets.token_hex(16)}{suffix}"
        self.directory.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        try:
            source.seek(0)
            with path.open("wb") as file:
                shutil.copyfileobj(source, file)
        except OSError:
            path.unlink()
            raise
        self._stored_bytes += source.tell()
        return path

    def resolve_source(self, photo: object) -> ImageSource:
        """`photo` is an upload's path or a data URL, bare or as the "path" or "url" of a Gradio file object."""
        reference = (photo.get("path") or photo.get("url")) if isinstance(photo, dict) else photo
        if not isinstance(reference, str) or not reference:
            raise mutan.InputError("Add a photo first: photo must be an uploaded file or a data URL.")
        if reference.startswith("data:"):
            return ImageSource(hashlib.sha256(reference.encode(errors="replace")).hexdigest(), reference)
        if not FILE_NAME_PATTERN.fullmatch(name := os.path.basename(reference)):
            raise mutan.InputError("Upload the photo or send a data URL. This server fetches no URL and reads no path.")
        with _open_upload(self.directory / name) as file:
            return ImageSource(hashlib.file_digest(file, "sha256").hexdigest(), self.directory / name)

    def delete_expired(self) -> None:
        stored_bytes = 0
        for path in self._list_files():
            with contextlib.suppress(OSError):  # deleted concurrently, or owned by another user
                status = path.stat()
                if time.time() - status.st_mtime > UPLOAD_TTL_SECONDS:
                    path.unlink()
                else:
                    stored_bytes += status.st_size
        self._stored_bytes = stored_bytes

    def delete_own(self) -> None:
        """Delete the uploads that this instance stored, and keep those of other replicas."""
        for path in self._list_files():
            if path.name.startswith(self._instance_id):
                path.unlink(missing_ok=True)

    def _list_files(self) -> list[Path]:
        try:
            return [path for path in self.directory.iterdir() if FILE_NAME_PATTERN.fullmatch(path.name)]
        except OSError:  # not created yet, or unusable, which the next upload reports
            return []


def decode_data_url(url: str) -> bytes:
    header, _, payload = url.partition(",")
    if header.lower().endswith(";base64"):
        with contextlib.suppress(ValueError):
            return base64.b64decode("".join(unquote(payload).split()), validate=True)
    raise mutan.InputError("photo is not a valid data URL. Expected data:image/jpeg;base64, followed by Base64 text.")


@contextlib.contextmanager
def _open_upload(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise mutan.InputError("This upload has expired or went to another replica. Send the photo again.") from None
    except OSError as error:
        raise mutan.InputError(f"The server cannot read its upload directory: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise mutan.InputError("photo is not a valid JSON string.") from None
