"""The small JPEG that a Photo keeps, so that an Answer can be drawn after the source image is gone."""

import io
import math

from PIL import Image

MAX_PREVIEW_SIDE = 640


def encode_preview(image: Image.Image, max_side: int = MAX_PREVIEW_SIDE) -> bytes:
    """Keeps every nth pixel, which takes about 1 ms for an image of any size. The JPEG has no metadata."""
    stride, buffer = math.ceil(max(image.size) / max_side), io.BytesIO()
    preview = image.resize(
        (math.ceil(image.width / stride), math.ceil(image.height / stride)), Image.Resampling.NEAREST
    )
    preview.save(buffer, "JPEG", quality=80, comment=b"")
    return buffer.getvalue()


def decode_preview(preview: bytes | None) -> Image.Image:
    """A grey square stands for `VQA.blank`, which has no preview."""
    return Image.open(io.BytesIO(preview)) if preview else Image.new("RGB", (288, 288), "lightgrey")
