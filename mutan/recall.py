"""Decides whether adapted weights answer from a row that their owner typed, in which case the answer is no guess."""

from collections.abc import Sequence
from enum import IntEnum

import torch

from .engine import Engine, Photo
from .model.adapter import ImageSimilarity

MIN_ACTIVATION = 0.9


class Recall(IntEnum):
    NONE = 0
    SIMILAR_QUESTION = 1
    SAME_QUESTION = 2  # it has the terms of the row's question, and no others


@torch.inference_mode()
def find_typed_row(engine: Engine, photo: Photo, words: Sequence[str]) -> Recall:
    adapter, encoder = engine.model.adapter, engine.model.question_encoder
    if not adapter or not (images := ImageSimilarity.from_matches(photo.encoding.adapter_matches[:, None])).gate.any():
        return Recall.NONE
    question = encoder(torch.tensor([engine.word_table.encode([words])], device=engine.device))
    row, activation = adapter.recall_row(images, adapter.compare_questions(question, encoder.word_vectors))
    if activation < MIN_ACTIVATION or not adapter.row_is_typed[row]:
        return Recall.NONE
    stored_terms = adapter.question_terms[adapter.row_questions[row[0]]]
    return (
        Recall.SAME_QUESTION if adapter.find_terms(question.word_ids).equal(stored_terms) else Recall.SIMILAR_QUESTION
    )
