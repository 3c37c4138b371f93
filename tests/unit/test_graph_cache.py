import os

import pytest
from huggingface_hub import constants

from mutan.runtime.graph_cache import MAX_ENTRY_COUNT, load_or_export_graph


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def test_a_graph_is_exported_once_for_each_input():
    assert load_or_export_graph([b"a"], lambda: b"first") == b"first"
    assert load_or_export_graph([b"b"], lambda: b"second") == b"second"
    assert load_or_export_graph([b"a"], lambda: b"third") == b"first"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-30], lambda data: data.replace(b"fi", b"xx")])
def test_a_damaged_entry_is_replaced(cache_directory, damage):
    load_or_export_graph([b"a"], lambda: b"first")
    [path] = cache_directory.rglob("*.zip")
    path.write_bytes(damage(path.read_bytes()))
    assert load_or_export_graph([b"a"], lambda: b"second") == b"second"
    assert load_or_export_graph([b"a"], lambda: b"third") == b"second"


def test_an_unwritable_cache_is_ignored(cache_directory):
    cache_directory.write_text("not a directory")
    assert load_or_export_graph([b"a"], lambda: b"first") == b"first"


def test_the_least_recently_used_entry_is_deleted(cache_directory):
    for index in range(MAX_ENTRY_COUNT):
        load_or_export_graph([bytes([index])], lambda: b"old")
        for path in cache_directory.rglob("*.zip"):
            os.utime(path, (0, path.stat().st_mtime - 10))
    load_or_export_graph([b"\0"], lambda: b"new")
    load_or_export_graph([b"another"], lambda: b"new")
    assert len(list(cache_directory.rglob("*.zip"))) == MAX_ENTRY_COUNT
    assert [load_or_export_graph([key], lambda: b"new") for key in (b"\0", b"\1")] == [b"old", b"new"]
