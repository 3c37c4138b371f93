"""Pins the names that the documentation of version 0.1.0 shows. Add to these lists; never rename or remove an entry.

test_distribution.py covers the GRADIO_* variables, and test_publish.py covers HF_TOKEN.
"""

import dataclasses
import inspect
import json
import os
import re
import subprocess
import sys
import tomllib
from operator import attrgetter

import pytest
from safetensors.torch import load_file

import demo
import mutan
from mutan import cli, fusion
from mutan.model import ModelConfig
from tests.support.paths import ROOT

COMMAND_FLAGS = {
    "ask": "--ranks --json --precision",
    "eval": "--photos --weights --predictions --profile-to --precision",
    "train": "--photos --out --from --cache --bank --boxes --fusion --rank --no-match-ranks --rank-loss --steps --rate "
    "--weight-decay --seed",
    "distil": "--photos --out --from --bank --views --steps --seed",
    "label": "--out --bank --shard --weights --per-photo",
    "publish": "--dry-run --private --weights --hardware --examples",
}
APP_FLAGS = "--share --login --examples --weights --device"
MODEL_CONFIG_KEYS = (
    "regions aligned lexical width context film glance position glimpses attention_rank fusion rank core match_ranks "
    "dropout channel_dropout region_dropout"
)
SIGNATURES = {
    "load": "weights=None, device=None, precision=None",
    "open_photo": "source",
    "VQA.see": "self, photo",
    "VQA.ask": "self, photo, question, ranks=None",
    "VQA.word_effects": "self, photo, question",
    "VQA.sizes": "self",
    "VQA.save": "self, folder",
    "Answer.explain": "self, answer, versus=None",
    "fusion.ConcatFusion": "q_dim, v_dim, out_dim",
    "fusion.BilinearFusion": f"q_dim, v_dim, out_dim, max_parameters={2**28}",
    "fusion.TuckerFusion": "q_dim, v_dim, out_dim, core=(160, 160, 160), activation=",
    "fusion.MutanFusion": "q_dim, v_dim, out_dim, core=(360, 360, 360), rank=10, activation=",
    "fusion.MlbFusion": "q_dim, v_dim, out_dim, dim=1200, activation=",
    "fusion.McbFusion": "q_dim, v_dim, out_dim, dim=16000",
    "fusion.Fusion.terms": "self, q, v",
}


def assert_has_attributes(value, names):
    assert [name for name in names.split() if not hasattr(value, name)] == []


def assert_has_keys(mapping, names):
    assert set(names.split()) <= set(mapping)


def read_help_flags(main, arguments, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, "--help"])
    return re.findall(r"\[?(--[\w-]+)", capsys.readouterr().out.split("\n\n")[0])


@pytest.mark.parametrize("command", COMMAND_FLAGS)
def test_command_flags(command, capsys):
    assert_has_keys(read_help_flags(cli.main, [command], capsys), COMMAND_FLAGS[command])


def test_app_flags(capsys):
    assert_has_keys(read_help_flags(demo.main, [], capsys), APP_FLAGS)


def test_entry_points():
    assert_has_keys(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"], "mutan mutan-demo")
    assert_has_keys(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE), "run test")
    assert_has_keys({path.stem for path in (ROOT / "benchmarks").iterdir()}, "speed browser load fusions")
    assert "usage: mutan" in subprocess.check_output([sys.executable, "-m", "mutan", "--help"], cwd=ROOT, text=True)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures_start_with_the_documented_parameters(name):
    parameters = inspect.signature(attrgetter(name)(mutan)).parameters.values()
    actual = ", ".join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)
    assert re.match(rf"{re.escape(SIGNATURES[name])}(,|<|$)", actual), actual


def test_attributes(vqa, cat):
    answer = vqa.ask(cat, "What animal is this?")
    assert isinstance(cat, mutan.Photo) and isinstance(vqa.blank, mutan.Photo) and isinstance(answer, mutan.Answer)
    assert issubclass(mutan.InputError, ValueError) and issubclass(mutan.WeightsError, Exception)
    assert_has_attributes(vqa, "answers rank rank_profiles")
    assert_has_attributes(answer, "text confidence unsure top ranks bias score notices")
    assert_has_attributes(answer, "attention attention_by_glimpse attention_by_rank")
    assert_has_attributes(answer.explain("cat", versus="dog"), "ranks bias score")
    assert_has_keys(answer.to_dict(), "answer confidence top ranks bias score")
    module = fusion.MutanFusion(q_dim=2, v_dim=2, out_dim=2, core=(2, 2, 2), rank=1)
    assert_has_attributes(module, "bias")
    assert_has_attributes(module.factors(), "Tc Wq Wv Wo tensor")


def test_checkpoint_files_and_keys(vqa, tmp_path):
    vqa.save(folder=tmp_path)
    assert_has_keys(os.listdir(tmp_path), "config.json model.safetensors words.json answers.json")
    assert_has_keys(load_file(tmp_path / "model.safetensors"), "int8.ranges int8.shifts")
    config = json.loads((tmp_path / "config.json").read_text())
    assert_has_keys(config, "format_version backbone model calibration ranks")
    assert_has_keys(config["model"], MODEL_CONFIG_KEYS)
    assert_has_keys(dataclasses.asdict(ModelConfig()), MODEL_CONFIG_KEYS)
    assert_has_keys(config["calibration"], "slope offset unsure_below")
    assert_has_keys(config["ranks"][0], "caption share alone favours")


def test_mutan_weights_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("MUTAN_WEIGHTS", str(tmp_path))
    with pytest.raises(mutan.WeightsError, match=re.escape(str(tmp_path))):
        mutan.load()


def test_mutan_login_variable(monkeypatch, capsys):
    monkeypatch.setenv("MUTAN_LOGIN", "user-without-password")
    with pytest.raises(SystemExit, match="2"):
        demo.main([])
    assert "USER:PASSWORD" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(("environment", "expected"), [({}, "10000"), ({"GOMP_SPINCOUNT": "5"}, "5")])
def test_gomp_spincount_variable(environment, expected):
    command = [sys.executable, "-c", "import os, mutan; print(os.environ['GOMP_SPINCOUNT'])"]
    assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True).strip() == expected
