"""The page must decode each file as `mutan.open_photo` does, whether or not the browser downscales it."""

import io
import struct

import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import expect

import mutan
from demo.uploads import ImageSource
from tests.support.images import (
    COLOR_FILES,
    INVALID_FILES,
    PHOTO,
    compute_mean_difference,
    create_bgr_profile,
    encode_image,
    upscale_with_noise,
)
from tests.support.page import ask_question, choose_file, download_file, expect_error, open_page, read_preview

LARGE_PHOTO = upscale_with_noise(PHOTO).resize((1200, 800), Image.Resampling.NEAREST)
XMP_ORIENTATION = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
LONG_ORIENTATION = b"Exif\0\0MM\0*" + struct.pack(">IHHHIII", 8, 1, 0x0112, 4, 1, 6, 0)


def encode_png_with_chunk(chunk_type, data):
    (chunks := PngImagePlugin.PngInfo()).add(chunk_type, data)
    return encode_image(LARGE_PHOTO, "PNG", pnginfo=chunks, compress_level=1)


def encode_transparent_png():
    image = LARGE_PHOTO.convert("RGBA")
    image.paste((0, 0, 0, 0), (0, 0, 300, 800))
    return encode_image(image, "PNG", compress_level=1)


DOWNSCALED_FILES = {
    "JPEG with EXIF orientation": lambda: COLOR_FILES["camera"],
    "JPEG with ICC profile": lambda: encode_image(
        LARGE_PHOTO.resize((1800, 1200)), "JPEG", quality=100, icc_profile=create_bgr_profile()
    ),
    "PNG with ICC profile": lambda: encode_image(LARGE_PHOTO, "PNG", icc_profile=create_bgr_profile()),
    "PNG with transparency": encode_transparent_png,
}
UNCHANGED_FILES = {
    "WebP with EXIF orientation": lambda: encode_image(LARGE_PHOTO, "WEBP", 6, lossless=True, method=0),
    "AVIF with rotation": lambda: encode_image(LARGE_PHOTO, "AVIF", 6, quality=100, speed=10),
    "PNG with EXIF orientation": lambda: encode_image(LARGE_PHOTO, "PNG", 6, compress_level=1),
    "PNG with gamma": lambda: encode_png_with_chunk(b"gAMA", struct.pack(">I", 100_000)),
    "JPEG with XMP orientation": lambda: encode_image(LARGE_PHOTO, "JPEG", quality=100, xmp=XMP_ORIENTATION),
    "JPEG with LONG orientation": lambda: encode_image(LARGE_PHOTO, "JPEG", quality=100, exif=LONG_ORIENTATION),
    "CMYK JPEG": lambda: encode_image(LARGE_PHOTO.convert("CMYK"), "JPEG", quality=100),
    "TIFF with orientation": lambda: encode_image(LARGE_PHOTO, "TIFF", 6),
}


@pytest.fixture(scope="module")
def page(browser, url):
    with open_page(browser, url) as page:
        yield page


@pytest.mark.parametrize("name", DOWNSCALED_FILES | UNCHANGED_FILES)
def test_large_file_is_decoded_like_open_photo(page, name, monkeypatch):
    content, received, read_bytes = (DOWNSCALED_FILES | UNCHANGED_FILES)[name](), [], ImageSource.read_bytes
    assert len(content) > 400_000
    monkeypatch.setattr(ImageSource, "read_bytes", lambda self: received.append(read_bytes(self)) or received[-1])
    choose_file(page, content)
    preview, expected = read_preview(page), mutan.open_photo(content)
    assert preview.width / preview.height == pytest.approx(expected.width / expected.height, rel=0.01)
    assert compute_mean_difference(preview, expected) < 4
    if name in UNCHANGED_FILES:
        assert received == [content]
    else:
        assert len(received[0]) < len(content) / 3 and not Image.open(io.BytesIO(received[0])).getexif()


def test_small_heif_gets_an_upright_preview(page):
    choose_file(page, COLOR_FILES["sideways HEIF"])
    assert compute_mean_difference(read_preview(page), PHOTO) < 6


@pytest.mark.parametrize("size", [(2000, 200), (200, 2000), (1600, 1), (1, 1600)])
def test_extreme_aspect_ratio_is_answered_and_downloadable(page, vqa, size):
    choose_file(page, content := encode_image(PHOTO.resize(size), "JPEG"))
    ask_question(page, "What is this?")
    expect(page.locator("#answer")).to_have_text(vqa.ask(content, "What is this?").text)
    page.get_by_label("Where it looked").check()
    box = page.locator("#preview").bounding_box()
    assert page.locator("#overlay").bounding_box() == pytest.approx(box, abs=1)
    assert min(box["width"], box["height"]) == pytest.approx(
        max(box["width"], box["height"]) * min(size) / max(size), abs=1
    )
    assert Image.open(download_file(page, "Save as picture")).width == 1920


def test_invalid_file_gets_its_message_and_keeps_the_result(page):
    page.get_by_alt_text("Example: cat").click()
    ask_question(page, "Is it a cat or a dog?")
    preview_url = page.get_attribute("#preview", "src")
    large_hdr_file = encode_png_with_chunk(b"cICP", bytes([9, 16, 0, 1])), "HDR"
    for content, message in [*INVALID_FILES.values(), large_hdr_file]:
        choose_file(page, content)
        expect_error(page, message)
    assert page.get_attribute("#preview", "src") == preview_url
    expect(page.locator("#history li")).to_have_count(2)
    expect(page.locator("#question")).to_have_value("Is it a cat or a dog?")
    page.get_by_label("Rank 0 on").uncheck()
    expect(page.locator("#confidence")).to_contain_text("with ranks off")
