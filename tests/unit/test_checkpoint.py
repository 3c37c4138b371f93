import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close

from mutan import InputError, WeightsError
from mutan.backbone_delta import apply_delta, quantize_delta
from mutan.checkpoint import BACKBONE_FILE, FLOAT8, REQUIRED_FILES, Calibration, Checkpoint, list_checkpoint_files
from mutan.features import Features
from mutan.model import ModelConfig
from tests.support.models import compute_scores
from tests.support.paths import ROOT

RELEASED_CHECKPOINTS = ROOT / "tests/support/checkpoints"
FEATURES = Features(
    torch.arange(9 * 2048.0).double().sin().abs().float().view(1, 9, 2048),
    torch.arange(1024.0).double().cos().float()[None],
)
WORD_IDS = torch.tensor([[[2, 3, 4, 6], [3, 5, 0, 0]]])


def load_released(version):
    return Checkpoint.load(RELEASED_CHECKPOINTS / f"format{version}")


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


@pytest.fixture
def fine_tuned():
    checkpoint, delta = load_released(2), quantize_delta("2", torch.ones(2, 1, 1, 1), torch.ones(2))
    return replace(checkpoint, backbone=replace(checkpoint.backbone, delta=delta))


@pytest.fixture
def directory(fine_tuned, tmp_path):
    fine_tuned.save(tmp_path / "weights")
    return tmp_path / "weights"


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_format_loads_whole_and_gives_the_scores_of_its_release(version, tmp_path):
    source = RELEASED_CHECKPOINTS / f"format{version}"
    expected_scores = torch.tensor(json.loads((source / "expected_scores.json").read_text()))
    Checkpoint.load(source).save(tmp_path)
    for checkpoint in map(Checkpoint.load, (source, tmp_path)):
        assert_close(compute_scores(checkpoint.model, FEATURES, WORD_IDS)[0], expected_scores, rtol=0, atol=1e-4)
        assert checkpoint.vocabulary.answers == ["yes", "no", "cat", "red", "2"]
        assert checkpoint.calibration == Calibration(0.9, 0.1, 0.4)
        assert [rank.caption for rank in checkpoint.ranks] == [f"rank {index}" for index in range(7)]
        assert checkpoint.backbone.int8_tables.ranges.tolist() == [[0, 1.5]] and checkpoint.backbone.delta is None
        assert not checkpoint.backbone.config.elongated_input  # it would change the scores of wide photos


def test_the_shipped_weights_fit_the_size_limits_and_add_only_context_and_location_rank_to_the_defaults():
    sizes = [file.stat().st_size for file in (ROOT / "weights").iterdir()]
    assert sum(sizes) <= 64e6 and max(sizes) <= 50e6
    tensors = load_file(ROOT / "weights/model.safetensors")
    assert tensors.pop(max(tensors, key=lambda name: tensors[name].numel())).dtype == FLOAT8  # the word vectors
    assert {tensor.dtype for tensor in tensors.values()} == {torch.float16}
    assert Checkpoint.load(ROOT / "weights").model.config == ModelConfig(context=1, location_rank=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fusion.M.weight", None),
        ("int8.shifts", None),
        ("unexpected", torch.zeros(1)),
        ("fusion.N.bias", torch.zeros(3)),
        ("attention.match_gate.bias", torch.full([2], torch.nan)),
    ],
)
def test_an_invalid_tensor_is_named(directory, name, value):
    tensors = {key: t.clone() for key, t in load_file(directory / "model.safetensors").items() if key != name}
    save_file(tensors if value is None else tensors | {name: value}, directory / "model.safetensors")
    with pytest.raises(WeightsError, match=name):
        Checkpoint.load(directory)


@pytest.mark.parametrize("name", [*REQUIRED_FILES, BACKBONE_FILE])
def test_a_corrupt_or_missing_file_is_named(directory, name):
    (directory / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(WeightsError, match=name):
        Checkpoint.load(directory)
    (directory / name).unlink()
    with pytest.raises(WeightsError, match=name):
        Checkpoint.load(directory)


def test_a_later_format_asks_for_an_upgrade(directory):
    (directory / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(WeightsError, match="Upgrade"):
        Checkpoint.load(directory)


def test_saving_replaces_a_checkpoint_and_keeps_other_files(directory):
    (directory / "notes.txt").write_text("mine")
    load_released(1).save(directory)
    assert read_files(directory) == load_released(1).serialize() | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", [*REQUIRED_FILES, BACKBONE_FILE])
def test_saving_refuses_to_replace_a_file_that_is_not_part_of_a_checkpoint(fine_tuned, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        fine_tuned.save(tmp_path)
    assert read_files(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("moved_file_count", range(4))
def test_an_interrupted_save_leaves_a_loadable_checkpoint(directory, monkeypatch, moved_file_count):
    replace_file, calls = Path.replace, iter(range(10))

    def replace_or_interrupt(source, target):
        if next(calls) == moved_file_count:
            raise KeyboardInterrupt
        return replace_file(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_interrupt)
        load_released(1).save(directory)
    assert Checkpoint.load(directory).serialize() == load_released(1).serialize()
    assert BACKBONE_FILE not in list_checkpoint_files(directory)


def test_a_delta_is_applied_within_its_quantization_step_and_checked_strictly():
    torch.manual_seed(0)
    trunk = nn.Sequential(*(nn.Conv2d(3, 4, 3) for _ in range(3))).requires_grad_(False)
    weight_delta, bias_delta = torch.randn(4, 3, 3, 3), torch.randn(4)
    expected_weight, expected_bias = trunk[2].weight + weight_delta, trunk[2].bias + bias_delta
    apply_delta(trunk, delta := quantize_delta("2", weight_delta, bias_delta))
    assert_close(trunk[2].weight, expected_weight, rtol=0, atol=weight_delta.abs().max().item() / 254)
    assert_close(trunk[2].bias, expected_bias)
    for invalid, name in [(delta | {"1.bias": bias_delta}, "1.bias"), (delta | {"2.scale": bias_delta}, "2.scale")]:
        with pytest.raises(WeightsError, match=name):
            apply_delta(trunk, invalid)
