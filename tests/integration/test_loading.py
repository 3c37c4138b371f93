import os
import socket
import subprocess
import sys

import pytest
import torch

import mutan
from mutan.checkpoint import Checkpoint
from tests.support.models import compute_scores
from tests.support.paths import CAT, ROOT


def test_saving_loses_nothing(vqa, cat, tmp_path, monkeypatch):
    vqa.save(folder=tmp_path)
    assert Checkpoint.load(tmp_path).serialize() == Checkpoint.load(ROOT / "weights").serialize()
    monkeypatch.setenv("MUTAN_WEIGHTS", str(tmp_path))
    other = mutan.load(device="cpu")
    assert other.ask(CAT, "What is it?") == vqa.ask(cat, "What is it?")
    with pytest.raises(mutan.InputError, match="another"):
        other.ask(cat, "What is it?")


def test_ask_gives_the_probabilities_of_the_plain_torch_model(vqa, cat):
    checkpoint, features = Checkpoint.load(), vqa.backbone.encode_images(mutan.open_photo(CAT))
    word_ids = torch.tensor([checkpoint.vocabulary.encode([["what", "is", "it", "doing"]])])
    expected = compute_scores(checkpoint.model, features, word_ids)[0, 0].softmax(-1).topk(5)
    texts, probabilities = zip(*vqa.ask(cat, "What is it doing?").top, strict=True)
    assert list(texts) == [vqa.answers[index] for index in expected.indices]
    assert probabilities == pytest.approx(expected.values.tolist(), rel=1e-4)


def test_a_first_start_without_the_hub_says_what_to_do(tmp_path):
    with socket.socket() as reserved:  # bound but not listening
        reserved.bind(("127.0.0.1", 0))
        overrides = {"HF_ENDPOINT": f"http://127.0.0.1:{reserved.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        command = [sys.executable, "app.py"]
        result = subprocess.run(command, cwd=ROOT, env=os.environ | overrides, capture_output=True, text=True)
    assert result.returncode == 1 and "Connect to the internet" in result.stderr and "Traceback" not in result.stderr


def test_a_later_start_opens_no_connection(vqa, monkeypatch):
    attempts, send = [], socket.socket.send

    def record_send(self, *args):
        if self.family != socket.AF_UNIX:  # the event loop of another test's server wakes itself through one
            attempts.append(args)
        return send(self, *args)

    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: attempts.append(args) or [])
    monkeypatch.setattr(socket.socket, "send", record_send)
    assert mutan.load().ask(CAT, "What animal is this?").text == "cat"
    assert attempts == []
