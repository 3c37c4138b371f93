"""The network's hyperparameters."""

from dataclasses import dataclass

FUSION_NAMES = ("concat", "mcb", "mlb", "tucker", "mutan")


@dataclass(frozen=True)
class ModelConfig:
    """The `model` entry of config.json. The defaults are the architecture of new weights."""

    regions: int = 81
    aligned: int = 256  # dimensions of the CLIP-aligned space
    lexical: int = 192  # dimensions of a word vector that come from a language model
    width: int = 512
    context: int = 0  # layers of self-attention over the regions
    film: int = 192  # region features that the question modulates before pooling
    glance: int = 256  # hidden width of the pre-attention step, which conditions q on the image
    position: bool = True  # an attention rank on region coordinates, and the attended coordinates as features
    glimpses: int = 2
    attention_rank: int = 4
    fusion: str = "mutan"  # one of FUSION_NAMES
    rank: int = 8
    core: int = 384
    match_ranks: bool = True
    location_rank: bool = False  # needs attention that finds a named object, so it is enabled after training
    dropout: float = 0.15
    channel_dropout: float = 0.3
    region_dropout: float = 0.2


@dataclass(frozen=True)
class AdapterConfig:
    """The `adapter` entry of config.json: how many of each the adapter rank stores."""

    rows: int = 0
    questions: int = 0
    images: int = 0
    views: int = 0
    answers: int = 0
