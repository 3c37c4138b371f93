"""Every question that a `mutan distil` run may ask, with its word ids."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...checkpoint import Checkpoint
from ...text.tokenizer import PAD_INDEX, UNKNOWN_INDEX, tokenize
from ..data.records import Row, is_counting_question
from ..labeling.pseudo_labeler import PseudoLabeler
from .spatial_questions import SpatialQuestions

MAX_WORDS = 14  # longer bank questions are dropped, because every batch is padded to the longest


class ViewQuestions:
    def __init__(self, checkpoint: Checkpoint, bank: Sequence[Row], device: torch.device) -> None:
        # The teacher does not know sides, and training mirrors the views. SpatialQuestions covers these words.
        bank = [row for row in bank if len(row.words) <= MAX_WORDS and not {"left", "right"} & set(row.words)]
        self.labeler = PseudoLabeler(checkpoint, bank, device)
        self.spatial = SpatialQuestions(self.labeler.table, checkpoint.vocabulary)
        questions = [tokenize(query.question)[:MAX_WORDS] for query in self.labeler.queries]
        self.word_ids = torch.tensor(checkpoint.vocabulary.encode(questions), device=device)
        self.word_ids[:, 0].clamp_(min=UNKNOWN_INDEX)  # the GRU needs one word in the padding question
        self.is_counting = torch.tensor(list(map(is_counting_question, questions)), device=device)

    def get_word_ids(self, query_ids: Tensor) -> Tensor:
        """(images, questions, words), padded only to the longest of `query_ids` (images, questions)."""
        word_ids = self.word_ids[query_ids]
        return word_ids[..., (word_ids != PAD_INDEX).any((0, 1))]
