"""The answer loss, and the rank loss without which all ranks would contribute alike to every answer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..features import Features
from ..model import ImageEncoding, LocationQueries, ModelOutput, MutanVQA
from ..text.tokenizer import PAD_INDEX, UNKNOWN_INDEX
from .config import RunConfig

MIN_MATCH_RANK_SHARE = 0.02  # of the top answers' scores


class QuestionBatch(NamedTuple):
    is_blank: Tensor  # (images,): whether the model answers without the image
    word_ids: Tensor  # (images, questions, words)
    targets: Tensor  # (images × questions, answers)
    locations: LocationQueries | None = None


class AnswerObjective(nn.Module):
    """Cross-entropy against soft targets, plus the rank loss."""

    def __init__(self, model: MutanVQA, config: RunConfig) -> None:
        super().__init__()
        self.model, self.word_dropout, self.rank_loss_weight = model, config.word_dropout, config.rank_loss_weight

    def forward(self, batch: tuple[Features, QuestionBatch]) -> Tensor:
        features, questions = batch
        return self.compute_answer_loss(self.model.encode_image(features, questions.is_blank), questions)

    def compute_answer_loss(self, image: ImageEncoding, questions: QuestionBatch) -> Tensor:
        word_ids = questions.word_ids
        is_dropped = (torch.rand_like(word_ids, dtype=torch.float32) < self.word_dropout) & (word_ids != PAD_INDEX)
        output = self.model(image, word_ids.masked_fill(is_dropped, UNKNOWN_INDEX), questions.locations)
        scores = self.model.compute_scores(output)
        loss = F.cross_entropy(scores.flatten(0, 1), questions.targets)
        if self.rank_loss_weight:
            loss = loss + self.rank_loss_weight * compute_rank_loss(self.model, output, scores)
        return loss


def compute_rank_loss(model: MutanVQA, output: ModelOutput, scores: Tensor) -> Tensor:
    """Assigns each question to few learned ranks, and makes those ranks also decide between its top two answers.

    The second term penalizes the size of the other ranks' bars and not their share, which two large bars that cancel
    would also reduce. The third keeps a match rank's gate from converging to zero.
    """
    energy = torch.linalg.vector_norm(output.learned_z, dim=-1).float().square().flatten(0, 1)  # |z_r|²
    shares = F.normalize(energy + 1e-6, p=1, dim=-1)
    inactivity = 1 - (shares / shares.amax(-1, keepdim=True)).detach()
    inactive_rank_penalty = (inactivity * compute_contrasts(model, output, scores).abs()).sum(-1).mean()
    match_rank_penalty = (MIN_MATCH_RANK_SHARE - compute_match_shares(model, output, scores)).relu().sum()
    return 0.1 * compute_specialization_loss(shares) + 0.04 * inactive_rank_penalty + match_rank_penalty


def compute_specialization_loss(shares: Tensor) -> Tensor:
    """The negative mutual information between questions (rows) and ranks (columns)."""
    return torch.special.entr(shares).sum(-1).mean() - torch.special.entr(shares.mean(0)).sum()


def compute_contrasts(model: MutanVQA, output: ModelOutput, scores: Tensor) -> Tensor:
    """(questions, learned ranks): each bar of the top answer minus the runner-up's, without scoring all answers."""
    first, second = scores.detach().topk(2).indices.unbind(-1)
    Wo, vectors = model.fusion.Wo.weight, model.answer_vectors
    aligned_difference = (vectors[first] - vectors[second]) @ Wo[len(vectors) :]
    direction = F.embedding(first, Wo) - F.embedding(second, Wo) + aligned_difference
    return (output.learned_z * direction.to(output.learned_z.dtype).unsqueeze(-2)).sum(-1).flatten(0, 1)


def compute_match_shares(model: MutanVQA, output: ModelOutput, scores: Tensor) -> Tensor:
    """Each match rank's bars for the top answers, as a fraction of their centered scores over the whole batch."""
    top, vectors = scores.detach().max(-1), model.answer_vectors
    match_z = output.match_z[:, :, : model.match_rank_count]
    bars = (match_z * (vectors[top.indices] - vectors.mean(0)).unsqueeze(-2)).sum(-1)
    return bars.float().mean((0, 1)) / (top.values - scores.detach().mean(-1)).float().mean().clamp(min=1e-3)
