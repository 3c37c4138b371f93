"""Smoke tests of benchmarks/speed.py, startup.py and peers.py. They assert nothing about speed."""

import contextlib
import re

import pytest
import torch

import mutan
from benchmarks import peers, speed, startup
from benchmarks.common import measure_median_ms
from tests.support.paths import CAT, COFFEE

CPU = torch.device("cpu")


def test_batched_blip_pairs_each_photo_with_each_question():
    blip, questions = peers.Blip(CPU, torch.float32), ["Is this a cat?", "Is this a cup?"]
    assert blip.answer_batch([CAT.read_bytes(), COFFEE.read_bytes()], questions) == ["yes", "no", "no", "yes"]


def test_paper_mutan_returns_an_answer_index():
    assert peers.create_paper_mutan(CPU, torch.float32)(CAT.read_bytes(), "What animal is this?") in range(2000)


def test_report_has_every_workload_and_consistent_ratios(vqa, monkeypatch, capsys):
    monkeypatch.setattr(mutan, "load", lambda device: vqa)
    monkeypatch.setattr(speed, "measure_median_ms", lambda function, *_, **__: measure_median_ms(function, 1, 0))
    monkeypatch.setattr(speed, "CPU_BATCH_SIZES", (2, 1))
    speed.main(["--device", "cpu", "--peers", "vilt", "--rounds", "1"])
    report = capsys.readouterr().out
    durations = {name: float(value) for name, value in re.findall(r"^(.+): ([\d.]+) ms", report, re.MULTILINE)}
    assert {speed.NEW_PHOTO, speed.FOLLOW_UP, speed.BATCH, "New 12 MP photo", "vilt in torch.qint8"} <= durations.keys()
    assert min(durations.values()) > 0
    ratio = re.search(r"vilt in torch.float32: .* ms, ([\d.]+) × a new photo", report)[1]
    assert float(ratio) == pytest.approx(durations["vilt in torch.float32"] / durations[speed.NEW_PHOTO], abs=0.06)


def test_startup_report_divides_each_time_by_its_baseline(url, monkeypatch, capsys):
    """Only one `mutan ask` is launched. The other processes would add 15 s."""
    measure_seconds, constant_seconds = startup.measure_process_seconds, {"import torch": 1, "import torch, gradio": 2}

    def measure_one_process(*arguments, **environment):
        return 9 if environment else constant_seconds.get(arguments[-1]) or measure_seconds(*arguments)

    monkeypatch.setattr(startup, "measure_process_seconds", measure_one_process)
    monkeypatch.setattr(startup, "run_server", lambda *arguments: contextlib.nullcontext((url, 0, None)))
    startup.main(["--rounds", "1"])
    rows = re.findall(r"^.+: ([\d.]+) s, ([\d.]+) × `(.+)`$", capsys.readouterr().out, re.MULTILINE)
    assert len(rows) == 3
    for seconds, ratio, baseline in rows:
        assert float(ratio) == pytest.approx(float(seconds) / constant_seconds[baseline], abs=0.01)
