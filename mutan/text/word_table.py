"""Extends a checkpoint's word vectors to the lexicon's words.

The lexicon stores each word as a weighted sum of shipped words, so it applies to any checkpoint that has those words.
"""

from collections.abc import Sequence
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from ..model.question_encoder import QuestionEncoder
from .lexicon import CODES_FILE, Lexicon, find_singular
from .tokenizer import PAD_INDEX, UNKNOWN_INDEX, Vocabulary

MIN_AVAILABLE_WEIGHT = 0.7  # the fraction of a sum's absolute weight whose words the checkpoint must have


class WordTable:
    """`vectors` holds the checkpoint's rows, then one row for each coded word, which is computed on first use."""

    def __init__(self, lexicon: Lexicon, vocabulary: Vocabulary, vectors: Tensor, aligned_dim: int) -> None:
        self._base_words, self._word_index, self._aligned_dim = lexicon.base_words, vocabulary.word_index, aligned_dim
        self.answer_index = vocabulary.answer_index
        self._codes, self._word_count = load_file(CODES_FILE), len(vocabulary.words)
        self._code_index = {word: index for index, word in enumerate(lexicon.coded_words)}
        self._decoded_rows: dict[int, int] = {}
        self.vectors = vectors
        if len(vectors) == self._word_count:  # otherwise another VQA of the same checkpoint has extended them
            self.vectors = vectors.new_empty(self._word_count + len(self._code_index), vectors.shape[1])
            self.vectors[: self._word_count] = vectors

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.find_row(word) != UNKNOWN_INDEX

    def encode(self, questions: Sequence[Sequence[str]]) -> list[list[int]]:
        """Return the rows of each question's words, padded to the length of the longest question."""
        length = max(map(len, questions))
        return [[*map(self.find_row, words), *[PAD_INDEX] * (length - len(words))] for words in questions]

    def find_row(self, word: str) -> int:
        """A plural without a vector gets the row of its singular."""
        if word not in self._word_index and word not in self._code_index:
            word = find_singular(word, self._word_index) or find_singular(word, self._code_index) or word
        if word in self._word_index or word not in self._code_index:
            return self._word_index.get(word, UNKNOWN_INDEX)
        if (index := self._code_index[word]) not in self._decoded_rows:
            self._decoded_rows[index] = self._decode_vector(index)
        return self._decoded_rows[index]

    @torch.inference_mode()
    def _decode_vector(self, index: int) -> int:
        """Write the vector of a coded word and return its row. Concurrent calls write the same values."""
        words = [self._base_words[base_index] for base_index in self._codes["indices"][index].tolist()]
        weights = self._codes["weights"][index].float()
        available_weights = weights * torch.tensor([word in self._word_index for word in words])
        if available_weights.abs().sum() < MIN_AVAILABLE_WEIGHT * weights.abs().sum():
            return UNKNOWN_INDEX
        terms = self.vectors[[self._word_index.get(word, PAD_INDEX) for word in words]].cpu()
        halves = (available_weights[:, None] * terms).sum(0).tensor_split([self._aligned_dim])
        self.vectors[self._word_count + index] = torch.cat([F.normalize(half, dim=0) for half in halves])
        return self._word_count + index


def install_word_table(encoder: QuestionEncoder, vocabulary: Vocabulary, lexicon: Lexicon) -> WordTable:
    """Give `encoder` the extended vectors. Its state dict, and so a saved checkpoint, keeps only the original rows."""
    table, word_count = WordTable(lexicon, vocabulary, encoder.word_vectors, encoder.aligned), len(vocabulary.words)

    def remove_coded_rows(module: Any, state: dict[str, Tensor], prefix: str, metadata: Any) -> None:
        state[f"{prefix}word_vectors"] = state[f"{prefix}word_vectors"][:word_count]

    encoder.word_vectors = table.vectors
    encoder.register_state_dict_post_hook(remove_coded_rows)
    return table
