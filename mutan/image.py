"""Decodes an image file to an upright 8-bit sRGB image. The page shows these error messages to visitors."""

import contextlib
import io
import math
import os
import re
import struct
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from .errors import InputError
from .pixel_array import convert_array_to_image

if TYPE_CHECKING:
    from torch import Tensor

PhotoSource: TypeAlias = Union[str, os.PathLike[str], bytes, IO[bytes], Image.Image, np.ndarray, "Tensor"]

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_BYTES = 64_000_000
MAX_PIXELS = 120_000_000
MAX_AVIF_PIXELS = 44_000_000  # Pillow's AVIF decoder stops at half of Image.MAX_IMAGE_PIXELS
MAX_SIDE = 1_000_000  # Pillow's time and memory grow with the row count, however narrow the image is
# The output is downscaled by an integer factor: its short side toward MIN_OUTPUT_SIDE, its long side to the maximum.
MIN_OUTPUT_SIDE, MAX_OUTPUT_SIDE = 480, 8192
STRIP_PIXELS = 2_000_000

# What Pillow's decoders raise on data that they cannot decode.
DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error)
PIXEL_LIMIT_MESSAGE = f"The limit is {MAX_PIXELS // 10**6} megapixels, and {MAX_SIDE:,} pixels on a side."
CONVERSION_ADVICE = "Export it as a JPEG or PNG."

SRGB_PROFILE = ImageCms.createProfile("sRGB")
# The keys are ITU-T H.273 (CICP) code points, which HEIF, AVIF and PNG files may use in place of an ICC profile.
HDR_TRANSFER_NAMES = {8: "linear", 16: "PQ", 18: "HLG"}
PRIMARIES_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels, which is below MAX_PIXELS.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_photo(source: PhotoSource) -> Image.Image:
    """Return `source` as an upright 8-bit sRGB image without metadata, with transparency composited on white.

    A large image is downscaled, and an animation gives its first frame. Raises InputError if `source` is unusable.
    """
    if isinstance(source, np.ndarray) or hasattr(source, "is_floating_point"):  # a tensor, without importing torch
        source = convert_array_to_image(source, MAX_PIXELS)
    content = b"" if isinstance(source, Image.Image) else _read_bytes(source)
    try:
        image = source if isinstance(source, Image.Image) else Image.open(io.BytesIO(content), formats=FORMATS)
        _validate_size(image)
        primaries = _validate_color_encoding(image)
        if image is not source:
            image.draft(None, (MIN_OUTPUT_SIDE, MIN_OUTPUT_SIDE))  # JPEG can decode directly to a smaller size
        image.load()
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"This photo is too large. {PIXEL_LIMIT_MESSAGE}") from error
    except DECODER_ERRORS as error:
        raise InputError(_describe_decoder_error(error, content)) from error

    output = _convert_to_srgb(_downscale_image(image), image.info.get("icc_profile"), primaries)
    output.info = {}
    with contextlib.suppress(*DECODER_ERRORS, KeyError, TypeError):  # the orientation is absent or malformed
        output.getexif()[ExifTags.Base.Orientation] = image.getexif()[ExifTags.Base.Orientation]
        ImageOps.exif_transpose(output, in_place=True)
    output.getexif().clear()
    return output


def find_photos(directory: Path) -> list[Path]:
    """Return the sorted paths below `directory` that have an image extension and are not hidden."""
    if not directory.is_dir():
        raise InputError(f"There are no photos in {directory}: it is not a directory.")
    extensions = {extension for extension, name in Image.registered_extensions().items() if name in (*FORMATS, "MPO")}
    paths = [
        path
        for path in directory.rglob("*")
        if path.suffix.lower() in extensions
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]
    if not paths:
        raise InputError(f"There are no photos in {directory}.")
    return sorted(paths)


def resolve_photo_name(directory: Path, name: str) -> str:
    """Return the spelling of the relative path `name` that exists in `directory`, or else `name`.

    Files from macOS have decomposed accents and typed names composed ones. Paths from Windows have backslashes.
    """
    if name.isascii() and "\\" not in name:
        return name
    candidates = [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]
    return next((candidate for candidate in candidates if os.path.exists(directory / candidate)), name)


def _read_bytes(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file:
                return _read_bytes(file)
        except OSError as error:
            raise InputError(f"Cannot open {source}: {error.strerror}.") from error
        except InputError:
            raise
        except ValueError as error:  # a null byte or a lone surrogate
            raise InputError(f"Cannot open {source!r:.200}: it is not a valid path.") from error
    content = source.read(MAX_BYTES + 1) if hasattr(source, "read") else source
    if not isinstance(content, bytes):
        expected = "a path, bytes, a binary file, a PIL image, an array or a tensor"
        raise InputError(f"source must be {expected}, got {type(source).__name__}.")
    if not content:
        raise InputError("This file is empty. Choose a photo.")
    if len(content) > MAX_BYTES:
        raise InputError(f"This file is too large. The limit is {MAX_BYTES // 10**6} MB.")
    return content


def _validate_size(image: Image.Image) -> None:
    if not image.width or not image.height:
        raise InputError(f"This photo has no pixels: it is {image.width} × {image.height}.")
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise InputError(f"This photo is too large: {image.width:,} × {image.height:,}. {PIXEL_LIMIT_MESSAGE}")
    if image.format == "AVIF" and image.width * image.height > MAX_AVIF_PIXELS:
        raise InputError(f"The limit for an AVIF file is {MAX_AVIF_PIXELS // 10**6} megapixels. {CONVERSION_ADVICE}")


def _validate_color_encoding(image: Image.Image) -> int | None:
    """Reject HDR, which Pillow would decode as washed-out SDR. Return the CICP code of the primaries, if any."""
    cicp = image.info.get("nclx_profile", {})
    file = getattr(image, "fp", None)  # None once the image is loaded
    if file and image.format == "AVIF":
        cicp = _inspect_avif(file, image.size)
    elif file and isinstance(image, PngImagePlugin.PngImageFile) and image.tile:
        file.seek(0)
        header = file.read(image.tile[0].offset)  # Pillow does not parse the cICP chunk
        if chunk := re.search(rb"\0\0\0\x04cICP(..)", header, re.DOTALL):
            cicp = {"color_primaries": chunk[1][0], "transfer_characteristics": chunk[1][1]}
    if transfer_name := HDR_TRANSFER_NAMES.get(cicp.get("transfer_characteristics")):
        raise InputError(f"This is an HDR photo ({transfer_name}), whose colors would be misread. Export it as SDR.")
    return cicp.get("color_primaries")


def _inspect_avif(file: IO[bytes], decoded_size: tuple[int, int]) -> dict[str, int]:
    """Reject a crop and return the CICP codes. Pillow ignores both; libheif parses them, but cannot decode AV1."""
    try:
        container = pillow_heif.open_heif(file)
    except DECODER_ERRORS:  # an image sequence need not have the still image that libheif requires
        return {}
    # Encoders crop one pixel to store an odd size. The sizes are sorted because libheif's is after rotation.
    if any(full - cropped > 1 for full, cropped in zip(sorted(decoded_size), sorted(container.size), strict=True)):
        raise InputError(f"This AVIF file has a crop, which the decoder cannot apply. {CONVERSION_ADVICE}")
    return container.info.get("nclx_profile", {})


def _describe_decoder_error(error: Exception, content: bytes) -> str:
    if brands := re.match(rb"....ftyp(?:....){0,12}?(msf1|mif1|hei[cx]|avif)", content, re.DOTALL):
        if brands[1] == b"msf1":
            return f"This HEIF or AVIF file is an image sequence with no readable still image. {CONVERSION_ADVICE}"
        return f"This HEIF or AVIF file is damaged, cut short or in an unsupported encoding. {CONVERSION_ADVICE}"
    if not isinstance(error, Image.UnidentifiedImageError):
        return "This photo is damaged or cut short. Save or send it again."
    for name in FORMATS:
        if (matches_signature := Image.OPEN[name][1]) and matches_signature(content[:16]):
            return f"This {name} file is damaged, cut short or in an unsupported encoding. Save or send it again."
    return "This file is not a photo that can be read. Use JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF."


def _downscale_image(image: Image.Image) -> Image.Image:
    """Return a downscaled copy in opaque L, RGB or CMYK, the three modes that ICC profiles describe."""
    factor = max(min(image.size) // MIN_OUTPUT_SIDE, math.ceil(max(image.size) / MAX_OUTPUT_SIDE))
    is_high_depth = image.mode.startswith("I") or image.mode == "F"
    mode = "CMYK" if image.mode == "CMYK" else "L" if is_high_depth or image.mode in ("1", "L", "LA") else "RGB"
    if image.mode == mode and not image.has_transparency_data:
        return image.reduce(factor)

    white_level = _estimate_white_level(image) if is_high_depth else 255
    output = Image.new(mode, (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for top, strip in _iterate_strips(image, factor):
        if is_high_depth:  # Pillow's conversion would clip these values to white
            values = np.nan_to_num(np.asarray(strip, np.float32)) * (255 / white_level)
            strip = Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
        elif strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        output.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return output


def _iterate_strips(image: Image.Image, row_multiple: int = 1) -> Iterator[tuple[int, Image.Image]]:
    """Yield (top row, strip) pairs, so that a conversion never holds a second full-size image."""
    row_count = row_multiple * math.ceil(STRIP_PIXELS / image.width / row_multiple)
    for top in range(0, image.height, row_count):
        yield top, image.crop((0, top, image.width, min(top + row_count, image.height)))


def _estimate_white_level(image: Image.Image) -> int:
    """The 32-bit modes do not record their range, so take the smallest usual one that holds the maximum."""
    if image.mode.startswith("I;16"):
        return 65535
    maximum = max(np.nan_to_num(np.asarray(strip)).max() for _, strip in _iterate_strips(image))
    return next((level for level in (1, 255) if maximum <= level), 65535)


def _convert_to_srgb(image: Image.Image, icc_profile: bytes | None, primaries: int | None) -> Image.Image:
    if icc_profile:
        with contextlib.suppress(ImageCms.PyCMSError):  # a malformed profile is ignored
            return ImageCms.profileToProfile(image, io.BytesIO(icc_profile), SRGB_PROFILE, outputMode="RGB") or image
    image = image.convert("RGB")
    if primaries not in PRIMARIES_TO_SRGB:
        return image
    linear = (np.asarray(image, np.float32) / 255) ** 2.2 @ np.array(PRIMARIES_TO_SRGB[primaries], np.float32).T
    return Image.fromarray((linear.clip(0, 1) ** (1 / 2.2) * 255).round().astype(np.uint8))
