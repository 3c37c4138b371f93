"""The checkpoint directory, which is also a Hub model repository. docs/weights.md describes the format."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from .backbone import BackboneConfig, BackboneSpec
from .checkpoint_migration import migrate_checkpoint
from .errors import InputError, WeightsError
from .hub import DEFAULT_HUB_OPTIONS, HubOptions, download_file
from .layout import WEIGHTS
from .model import ModelConfig, MutanVQA
from .model.adapter import Adapter
from .model.config import AdapterConfig
from .runtime.int8 import Int8Tables
from .storage import resolve_file, write_files_atomically
from .text.answers import YES_NO
from .text.tokenizer import Vocabulary

FORMAT_VERSION = 3
FLOAT8 = torch.float8_e4m3fn
REQUIRED_FILES = ("config.json", "model.safetensors", "words.json", "answers.json")
CONFIG_FILE, MODEL_FILE, WORDS_FILE, ANSWERS_FILE = REQUIRED_FILES
BACKBONE_FILE = "backbone.safetensors"
INT8_TENSORS = ("int8.ranges", "int8.shifts")
HUB_ID_PATTERN = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.+))?")


@dataclass(frozen=True)
class Calibration:
    """confidence = sigmoid(slope × logit(top probability) + offset), with `yes_no_offset` added for yes and no."""

    slope: float = 1.0
    offset: float = 0.0
    unsure_below: float = 0.5
    yes_no_offset: float = 0.0  # at equal probability, yes and no earn more VQA credit than other answers

    def __call__(self, probabilities: Tensor, answers: Sequence[str]) -> Tensor:
        """The confidence in each of `answers`."""
        offsets = torch.tensor([self.offset + self.yes_no_offset * (answer in YES_NO) for answer in answers])
        return (self.slope * probabilities.logit(1e-6) + offsets).sigmoid()


@dataclass(frozen=True)
class RankProfile:
    """The measured behavior of one rank."""

    caption: str
    share: dict[str, float]  # by question type: the rank's fraction of the answer's bars
    alone: dict[str, float]  # by question type: the accuracy with only this rank active
    favours: list[str]


@dataclass
class Checkpoint:
    model: MutanVQA
    vocabulary: Vocabulary
    backbone: BackboneSpec
    calibration: Calibration = field(default_factory=Calibration)
    ranks: list[RankProfile] = field(default_factory=list)
    source: str | None = None  # the directory or Hub id that it was loaded from, which has its card and licence

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Writes all files or none. It replaces a checkpoint in `directory`, and no other file."""
        directory, files = Path(directory).expanduser(), self.serialize()
        try:
            replaced = list_checkpoint_files(directory)
        except WeightsError:
            replaced = {}
        for name in files:
            if name not in replaced and resolve_file(directory, name).exists():
                raise InputError(f"{directory / name} exists and is not part of a checkpoint. Use another directory.")
        write_files_atomically(directory, dict.fromkeys(replaced) | files)

    def serialize(self) -> dict[str, bytes]:
        """The content of each file."""
        config = {
            "format_version": FORMAT_VERSION,
            "backbone": asdict(self.backbone.config),
            "backbone_delta": bool(self.backbone.delta),
            "model": asdict(self.model.config),
            "adapter": self.model.adapter and asdict(self.model.adapter.config),
            "calibration": asdict(self.calibration),
            "ranks": [asdict(rank) for rank in self.ranks],
        }
        tensors = self.model.state_dict() | dict(zip(INT8_TENSORS, self.backbone.int8_tables or (), strict=True))
        files = {MODEL_FILE: save({name: _narrow_dtype(t.cpu().contiguous()) for name, t in tensors.items()})}
        if self.backbone.delta:
            files[BACKBONE_FILE] = save(dict(self.backbone.delta))
        documents = {WORDS_FILE: self.vocabulary.words, ANSWERS_FILE: self.vocabulary.answers, CONFIG_FILE: config}
        for name, content in documents.items():
            files[name] = (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()
        return files

    @classmethod
    @torch.inference_mode(False)  # see VQA.__init__
    def load(
        cls, source: str | os.PathLike[str] | None = None, hub_options: HubOptions = DEFAULT_HUB_OPTIONS
    ) -> "Checkpoint":
        source = resolve_source(source)
        files = list_checkpoint_files(resolve_checkpoint_directory(source, hub_options))
        vocabulary = Vocabulary(_read_json(files[WORDS_FILE], list), _read_json(files[ANSWERS_FILE], list))
        try:
            config, tensors = migrate_checkpoint(_read_json(files[CONFIG_FILE], dict), _read_tensors(files[MODEL_FILE]))
            model = MutanVQA(ModelConfig(**config["model"]), len(vocabulary.words), len(vocabulary.answers))
            if adapter_config := config.get("adapter"):
                model.adapter = Adapter(AdapterConfig(**adapter_config), model.config, len(vocabulary.words))
            backbone_config, calibration = BackboneConfig(**config["backbone"]), Calibration(**config["calibration"])
            ranks = [RankProfile(**rank) for rank in config["ranks"]]
        except (KeyError, TypeError, ValueError) as error:
            raise WeightsError(f"{files[CONFIG_FILE]} has a missing or invalid entry: {error}") from error
        try:
            int8_tables = Int8Tables(*(tensors.pop(name).clone() for name in INT8_TENSORS))
            model.load_state_dict(tensors, strict=True)
        except KeyError as error:
            raise WeightsError(f"{files[MODEL_FILE]} lacks the tensor {error}.") from error
        except RuntimeError as error:  # torch names every missing, extra and misshapen tensor
            message = f"{files[MODEL_FILE]} does not match {CONFIG_FILE}, {WORDS_FILE} and {ANSWERS_FILE}. {error}"
            raise WeightsError(message) from error
        delta = _read_tensors(files[BACKBONE_FILE]) if BACKBONE_FILE in files else None
        backbone = BackboneSpec(backbone_config, delta, int8_tables, hub_options)
        return cls(model.eval(), vocabulary, backbone, calibration, ranks, source)


def resolve_source(source: str | os.PathLike[str] | None) -> str:
    """`source`, else $MUTAN_WEIGHTS, else the shipped weights, as an absolute directory or a Hub id."""
    source = source or os.environ.get("MUTAN_WEIGHTS") or WEIGHTS
    if (directory := Path(source).expanduser()).is_dir():
        return str(directory.absolute())
    if not isinstance(source, str) or not HUB_ID_PATTERN.fullmatch(source):
        raise WeightsError(f"{source} is neither a directory nor a Hub id of the form owner/repo[@revision].")
    return source


def resolve_checkpoint_directory(
    source: str | os.PathLike[str] | None, hub_options: HubOptions = DEFAULT_HUB_OPTIONS
) -> Path:
    """The directory of `resolve_source(source)`. A Hub id is downloaded."""
    if not (hub_id := HUB_ID_PATTERN.fullmatch(source := resolve_source(source))):
        return Path(source)
    snapshot = download_file(hub_id[1], CONFIG_FILE, hub_id[2], hub_options).parent
    for name in list_checkpoint_files(snapshot):  # a snapshot is named after its commit, so all files come from one
        download_file(hub_id[1], name, snapshot.name, hub_options)
    return snapshot


def list_checkpoint_files(directory: Path) -> dict[str, Path]:
    """The path of each file that the checkpoint in `directory` consists of, according to its config.json."""
    config = _read_json(path := resolve_file(directory, CONFIG_FILE), dict)
    if (version := config.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        cause = "Upgrade mutan to read it." if isinstance(version, int) else "These are not MUTAN weights."
        raise WeightsError(f"{path} has format_version {version}, expected 1 to {FORMAT_VERSION}. {cause}")
    names = [*REQUIRED_FILES, *([BACKBONE_FILE] if config.get("backbone_delta") else [])]
    return {name: resolve_file(directory, name) for name in names}


def check_no_checkpoint_files(directory: Path, option: str) -> None:
    """Raises InputError if saving to `directory`, the value of `option`, would replace any file."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{option} {directory} is not a directory.")
    if names := [name for name in (*REQUIRED_FILES, BACKBONE_FILE) if resolve_file(directory, name).exists()]:
        raise InputError(f"{option} {directory} already holds {', '.join(names)}. Use another directory.")


def _narrow_dtype(tensor: Tensor) -> Tensor:
    """Floats are stored in fp16, or in 8 bits if that loses nothing more."""
    if not tensor.is_floating_point():
        return tensor
    half = tensor.half()
    float8 = half.to(FLOAT8)
    return float8 if float8.half().equal(half) else half


def _read_json(path: Path, expected_type: type) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise WeightsError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, expected_type):
        raise WeightsError(f"{path} must hold a JSON {'object' if expected_type is dict else 'list'}.")
    return content


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        tensors = {name: t.half() if t.dtype == FLOAT8 else t for name, t in load_file(path).items()}
    except (OSError, SafetensorError) as error:
        raise WeightsError(f"Cannot read {path}: {error}") from error
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not tensor.sum(dtype=torch.float32).isfinite():
            raise WeightsError(f"{path}: tensor {name} holds NaN or infinity.")
    return tensors
