import json
import os
import sys
import time
import unicodedata

import pytest
from PIL import Image

import mutan
from tests.support.paths import PHOTOS


def write_photo(directory, name, red=0):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4), (red, 0, 0)).save(directory / name, "PNG")


def read_links(directory):
    """Map every name that a link may use to the red value of the photo that it opens."""
    examples = mutan.read_examples(directory)
    return {link: e.image.getpixel((0, 0))[0] for name, e in examples.items() for link in (name, e.short_name) if link}


def test_the_shipped_examples_keep_their_short_names():
    examples = mutan.read_examples(PHOTOS)
    assert [e.short_name for e in examples.values()] == ["cat", "coffee", "astronaut", "photographer", "rocket"]
    assert examples["cat.jpg"].questions[0] == "What animal is this?" and "CC0" in examples["cat.jpg"].credit


def test_adding_a_photo_keeps_every_photo_and_every_link(tmp_path):
    links = {}
    for index, name in enumerate(["m/dog.png", "dog.png", "a/dog.png", "dog.jpg", "z/dog.png", "dog.bmp"]):
        time.sleep(0.02)  # longer than the resolution of file timestamps
        write_photo(tmp_path, name, red=index)
        previous_links, links = links, read_links(tmp_path)
        assert links.items() >= previous_links.items() and links[name] == index
    assert links["dog"] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_index_selects_and_orders_photos_in_any_encoding(tmp_path, encoding):
    for name in ("a.jpg", "unlisted.jpg", unicodedata.normalize("NFD", "sub/café.jpg")):
        write_photo(tmp_path, name)
    index = {"sub/café.jpg": {"questions": ["Is it open?"], "credit": "Zoë"}, "./a.jpg": {}}
    (tmp_path / "examples.json").write_text(json.dumps(index, ensure_ascii=False), encoding)
    assert [(name, e.questions, e.credit) for name, e in mutan.read_examples(tmp_path).items()] == [
        ("sub/café.jpg", ["Is it open?"], "Zoë"),
        ("a.jpg", mutan.DEFAULT_QUESTIONS, ""),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "Invalid JSON"),
        (b"{}", "lists no photos"),
        (b'["a.jpg"]', "top level: Input should be an object"),
        (b'{"a.jpg": {"question": []}}', "a.jpg → question: Extra inputs"),
        (b'{"a.jpg": {"questions": "Why?"}}', "a.jpg → questions: Input should be a valid array"),
        (b'{"a.jpg": {"credit": "Zo\xeb"}}', "must be saved as UTF-8"),
        (b'{"a.jpg": {"credit": "\\ud800"}}', "Invalid JSON"),
        (b'{"b.jpg": {}}', "b.jpg: No such file"),
        (b'{"../a.jpg": {}}', "relative path inside .* got '../a.jpg'"),
    ],
)
def test_an_invalid_index_is_rejected_with_the_cause(tmp_path, content, message):
    write_photo(tmp_path, "a.jpg")
    (tmp_path / "examples.json").write_bytes(content)
    with pytest.raises(mutan.InputError, match=message):
        mutan.read_examples(tmp_path)


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS accepts only UTF-8 file names")
def test_a_file_name_that_is_not_utf8_is_escaped(tmp_path):
    write_photo(tmp_path, os.fsdecode(b"caf\xe9.jpg"), red=1)
    write_photo(tmp_path, os.fsdecode(b"caf\xe8.jpg"), red=2)
    assert read_links(tmp_path) == {"caf%E9.jpg": 1, "caf%E9": 1, "caf%E8.jpg": 2, "caf%E8": 2}
