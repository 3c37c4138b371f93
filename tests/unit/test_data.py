import gzip
import json
import random

import pytest

from mutan import InputError
from mutan.training.data.box_questions import generate_counting_rows
from mutan.training.data.implied_questions import generate_implied_rows
from mutan.training.data.records import read_rows
from mutan.training.data.sampling import split_rows
from tests.support.rows import create_row, write_rows

ROW = {"image": "a.jpg", "question": "How many?", "answers": ["Two", "2", 3, "2"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.jsonl", json.dumps(ROW).encode()),
        ("windows.jsonl", ("\r\n" + json.dumps(ROW) + "\r\n\r\n").encode("utf-8-sig")),
        ("indented.jsonl", json.dumps(ROW, indent=2).encode()),
        ("list.json", json.dumps([ROW]).encode()),
        ("keys.jsonl", json.dumps({key.title(): value for key, value in ROW.items()}).encode()),
        ("separated.csv", b"image,question,answers\na.jpg,How many?,Two; 2.0; 3; 2"),
        ("json.csv", b'image,question,answers\na.jpg,How many?,"[""Two"", 2, 3, 2]"'),
        ("pandas.csv", b",image,question,answers\n0,a.jpg,How many?,\"['Two', '2', '3', '2']\""),
        ("annotators.csv", b"image,question,answer,answer,Answer 3,answer4,answer5\na.jpg,How many?,Two,2,3,2,"),
        ("scores.csv", b'image;question;answer;scores\na.jpg;How many?;;{"2": 3, "3": 1}'),
        ("packed.jsonl.gz", gzip.compress(json.dumps(ROW).encode())),
    ],
)
def test_rows_are_read_however_they_were_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    [row] = read_rows([tmp_path / name])
    assert (row.image, row.target, row.answer_type) == ("a.jpg", {"2": 0.75, "3": 0.25}, "number")


def test_a_row_gets_the_wording_that_ask_would_use(tmp_path):
    [row] = read_rows([write_rows(tmp_path / "rows.jsonl", [ROW | {"question": "Count the dogs"}])])
    assert (row.question, row.words) == ("Count the dogs", ["how", "many", "dogs"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"image": "a.jpg"', "not valid JSON"),
        ('{"question": "Why?"}', '"image" is missing'),
        (json.dumps(ROW | {"question": ""}), '"question" is missing'),
        (json.dumps(ROW | {"answers": [None]}), "text or a number"),
        (json.dumps(ROW | {"scores": {"cat": -1}}), "0 or more"),
        (json.dumps(ROW | {"answer_type": "colour"}), "answer_type"),
        (json.dumps(ROW | {"answer": "3"}), "disagrees"),
        (json.dumps(ROW | {"Answers": ["3"]}), "appears twice"),
        (json.dumps(ROW | {"answers": "cat, dog"}), "one answer or several"),
        (json.dumps(ROW | {"answers": "['cat' 'dog']"}), "not valid JSON"),
        ('{"image": "a.jpg", "question": "Why?", "anwser": "cat"}', 'Rename it to "answer"'),
    ],
)
def test_an_invalid_row_is_reported_with_its_line(tmp_path, line, cause):
    (tmp_path / "rows.jsonl").write_text(f"{json.dumps(ROW)}\n\n{line}\n")
    with pytest.raises(InputError, match=f"rows.jsonl, line 3: .*{cause}"):
        read_rows([tmp_path / "rows.jsonl"])


def test_a_typed_answer_overrides_scores_and_keeps_its_spelling(tmp_path):
    record = {"image": "a.jpg", "question": "What is this?", "scores": {"Falcon 9": 0.8}}
    scored, corrected = read_rows([write_rows(tmp_path / "rows.jsonl", [record, record | {"answer": "Maine Coon"}])])
    assert (scored.target, scored.scores) == ({"falcon 9": 1}, {"Falcon 9": 0.8})
    assert (corrected.target, corrected.answers, corrected.scores) == ({"maine coon": 1}, ["Maine Coon"], {})


def test_image_names_match_across_unicode_forms_and_separators(tmp_path):
    (tmp_path / "pets").mkdir()
    (tmp_path / "pets/cafe\u0301.jpg").touch()
    [row] = read_rows([write_rows(tmp_path / "rows.jsonl", [ROW | {"image": "pets\\caf\xe9.jpg"}])], tmp_path)
    assert (tmp_path / row.image).exists()


def test_none_is_a_number_only_when_counting(tmp_path):
    rows = [ROW | {"question": question, "answers": ["None"]} for question in ("How many dogs?", "What brand?")]
    counted, named = read_rows([write_rows(tmp_path / "rows.jsonl", rows)])
    assert (counted.top_answer, named.top_answer, counted.score_prediction("none")) == ("0", "none", 1)


def test_official_files_are_joined_in_any_order(tmp_path):
    (tmp_path / "val2014").mkdir()
    (tmp_path / "val2014/COCO_val2014_000000000042.jpg").touch()
    questions = [{"image_id": 42, "question_id": n, "question": "Is it red?"} for n in (420, 421)]
    annotations = [{"question_id": 421, "answer_type": "yes/no", "answers": [{"answer": "yes", "answer_id": 1}] * 10}]
    files = [
        write_rows(tmp_path / "a.json", [{"annotations": annotations}]),
        write_rows(tmp_path / "q.json", [{"questions": questions}]),
    ]
    rows = read_rows(files, tmp_path)
    assert [(r.question_id, r.target) for r in rows] == [(420, {}), (421, {"yes": 1})]
    assert rows[0].image == "val2014/COCO_val2014_000000000042.jpg"
    with pytest.raises(InputError, match="questions file too"):
        read_rows(files[:1], tmp_path)


def test_validation_images_are_never_trained_on_and_stay_the_same():
    rows = [create_row(f"{n}.jpg", "What?", "cat") for n in range(1000)] * 2
    train_images, validation_images = ({r.image for r in part} for part in split_rows(rows))
    assert 10 < len(validation_images) < 40 and not train_images & validation_images
    assert {r.image for r in split_rows(rows[:500])[1]} <= validation_images


def test_implied_questions_are_answered_truthfully():
    colors = {f"{n}.jpg": ["red", "blue"][n % 2] for n in range(60)}
    implied = generate_implied_rows(
        [create_row(name, "What color is the bus?", c) for name, c in colors.items()], random.Random(0)
    )
    assert {r.top_answer for r in implied} == {"red", "blue", "yes", "no"}
    for r in implied:
        assert r.top_answer == (
            colors[r.image] if "or" in r.words else "yes" if r.words[-1] == colors[r.image] else "no"
        )


def test_boxes_are_counted_unless_too_small_to_see(tmp_path):
    objects = [["person", 0.5, 0.5, 0.2, 0.2]] * 3 + [["bird", 0.5, 0.5, 0.01, 0.01]] * 2
    file = write_rows(tmp_path / "boxes.jsonl", [{"image": name, "objects": objects} for name in ("a.jpg", "b.jpg")])
    [row] = generate_counting_rows(file, {"a.jpg"}, random.Random(0))
    assert (row.image, row.words[:3], row.top_answer) == ("a.jpg", ["how", "many", "people"], "3")
