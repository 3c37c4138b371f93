"""One photo, encoded in many formats, orientations and color modes, and files that are invalid."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageCms, ImageOps

import mutan.image  # noqa: F401 (registers the HEIF plugin)
from tests.support.paths import COFFEE

PHOTO = Image.open(COFFEE).convert("RGB").resize((240, 160))
GRAYSCALE_PHOTO = PHOTO.convert("L")


def encode_image(image, image_format, orientation=None, **options):
    if orientation:
        exif = Image.Exif()
        exif[0x0112] = orientation
        options["exif"] = exif.tobytes()
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def invert_orientation(orientation):
    """Return the stored pixels that the EXIF `orientation` displays as PHOTO."""
    inverse = {6: 8, 8: 6}.get(orientation, orientation)
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(encode_image(PHOTO, "PNG", inverse))))
    image.info = {}
    return image


def create_bgr_profile():
    """sRGB with its red and blue primaries exchanged."""
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return icc.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


def create_png_header(width, height):
    """A tiny PNG whose header declares `width` and `height`."""
    png = bytearray(encode_image(Image.new("1", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


def upscale_with_noise(image):
    """Make the encoded file as large as a camera's."""
    pixels = np.asarray(image.resize((image.width * 10, image.height * 10)))
    return Image.fromarray(pixels ^ np.random.default_rng(0).integers(0, 8, pixels.shape, dtype=np.uint8))


COLOR_FILES = {
    **{f"orientation {n}": encode_image(invert_orientation(n), "JPEG", n, quality=95) for n in range(1, 9)},
    **{
        f"sideways {image_format}": encode_image(invert_orientation(6), image_format, 6)
        for image_format in ("WEBP", "AVIF", "HEIF", "TIFF")
    },
    "bmp": encode_image(PHOTO, "BMP"),
    "cmyk": encode_image(PHOTO.convert("CMYK"), "JPEG", quality=95),
    "palette": encode_image(PHOTO.quantize(), "PNG"),
    "animation": encode_image(PHOTO, "GIF", save_all=True, append_images=[ImageOps.invert(PHOTO)]),
    "profile": encode_image(Image.merge("RGB", PHOTO.split()[::-1]), "PNG", icc_profile=create_bgr_profile()),
    "malformed profile": encode_image(PHOTO, "JPEG", icc_profile=b"nonsense"),
    "malformed exif": encode_image(PHOTO, "WEBP", exif=b"Exif\0\0nonsense, and no TIFF header"),
    "camera": encode_image(upscale_with_noise(invert_orientation(6)), "JPEG", 6, quality=95),
}
GRAYSCALE_FILES = {
    "grayscale": encode_image(GRAYSCALE_PHOTO, "JPEG"),
    "grayscale with alpha": encode_image(GRAYSCALE_PHOTO.convert("LA"), "PNG"),
    **{
        f"16-bit {image_format}": encode_image(
            Image.fromarray(np.asarray(GRAYSCALE_PHOTO) * np.uint16(257)), image_format
        )
        for image_format in ("PNG", "TIFF")
    },
}
INVALID_FILES = {
    "empty": (b"", "empty"),
    "text": (b"Not a photo.\n", "not a photo"),
    "truncated": (COLOR_FILES["orientation 1"][:5000], "cut short"),
    "large and truncated": (COLOR_FILES["camera"][:-300_000], "cut short"),
    "over the limit": (create_png_header(11_000, 11_000), "120 megapixels"),
    "far over the limit": (create_png_header(30_000, 30_000), "120 megapixels"),
}


def compute_mean_difference(image, expected):
    """Return the mean absolute pixel difference, on a scale of 0 to 255."""
    return np.abs(np.asarray(image.resize(expected.size), float) - np.asarray(expected.convert("RGB"))).mean()
