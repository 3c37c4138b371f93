import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutan import InputError
from mutan.tables.columns import escape_formula, normalize_fields, unescape_formula
from mutan.tables.reader import iterate_records, read_records
from mutan.tables.writer import write_records

TABLE = 'image,question\ncafé.jpg,"Red, or blue?"\nb.jpg,Why?\n'
RECORDS = [{"image": "café.jpg", "question": "Red, or blue?"}, {"image": "b.jpg", "question": "Why?"}]
VARIANTS = {
    "bom.csv": TABLE.encode("utf-8-sig"),
    "crlf.CSV": TABLE.replace("\n", "\r\n").encode(),
    "cr.csv": TABLE.replace("\n", "\r").encode(),
    "semicolons.csv": "sep=;\nImage ;QUESTION;\ncafé.jpg;Red, or blue?;\n;;\n \nb.jpg;Why?;\n".encode(),
    "unicode.txt": "image\tquestion\ncafé.jpg\tRed, or blue?\nb.jpg\tWhy?".encode("utf-16"),
    "title.csv": f"My survey; question list,\n,\n{TABLE}".encode(),
    "spaces.csv": 'question, image\n"Red, or blue?", café.jpg\nWhy?, "b.jpg"'.encode(),
    "concatenated.csv": TABLE.replace("b.jpg", "image,question\nb.jpg").encode(),
    "packed.csv.gz": gzip.compress(TABLE.encode()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_spreadsheet_variants_give_the_same_records(tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name])
    assert [normalize_fields(fields) for _, fields in read_records(tmp_path / name)] == RECORDS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", TABLE.encode("cp1252"), "not UTF-8"),
        ("a.csv", b"Title\nfile;question\na.jpg;Why?", r"no column named 'image'.*\['file', 'question'\]"),
        ("a.csv", b"a.jpg,Why?", "no column named 'image' or 'question'"),
        ("a.csv", b"image,question,Question", "two columns named 'question'"),
        ("a.xlsx", b"PK\3\4", "workbooks are not supported"),
        ("a.csv.gz", TABLE.encode(), "Not a gzipped file"),
        ("a.json", b'[\n{"image": "a.jpg"}\n{}]', "line 3: not valid JSON"),
    ],
)
def test_unreadable_file_is_reported_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(iterate_records(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", 'image,question\na.jpg,"Why?\nb.jpg,Why?\n', "quoted cell is malformed"),
        ("a.csv", "image,question\na.jpg,Red, or blue?\nb.jpg,Why?\n", "3 cells, and the header 2"),
        ("a.jsonl", '\n{"image":\n{"image": "b.jpg", "question": "Why?"}\n', "not valid JSON"),
        ("a.jsonl", '\n7\n{"image": "b.jpg", "question": "Why?"}\n', "expected a JSON object"),
    ],
)
def test_malformed_record_does_not_affect_the_next(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    malformed, valid = iterate_records(tmp_path / name)
    assert malformed.location.endswith("line 2") and cause in malformed.error
    assert valid == (f"{tmp_path / name}, line 3", RECORDS[1], None)


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.json", "a.jsonl", "a.jsonl.gz"])
def test_written_records_are_read_back(tmp_path, name):
    records = [*RECORDS, {"image": "=1+1", "question": 'Two "lines",\nor one?'}]
    write_records(tmp_path / name, ["image", "question"], iter(records))
    assert [fields for _, fields in read_records(tmp_path / name)] == records


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    formulas, others = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-A1"], ["-1.5", "+3", "-1,5", "a=b", "-", "'a"]
    write_records(tmp_path / "a.csv", ["=name"], [{"=name": value} for value in (*formulas, *others, -2e-5)])
    cells = [cell for [cell] in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert cells == [f"'{text}" for text in ("=name", *formulas)] + others + ["-2e-05"]


@given(st.text("'=-1 a"))
def test_escaping_is_reversible(text):
    assert unescape_formula(escape_formula(text)) == text


def test_interrupted_write_keeps_the_previous_file(tmp_path):
    (tmp_path / "a.csv").write_text("previous")
    with pytest.raises(ZeroDivisionError):
        write_records(tmp_path / "a.csv", ["a"], ({"a": 1 / number} for number in (1, 0)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]
