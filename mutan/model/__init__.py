"""The trained network: a GRU, MUTAN attention over the image's regions, and the fusion that scores the answers.

Axes in shape comments: B images, Q questions on each, L words, N regions, G glimpses, R ranks, A answers.
Words, answers, regions and images all have a unit vector in one space of `aligned` dimensions, derived from CLIP,
in which a giraffe and the word "giraffe" match before any training.
"""

from .config import ModelConfig
from .image_encoder import ImageEncoding
from .location import LocationQueries
from .network import ModelOutput, ModelSizes, MutanVQA
from .question_encoder import QuestionEncoding

__all__ = [
    "ImageEncoding",
    "LocationQueries",
    "ModelConfig",
    "ModelOutput",
    "ModelSizes",
    "MutanVQA",
    "QuestionEncoding",
]
