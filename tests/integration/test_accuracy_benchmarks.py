"""Smoke tests of the benchmarks that score answers."""

import re

import pytest

from benchmarks import premises, spatial, typos, wordings
from tests.support.paths import PHOTOS
from tests.support.rows import write_rows

BOXES = [
    {"image": "cat.jpg", "objects": [["cat", 0.5, 0.5, 0.9, 0.9], ["person", 0.5, 0.5, 0.2, 0.2]]},
    {"image": "coffee.jpg", "objects": [["dog", 0.2, 0.5, 0.3, 0.6], ["spoon", 0.9, 0.5, 0.1, 0.1]]},
]


@pytest.fixture
def run_benchmark(vqa, tmp_path, monkeypatch, capsys):
    def run(module, rows, *options):
        arguments = [module.__name__, write_rows(tmp_path / "rows.jsonl", rows), "--photos", PHOTOS, *options]
        monkeypatch.setattr("mutan.load", lambda weights=None: vqa)
        monkeypatch.setattr("sys.argv", list(map(str, arguments)))
        module.main()
        return capsys.readouterr().out

    return run


def test_the_spatial_benchmark_asks_about_clear_cases_only(run_benchmark):
    boxes = [*BOXES, {"image": "rocket.jpg", "objects": [["boat", 0.3, 0.5, 0.5, 0.5], ["car", 0.7, 0.5, 0.5, 0.5]]}]
    assert dict(re.findall(r"(.+\?) .+ of (\d+)", run_benchmark(spatial, boxes))) == {
        "Which side is the X on?": "1",
        "Is the X on the left?": "2",
        "Is there a X on the left?": "2",
        "At the center: Is the X on the left?": "4",
        "At the center: Is the X on the top?": "10",
        "Is the X to the left of the Y?": "4",
        "Which is on the left, the X or the Y?": "4",
        "Two animals: What animal is on the left?": "4",
        "Two animals: Which side is the X on?": "4",
        "One animal: What animal is this?": "2",
    }


def test_the_wording_benchmark_shows_the_effect_of_a_rule(run_benchmark, tmp_path):
    output = run_benchmark(wordings, BOXES, "--cache", tmp_path)
    assert re.search(r"Count the {xs} +0% +[1-9]\d*% +4\n", output)


def test_the_typo_benchmark_reports_each_kind_of_error(run_benchmark, tmp_path):
    output = run_benchmark(typos, [{"image": "cat.jpg", "question": "What animal is this?"}], "--cache", tmp_path)
    assert output.count("100.0% of 1 answers are unchanged") == 5


def test_the_premise_benchmark_flags_more_as_the_threshold_rises(run_benchmark, tmp_path, monkeypatch):
    monkeypatch.setattr(premises, "ABSENT_PER_PHOTO", 1)
    _, header, *rows = run_benchmark(premises, BOXES, "--cache", tmp_path).splitlines()
    flagged = [float(row.split()[1].removesuffix("%")) for row in rows]
    assert "absent (2)" in header and flagged == sorted(flagged) and flagged[-1] == 100
