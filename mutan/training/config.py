"""The configuration of a `mutan train` or `mutan distil` run."""

from dataclasses import dataclass, field
from pathlib import Path

from ..model import ModelConfig


@dataclass(frozen=True)
class RunConfig:
    """A run resumes only if the fields in its repr are unchanged. The others may differ between attempts."""

    photo_directory: Path = field(repr=False)
    output_directory: Path = field(repr=False)
    cache_directory: Path = field(repr=False)
    steps: int
    images_per_batch: int = 64
    questions_per_image: int = 16
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    rank_loss_weight: float = 1.0
    word_dropout: float = 0.01  # trains the embedding of unknown words
    seed: int = 0
    warm_start: str | None = None  # a checkpoint directory or Hub id
    compile: bool = field(default=False, repr=False)

    # `mutan train` only
    model: ModelConfig = field(default_factory=ModelConfig)
    word_count: int = 13_000
    boxes_file: Path | None = None

    # `mutan distil` only
    teacher: str = "blip"  # or "self": the starting weights
    view_count: int = 0
    backbone_learning_rate: float = 0.0  # relative to the RMS of each output channel's weights; 0 freezes them


DISTILLATION_DEFAULTS = {
    "blip": {"images_per_batch": 256, "questions_per_image": 48, "weight_decay": 0.05},
    "self": {"images_per_batch": 32, "questions_per_image": 16, "weight_decay": 0.0, "learning_rate": 4e-4},
}
