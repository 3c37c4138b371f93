import csv
import json
import os

import pytest

from mutan.cli import main
from tests.support.paths import PHOTOS

TABLE = """Survey 1;;;
;;;
ID;Image;Question;Answer
007;cat.jpg;What animal is this?;=1+1
8;missing.jpg;What is this?;
9;cat.jpg;;
10;cat.jpg;Is it; or not?;no
11;cat.jpg;What color is teh car?;
"""


@pytest.fixture
def run_predict(vqa, tmp_path, monkeypatch):
    monkeypatch.setattr("mutan.vqa.load", lambda *_: vqa)
    monkeypatch.chdir(tmp_path)

    def run_command(content, output_name, *options, input_name="in.csv"):
        (tmp_path / input_name).write_text(content, "utf-8-sig")
        main(["predict", input_name, "--photos", str(PHOTOS), "--out", output_name, *options])
        return (tmp_path / output_name).read_text().splitlines()

    return run_command


def test_columns_are_kept_and_a_bad_row_gets_its_error(run_predict, vqa, cat, monkeypatch, capsys):
    monkeypatch.setattr("mutan.tables.prediction.CHUNK_ROW_COUNT", 2)
    first, *failed, last = csv.DictReader(run_predict(TABLE, "out.csv"))
    rank_columns, expected = [f"rank_{index}" for index in range(vqa.rank)], vqa.ask(cat, "What animal is this?")
    result_columns = ["answer", "confidence", "warnings", "error", "bias", *rank_columns]
    assert list(first) == ["ID", "Image", "Question", "input_Answer", *result_columns]
    assert (first["ID"], first["input_Answer"], first["answer"], first["error"]) == ("007", "'=1+1", expected.text, "")
    numbers = [float(first[name]) for name in ("confidence", "bias", *rank_columns)]
    assert numbers == pytest.approx([expected.confidence, expected.bias, *expected.ranks], abs=1e-4)
    for row, cause in zip(failed, ("No such file", '"question" is missing', "5 cells"), strict=True):
        assert cause in row["error"] and row["answer"] == row["rank_0"] == ""
    assert "no car" in last["warnings"] and "Answered: What color is the car?" in last["warnings"]
    output = capsys.readouterr()
    assert "Answered 2 of 5 rows" in output.out and "5/5" in output.err and "in.csv, line 5: Cannot open" in output.err


def test_json_lines_keep_their_values_and_an_earlier_output_is_replaced(run_predict, vqa):
    record = {"image": "cat.jpg", "question": "Is it a cat?", "tags": [1, None], "note": "=1"}
    content = f'{{"image": \n{json.dumps(record)}\n'
    malformed, answered = map(json.loads, run_predict(content, "out.jsonl", "--ranks", "0", input_name="in.jsonl"))
    assert "not valid JSON" in malformed["error"] and malformed["answer"] is None
    assert answered.items() >= record.items() and answered["error"] is None and answered["rank_1"] == 0
    assert json.loads(run_predict(content, "out.jsonl", input_name="in.jsonl")[1])["rank_1"] != 0


@pytest.mark.parametrize(
    ("content", "output_name", "options", "message"),
    [
        (TABLE, "in.csv", [], "would overwrite the input"),
        (TABLE, "notes.csv", [], "does not hold predictions"),
        (TABLE, "out.xlsx", [], "workbooks are not supported"),
        (TABLE, "out.csv", ["--photos", "nowhere"], "not a directory"),
        ("image,question\n", "out.csv", [], "no questions"),
        ('{"file": "cat.jpg", "question": "Why?"}', "out.csv", [], 'line 1: "image" is missing'),
    ],
)
def test_invalid_arguments_are_rejected_before_the_model_loads(
    run_predict, tmp_path, monkeypatch, content, output_name, options, message
):
    monkeypatch.delattr("mutan.vqa.load")
    (tmp_path / "notes.csv").write_text(TABLE)
    with pytest.raises(SystemExit, match=message):
        run_predict(content, output_name, *options)
    assert sorted(os.listdir()) == ["in.csv", "notes.csv"] and (tmp_path / "notes.csv").read_text() == TABLE


def test_command_fails_if_every_row_fails(run_predict):
    with pytest.raises(SystemExit, match=r"Every row failed.*missing\.jpg"):
        run_predict("image,question\nmissing.jpg,What is this?", "out.csv")
