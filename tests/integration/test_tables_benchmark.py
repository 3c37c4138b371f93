"""A smoke test of benchmarks/tables.py. It asserts nothing about speed."""

import re

import mutan
from benchmarks import tables


def test_every_workload_reports_a_duration(vqa, monkeypatch, capsys):
    monkeypatch.setattr(mutan, "load", lambda: vqa, raising=False)
    tables.main(["--rows", "2"])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6 and all(re.search(r": [\d.]+ s, CPU", line) for line in lines)
