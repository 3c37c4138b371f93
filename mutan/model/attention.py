"""Attention over the regions, which pools them into the visual vector v.

The paper's attention is `_compute_mutan_logits`, a softmax, and the first entry of `_pool_regions`.
Every other step is this project's addition.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..fusion import MutanFusion
from .config import ModelConfig
from .image_encoder import COUNT_CHANNELS, ImageEncoding
from .layers import create_norm_gelu, initialize_to_zero
from .question_encoder import QuestionEncoding

STATISTIC_COUNT = 6
COORDINATE_SLOPE = 3  # coordinates saturate, so that "left" favors the left half and not the left edge
COORDINATE_GAIN = 16  # lets four coordinates compete with thousands of other inputs


class AttentionOutput(NamedTuple):
    v: Tensor  # (B, Q, output_dim)
    aligned: Tensor  # (B, Q, G + 1, aligned): the aligned vector of each glimpse, then the image's
    rank_logits: Tensor  # (B, Q, G, ranks, N): the MUTAN ranks, the match rank, then the position rank if any


class Attention(nn.Module):
    coordinates: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, glimpses, q_dim = config.width, config.glimpses, 2 * config.width
        self.region_dropout, self.aligned_gain = config.region_dropout, config.aligned**0.5
        core = (width // 2, width // 2, width // 4)
        self.fusion = MutanFusion(q_dim, width, glimpses, core, config.attention_rank, create_norm_gelu)
        self.match_gate = initialize_to_zero(nn.Linear(q_dim, glimpses))
        nn.init.ones_(self.match_gate.bias)
        self.film = nn.Linear(q_dim, 2 * config.film) if config.film else None
        self.pre_attention = _create_pre_attention(config) if config.glance else None
        self.position_direction = initialize_to_zero(nn.Linear(q_dim, 2 * glimpses)) if config.position else None
        axis = (COORDINATE_SLOPE * torch.linspace(-1, 1, math.isqrt(config.regions))).tanh()
        axis = axis.half().float()  # unchanged when the model is rounded to its stored precision
        self.register_buffer("coordinates", torch.cartesian_prod(axis, axis), persistent=False)  # (N, 2): y, x
        glimpse_dim = width + config.aligned + COUNT_CHANNELS + STATISTIC_COUNT + config.film + 4 * config.position
        self.output_dim = glimpses * glimpse_dim + config.aligned + width // 2

    def forward(self, image: ImageEncoding, question: QuestionEncoding) -> AttentionOutput:
        queries, similarity, q, rank_logits = self._score_regions(image, question)
        logits = rank_logits.sum(3).float() + self.fusion.bias.unsqueeze(-1)  # (B, Q, G, N)
        weights = self._drop_regions(logits).softmax(-1)

        pooled, aligned = self._pool_regions(image, weights)
        v = [
            pooled.flatten(2),
            self.aligned_gain * aligned.flatten(2),
            image.global_features[:, None].expand(-1, q.shape[1], -1),
            2 * self._compute_statistics(image, queries, similarity, logits, weights),
        ]
        if self.film:
            v.append(self._pool_modulated_regions(image, self.film(q), weights))
        if self.position_direction:
            v += [COORDINATE_GAIN * (w @ self.coordinates).flatten(2) for w in (weights, similarity.softmax(-1))]
        return AttentionOutput(torch.cat(v, -1), aligned, rank_logits)

    def locate_nouns(self, image: ImageEncoding, nouns: QuestionEncoding) -> Tensor:
        """(B, Q, N): the map of the glimpse with the largest match gate, without the position rank."""
        _, _, q, rank_logits = self._score_regions(image, nouns)
        logits = rank_logits[:, :, :, : self.fusion.rank + 1].sum(3)
        logits = logits.take_along_dim(self.match_gate(q).argmax(-1)[..., None, None], 2).squeeze(2)
        # 1 for a photo and 0 for the blank image, whose map must be uniform for attribution to point at the object.
        region_norms = image.aligned_regions.norm(dim=-1)[:, None]
        return (region_norms * (logits - logits.mean(-1, keepdim=True))).softmax(-1)

    def _score_regions(self, image: ImageEncoding, question: QuestionEncoding) -> tuple[Tensor, ...]:
        """The glimpses' queries, their similarity to each region, the conditioned q, and the logits of each rank."""
        queries = self.aligned_gain * question.glimpse_queries
        similarity = torch.einsum("bqgd,bnd->bqgn", queries, image.aligned_regions)
        q = self._condition_question(image, question.q, similarity)
        rank_logits = torch.cat([self._compute_mutan_logits(image, q), self._compute_added_logits(q, similarity)], 3)
        return queries, similarity, q, rank_logits

    def _condition_question(self, image: ImageEncoding, q: Tensor, similarity: Tensor) -> Tensor:
        """Pre-attention: adds to q a function of the regions that match the question's words."""
        if not self.pre_attention:
            return q
        return q + self.pre_attention(_pool(similarity.softmax(-1), image.regions).flatten(2))

    def _compute_mutan_logits(self, image: ImageEncoding, q: Tensor) -> Tensor:
        """`fusion.terms(q, regions)`, with Wo folded into the question's side: one dot product a region and rank."""
        probes = self.fusion.q_side(q).unsqueeze(2) * self.fusion.Wo.weight.unsqueeze(1)  # (B, Q, G, R, t_o)
        return torch.einsum("bqgrk,bnrk->bqgrn", probes, image.attention_keys)

    def _compute_added_logits(self, q: Tensor, similarity: Tensor) -> Tensor:
        """The match rank, gate(q) × (query · region), and the position rank, direction(q) · (y, x)."""
        logits = [self.match_gate(q).unsqueeze(-1) * similarity]
        if self.position_direction:
            logits.append(self.position_direction(q).unflatten(-1, (-1, 2)) @ self.coordinates.T)
        return torch.stack(logits, 3)

    def _drop_regions(self, logits: Tensor) -> Tensor:
        if not self.training:
            return logits
        return logits.masked_fill(torch.rand_like(logits[:, :, :1]) < self.region_dropout, -1e4)

    def _pool_regions(self, image: ImageEncoding, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each glimpse's weighted mean of the regions, and `AttentionOutput.aligned`."""
        aligned = _pool(weights, image.aligned_regions)
        aligned_image = image.aligned_image[:, None, None].expand_as(aligned[:, :, :1])
        return _pool(weights, image.regions), torch.cat([aligned, aligned_image], 2)

    def _compute_statistics(
        self, image: ImageEncoding, queries: Tensor, similarity: Tensor, logits: Tensor, weights: Tensor
    ) -> Tensor:
        """What a softmax discards: how many regions match, and how well. Counts and presence depend on it."""
        selection = (logits - 2).sigmoid()
        top_similarity = similarity.topk(6).values
        statistics = [
            _pool(selection, image.count_densities).log1p().flatten(2),
            selection.sum(-1).log1p(),
            top_similarity[..., 0],
            top_similarity.mean(-1),
            similarity.mean(-1),
            (weights * similarity).sum(-1),
            torch.einsum("bqgd,bd->bqg", queries, image.aligned_image),
        ]
        return torch.cat(statistics, -1)

    def _pool_modulated_regions(self, image: ImageEncoding, modulation: Tensor, weights: Tensor) -> Tensor:
        """FiLM: the question scales and shifts further features of each region before they are pooled."""
        gain, shift = modulation.unsqueeze(2).chunk(2, -1)
        modulated = (image.film_features[:, None] * (1 + gain)).add_(shift).relu_()  # (B, Q, N, film)
        return (weights @ modulated).flatten(2)


def _pool(weights: Tensor, values: Tensor) -> Tensor:
    return torch.einsum("bqgn,bnd->bqgd", weights, values)


def _create_pre_attention(config: ModelConfig) -> nn.Module:
    """Its output starts at zero, so it can be added to a trained model."""
    output = initialize_to_zero(nn.Linear(config.glance, 2 * config.width))
    hidden = nn.Linear(config.glimpses * config.width, config.glance)
    return nn.Sequential(hidden, create_norm_gelu(config.glance), output)
