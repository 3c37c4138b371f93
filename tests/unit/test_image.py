import io
import re
import struct
import subprocess
import sys

import pytest
from PIL import Image, PngImagePlugin

import mutan
from tests.support.images import (
    COLOR_FILES,
    GRAYSCALE_FILES,
    GRAYSCALE_PHOTO,
    INVALID_FILES,
    PHOTO,
    compute_mean_difference,
    create_png_header,
    encode_image,
)
from tests.support.paths import ROOT


def encode_with_cicp(image, image_format, primaries, transfer):
    if image_format == "HEIF":
        return encode_image(image, "HEIF", color_primaries=primaries, transfer_characteristics=transfer, quality=95)
    if image_format == "PNG":
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, transfer, 0, 1]))
        return encode_image(image, "PNG", pnginfo=chunks)
    header, _, rest = encode_image(image, "AVIF", quality=95).partition(b"colrnclx")
    return header + b"colrnclx" + struct.pack(">HH", primaries, transfer) + rest[4:]


def encode_cropped_avif(width, height):
    """Replace a placeholder ICC profile with a centered clean aperture box of the same length."""
    placeholder = b"x" * 28
    content = bytearray(encode_image(PHOTO, "AVIF", icc_profile=placeholder))
    property_index = re.findall(rb"ispe|pixi|av1C|colr", content[content.index(b"ipco") :]).index(b"colr") + 1
    content[content.index(property_index, content.index(b"ipma") + 15)] |= 0x80  # the "essential" flag
    clean_aperture = b"clap" + struct.pack(">8i", width, 1, height, 1, 0, 1, 0, 1)
    return bytes(content.replace(b"colrprof" + placeholder, clean_aperture))


@pytest.mark.parametrize("name", COLOR_FILES | GRAYSCALE_FILES)
def test_every_encoding_decodes_to_the_same_upright_image(name):
    image = mutan.open_photo((COLOR_FILES | GRAYSCALE_FILES)[name])
    assert (image.mode, image.info, dict(image.getexif()), image.width / image.height) == ("RGB", {}, {}, 1.5)
    assert compute_mean_difference(image, PHOTO if name in COLOR_FILES else GRAYSCALE_PHOTO) < 5
    assert mutan.open_photo(image).tobytes() == image.tobytes()


INVALID_SOURCES = INVALID_FILES | {
    "too tall": (create_png_header(1, 100_000_000), "1 × 100,000,000.* 1,000,000 pixels on a side"),
    "large AVIF": (
        COLOR_FILES["sideways AVIF"].replace(struct.pack(">II", 160, 240), struct.pack(">II", 8000, 6000)),
        "AVIF file is 44 megapixels",
    ),
    "truncated header": (COLOR_FILES["orientation 1"][:4], "JPEG file is damaged"),
    "truncated HEIF": (COLOR_FILES["sideways HEIF"][:-500], "HEIF or AVIF file is damaged"),
    "truncated AVIF": (COLOR_FILES["sideways AVIF"][:-500], "HEIF or AVIF file is damaged"),
    "other codec": (COLOR_FILES["sideways HEIF"].replace(b"hvc1", b"vvc1"), "unsupported encoding"),
    "HEIF sequence": (b"\0\0\0\x18ftypmsf1\0\0\0\0msf1hevc\0\0\0\x08moov", "image sequence"),
    "missing file": ("missing.jpg", "Cannot open missing.jpg: No such file"),
    "list": ([[0, 0]], "source must be .* got list"),
}


@pytest.mark.parametrize("name", INVALID_SOURCES)
def test_an_invalid_source_is_rejected_with_the_cause(name):
    source, message = INVALID_SOURCES[name]
    with pytest.raises(mutan.InputError, match=message):
        mutan.open_photo(source)


def test_too_many_bytes_are_rejected():
    with pytest.raises(mutan.InputError, match="64 MB"):
        mutan.open_photo(COLOR_FILES["bmp"].ljust(mutan.MAX_BYTES + 1))


@pytest.mark.parametrize("image_format", ["AVIF", "HEIF", "PNG"])
@pytest.mark.parametrize(("transfer", "name"), [(16, "PQ"), (18, "HLG")])
def test_hdr_is_rejected_by_name(image_format, transfer, name):
    content = encode_with_cicp(PHOTO, image_format, 9, transfer)
    for source in (content, Image.open(io.BytesIO(content))):
        with pytest.raises(mutan.InputError, match=rf"HDR photo \({name}\)"):
            mutan.open_photo(source)


@pytest.mark.parametrize("image_format", ["AVIF", "HEIF", "PNG"])
def test_display_p3_without_an_icc_profile_is_converted(image_format):
    srgb_red_in_p3 = Image.new("RGB", (64, 64), (234, 51, 35))
    red, green, blue = mutan.open_photo(encode_with_cicp(srgb_red_in_p3, image_format, 12, 13)).getpixel((9, 9))
    assert red > 250 and max(green, blue) < 20


def test_a_cropped_avif_is_rejected_unless_the_crop_is_padding():
    with pytest.raises(mutan.InputError, match="AVIF file has a crop"):
        mutan.open_photo(encode_cropped_avif(120, 80))
    assert compute_mean_difference(mutan.open_photo(encode_cropped_avif(239, 159)), PHOTO) < 5


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_transparency_is_composited_on_white(mode, options):
    content = encode_image(Image.new(mode, (4, 4)), "PNG", **options)
    assert mutan.open_photo(content).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("size", "expected_size"),
    [((1, 1), (1, 1)), ((1600, 1), (1600, 1)), ((30, 4000), (30, 4000)), ((81_920, 3), (8192, 1))],
)
def test_an_extreme_aspect_ratio_is_decoded_without_cropping(size, expected_size):
    image = mutan.open_photo(encode_image(PHOTO.resize(size), "BMP"))
    assert image.size == expected_size and compute_mean_difference(image, PHOTO.resize(expected_size)) < 5


def test_conversion_in_strips_equals_conversion_of_the_whole_image():
    image = PHOTO.resize((2003, 1451))
    assert mutan.open_photo(image.convert("RGBA")).tobytes() == image.reduce(3).tobytes()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_transparent_png_is_held_in_memory_once(tmp_path):
    Image.new("RGBA", (6000, 5000)).save(tmp_path / "large.png", compress_level=1)
    code = f"""
from mutan import open_photo
print(open("/proc/self/status").read())
open_photo({str(tmp_path / "large.png")!r})
print(open("/proc/self/status").read())
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    before_kilobytes, after_kilobytes = map(int, re.findall(r"VmHWM:\s*(\d+)", output))
    assert (after_kilobytes - before_kilobytes) * 1024 < 1.5 * 6000 * 5000 * 4


def test_the_source_image_is_not_modified():
    image = Image.open(io.BytesIO(COLOR_FILES["orientation 6"]))
    mutan.open_photo(image)
    assert image.size == (160, 240) and image.getexif()[0x0112] == 6 and "exif" in image.info


def test_find_photos_skips_directories_and_hidden_files(tmp_path):
    for name in ("album.jpg/b.HEIC", "a.jpg", "._a.jpg", ".thumbnails/c.jpg", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert mutan.find_photos(tmp_path) == [tmp_path / "a.jpg", tmp_path / "album.jpg/b.HEIC"]
