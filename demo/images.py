"""Images that the server generates: previews, crops, thumbnails and map overlays."""

import base64
import io
import math
from typing import Any

from PIL import Image, ImageOps

import mutan

PREVIEW_SIZE = 800
CropBox = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the image


def to_data_url(content: bytes, subtype: str = "jpeg") -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(content).decode()}"


def encode_preview(image: Image.Image) -> bytes:
    scale = min(1, PREVIEW_SIZE / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))  # `thumbnail` can round to 0
    return _encode_image(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2), "JPEG", quality=80)


def describe_preview(preview: bytes) -> dict[str, Any]:
    width, height = Image.open(io.BytesIO(preview)).size
    return {"url": to_data_url(preview), "aspect_ratio": width / height}


def crop_preview(preview: bytes, box: CropBox) -> Image.Image:
    """`box` is rounded outwards, so the result has at least one pixel."""
    image = Image.open(io.BytesIO(preview))
    left, top, right, bottom = (fraction * length for fraction, length in zip(box, image.size * 2, strict=True))
    return image.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))


def render_thumbnail(image: Image.Image) -> str:
    return to_data_url(_encode_image(ImageOps.fit(image, (96, 96)), "JPEG", quality=80))


def render_overlay(heatmap: mutan.Heatmap) -> str:
    return to_data_url(_encode_image(heatmap.render_overlay(), "PNG", compress_level=1), "png")


def _encode_image(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()
