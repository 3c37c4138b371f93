"""From word indices to the question vector q."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..text.tokenizer import PAD_INDEX
from .config import ModelConfig
from .layers import initialize_to_zero


class QuestionEncoding(NamedTuple):
    q: Tensor  # (B, Q, 2 width)
    glimpse_queries: Tensor  # (B, Q, G, aligned): the unit vector that each glimpse matches with the regions
    answer_query: Tensor  # (B, Q, aligned): the unit vector of the answers that the question mentions
    word_ids: Tensor  # (B, Q, L)


class QuestionEncoder(nn.Module):
    """Frozen word vectors, a bidirectional GRU, and attention pooling over the words."""

    word_vectors: Tensor

    def __init__(self, config: ModelConfig, word_count: int) -> None:
        super().__init__()
        self.aligned, width, hidden = config.aligned, config.width, config.width // 2
        self.register_buffer("word_vectors", torch.zeros(word_count, config.aligned + config.lexical))
        self.embedding = nn.Sequential(nn.Linear(config.aligned + config.lexical, hidden), nn.LayerNorm(hidden))
        self.forward_gru = nn.GRU(hidden, hidden, batch_first=True)
        self.backward_gru = nn.GRU(hidden, hidden, batch_first=True)
        self.pooling = nn.Linear(width, 2 + config.glimpses + 1)  # two heads for q, then one for each query
        self.norm = nn.Sequential(nn.LayerNorm(2 * width), nn.Dropout(config.dropout))
        # Lets a query be more than a mean of word vectors: "hot dog" is not "hot" plus "dog".
        self.query_offset = initialize_to_zero(nn.Linear(2 * width, config.glimpses * config.aligned))

    def forward(self, word_ids: Tensor) -> QuestionEncoding:
        """`word_ids` (B, Q, L) are padded on the right with PAD_INDEX."""
        batch_shape, word_ids = word_ids.shape[:2], word_ids.flatten(0, 1)  # (BQ, L)
        vectors, is_word = self.word_vectors[word_ids], word_ids != PAD_INDEX
        states = self._run_grus(self.embedding(vectors), is_word)  # (BQ, L, width)
        weights = self.pooling(states).masked_fill(~is_word[..., None], -math.inf).softmax(1).mT
        q = self.norm((weights[:, :2] @ states).flatten(1))
        queries = weights[:, 2:] @ vectors[..., : self.aligned]  # (BQ, G + 1, aligned)
        offsets = self.query_offset(q).unflatten(1, (-1, self.aligned)) / self.aligned
        queries = F.normalize(queries + F.pad(offsets, (0, 0, 0, 1)), dim=-1)
        return QuestionEncoding(*(x.unflatten(0, batch_shape) for x in (q, queries[:, :-1], queries[:, -1], word_ids)))

    def _run_grus(self, embedded: Tensor, is_word: Tensor) -> Tensor:
        """A bidirectional GRU that ignores padding. Unlike a packed sequence, it has static shapes and no host sync."""
        length = is_word.shape[1]
        # Reverses each question and leaves its padding at the end. The permutation is its own inverse.
        reversal = (is_word.sum(1, keepdim=True) - 1 - torch.arange(length, device=is_word.device)) % length
        reversal = reversal[..., None].expand_as(embedded)
        with torch.autocast("cuda", enabled=False):  # cuDNN would run in fp16, where small gradients underflow
            forward_states, _ = self.forward_gru(embedded)
            backward_states, _ = self.backward_gru(embedded.gather(1, reversal))
        return torch.cat([forward_states, backward_states.gather(1, reversal)], -1)
