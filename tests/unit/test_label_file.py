import pytest

from mutan import InputError
from mutan.tables.reader import read_records
from mutan.training.labeling.label_file import append_records, prepare_label_file
from tests.support.rows import write_rows

RELEASED_ROW = {"image": "a.jpg", "question": "What is this?", "scores": {"cat": 0.8}, "source": "blip-vqa-base"}


def load_records(path):
    return [record for _, record in read_records(path)]


def test_rows_without_a_hash_are_kept_unchanged(tmp_path):
    content = write_rows(path := tmp_path / "labels.jsonl", [RELEASED_ROW]).read_bytes()
    assert prepare_label_file(path, {"a.jpg": "1"}) == {"a.jpg"}
    assert path.read_bytes() == content


def test_rows_of_a_replaced_image_are_moved_and_other_rows_stay(tmp_path):
    stale, current = RELEASED_ROW | {"image_hash": "1"}, RELEASED_ROW | {"image": "b.jpg", "image_hash": "2"}
    user_row = {"image": "a.jpg", "question": "Who?", "answers": ["Zoë"]}
    path = write_rows(tmp_path / "labels.jsonl", [stale, user_row, current])
    assert prepare_label_file(path, {"a.jpg": "changed", "b.jpg": "2"}) == {"b.jpg"}
    assert load_records(path) == [user_row, current]
    assert load_records(tmp_path / "labels.jsonl.stale") == [stale]


@pytest.mark.parametrize("suffix", ["", '\n{"image": "half a li'])
def test_appending_continues_after_a_missing_newline_or_a_truncated_row(tmp_path, suffix):
    path = write_rows(tmp_path / "labels.jsonl", [RELEASED_ROW])
    path.write_text(path.read_text().strip() + suffix)
    prepare_label_file(path, {})
    append_records(path, [RELEASED_ROW])
    assert load_records(path) == [RELEASED_ROW] * 2 and len(path.read_text().splitlines()) == 2


def test_a_csv_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="must be JSON Lines"):
        prepare_label_file(tmp_path / "labels.CSV", {})


@pytest.mark.parametrize("content", ["my notes", "image,question\na.jpg,Why?", '{"name": "config"}'])
def test_a_file_that_holds_no_labels_is_refused_and_unchanged(tmp_path, content):
    (path := tmp_path / "labels.jsonl").write_text(content)
    with pytest.raises(InputError, match="line 1"):
        prepare_label_file(path, {})
    assert path.read_text() == content
