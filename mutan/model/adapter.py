"""The rank that `mutan train --from` adds to a frozen model. It stores the user's rows; docs/adapting.md describes it.

A row's activation is the product of a question side and an image side. Each side is a similarity that is exactly 0
below a threshold, so the rank leaves unrelated inputs unchanged. It reads no other rank, and only linear maps follow.
"""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..text.tokenizer import PAD_INDEX
from .config import AdapterConfig, ModelConfig
from .image_matcher import ImageMatcher
from .question_encoder import QuestionEncoding

ANSWERS_PER_ROW, TERMS_PER_QUESTION = 4, 8
CANDIDATE_QUESTION_COUNT, NEIGHBOR_COUNT = 64, 32

# benchmarks/adaptation.py measures the effect of these. A range of similarities maps linearly to a gate from 0 to 1.
TERM_RANGE, QUESTION_RANGE, COPY_RANGE = (0.55, 0.68), (0.55, 0.7), (0.25, 0.3)
SAME_TERMS_BONUS = 0.25
NEIGHBOR_TEMPERATURE, FROZEN_MODEL_AFFINITY = 0.07, 100
# The probability that a recalled row leaves to all other answers: its margin for other crops and wordings.
TYPED_RESIDUAL, LABEL_RESIDUAL = 1e-3, 0.02
EPSILON = 1e-9


class TermKind(IntEnum):
    OPTIONAL = 0  # "what", which a terse question omits, and padding
    ATTRIBUTE = 1  # what is asked about a subject, such as "name" or "asleep"
    SUBJECT = 2


class QuestionSimilarity(NamedTuple):
    """To each stored question, along the last axis."""

    cosine: Tensor
    gate: Tensor  # 1 for the same question in any wording, 0 for a different one


class ImageSimilarity(NamedTuple):
    """To each stored image, along the last axis."""

    cosine: Tensor
    copy_score: Tensor

    @classmethod
    def from_matches(cls, matches: Tensor) -> "ImageSimilarity":
        """`matches` is the output of ImageMatcher."""
        return cls(*matches.chunk(2, -1))

    @property
    def gate(self) -> Tensor:
        """1 for a copy of the stored image, 0 for another image."""
        return _compute_gate(self.copy_score, *COPY_RANGE)


class RowMatches(NamedTuple):
    """The stored rows (..., count) that apply to each input."""

    rows: Tensor
    activations: Tensor


class Adapter(nn.Module):
    """z has one entry for each of `answer_ids`, which is added to that answer's score.

    A row is recalled for its own image and question. For another image, the rows on similar images vote.
    """

    term_ids: Tensor  # the word that represents each word and its synonyms; PAD_INDEX for a function word
    term_kinds: Tensor  # a TermKind for each word
    question_mean: Tensor
    question_keys: Tensor
    question_terms: Tensor
    question_is_generated: Tensor  # whether only paraphrase rows have it
    answer_ids: Tensor
    row_questions: Tensor
    row_images: Tensor
    row_answers: Tensor  # entries of z, the best first
    row_targets: Tensor
    row_log_probabilities: Tensor  # of the frozen model
    row_is_typed: Tensor
    row_is_paraphrase: Tensor
    row_vote_thresholds: Tensor  # the image cosine above which a row votes

    def __init__(self, config: AdapterConfig, model: ModelConfig, word_count: int) -> None:
        super().__init__()
        self.config, self.image_matcher, q_dim = config, ImageMatcher(config, model.regions), 2 * model.width
        for name, shape, dtype in [
            ("term_ids", [word_count], torch.long),
            ("term_kinds", [word_count], torch.long),
            ("question_mean", [q_dim], torch.float),
            ("question_keys", [config.questions, q_dim], torch.float),
            ("question_terms", [config.questions, TERMS_PER_QUESTION], torch.long),
            ("question_is_generated", [config.questions], torch.bool),
            ("answer_ids", [config.answers], torch.long),
            ("row_questions", [config.rows], torch.long),
            ("row_images", [config.rows], torch.long),
            ("row_answers", [config.rows, ANSWERS_PER_ROW], torch.long),
            ("row_targets", [config.rows, ANSWERS_PER_ROW], torch.float),
            ("row_log_probabilities", [config.rows, ANSWERS_PER_ROW], torch.float),
            ("row_is_typed", [config.rows], torch.bool),
            ("row_is_paraphrase", [config.rows], torch.bool),
            ("row_vote_thresholds", [config.rows], torch.float),
        ]:
            self.register_buffer(name, torch.zeros(shape, dtype=dtype))

    def forward(self, image_matches: Tensor, question: QuestionEncoding, word_vectors: Tensor) -> Tensor:
        """z: (B, Q, stored answers)."""
        images = ImageSimilarity.from_matches(image_matches[:, None])
        return self.compute_z(images, self.compare_questions(question, word_vectors))

    def compute_z(self, images: ImageSimilarity, questions: QuestionSimilarity) -> Tensor:
        recalled = self.recall_row(images, questions)
        vote_z = self._compute_vote_z(self._find_neighbors(images, questions))
        return self._compute_recall_z(recalled) + (1 - recalled.activations) * vote_z

    def add_to_scores(self, scores: Tensor, z: Tensor) -> Tensor:
        return scores.index_add(-1, self.answer_ids, z.to(scores.dtype))

    def compare_questions(self, question: QuestionEncoding, word_vectors: Tensor) -> QuestionSimilarity:
        """q alone barely separates "the cat's name" from "the dog's name", so their terms are compared too.

        Only a question with attributes alone may lack terms of the other: "its name" may be "the cat's name", but "the
        cat's color" is not "the cat's eye color". A generated wording already is such a reduction, so it may not.
        """
        cosines = self.compute_question_keys(question.q) @ self.question_keys.T
        nearest, indices = cosines.topk(min(CANDIDATE_QUESTION_COUNT, self.config.questions))
        terms, stored_terms = self.find_terms(question.word_ids), self.question_terms[indices]
        added, omitted = _compare_terms(terms, stored_terms, word_vectors)
        bonus = SAME_TERMS_BONUS * (1 - torch.maximum(added, omitted).amax(-1))
        kinds, stored_kinds = self._get_kinds(terms).unsqueeze(-2), self._get_kinds(stored_terms)
        added = (added * (kinds != TermKind.OPTIONAL)).amax(-1)
        omitted = (omitted * (stored_kinds != TermKind.OPTIONAL)).amax(-1)
        is_complete = kinds.amax(-1) != TermKind.ATTRIBUTE
        is_stored_complete = (stored_kinds.amax(-1) != TermKind.ATTRIBUTE) | self.question_is_generated[indices]
        conflicts = torch.stack([added * is_stored_complete, omitted * is_complete, added * omitted]).amax(0)
        gates = _compute_gate(nearest + bonus, *QUESTION_RANGE) * (1 - conflicts)
        return QuestionSimilarity(cosines, torch.zeros_like(cosines).scatter(-1, indices, gates))

    def compute_question_keys(self, q: Tensor) -> Tensor:
        return F.normalize(q - self.question_mean, dim=-1)

    def find_terms(self, word_ids: Tensor) -> Tensor:
        """(..., TERMS_PER_QUESTION), sorted and padded. A word beyond the checkpoint's vocabulary is its own term."""
        terms = self.term_ids[word_ids.clamp(max=len(self.term_ids) - 1)].where(word_ids < len(self.term_ids), word_ids)
        return F.pad(terms, (0, TERMS_PER_QUESTION), value=PAD_INDEX).topk(TERMS_PER_QUESTION).values

    def recall_row(self, images: ImageSimilarity, questions: QuestionSimilarity) -> RowMatches:
        """The row with the same image and question. Among several, the closer image counts most."""
        gates = images.gate[..., self.row_images] * questions.gate[..., self.row_questions]
        closeness = 4 * images.copy_score[..., self.row_images] + questions.cosine[..., self.row_questions]
        rows = (gates * closeness).argmax(-1, keepdim=True)
        return RowMatches(rows, gates.gather(-1, rows))

    def _get_kinds(self, terms: Tensor) -> Tensor:
        return F.pad(self.term_kinds, (0, 1), value=TermKind.SUBJECT)[terms.clamp(max=len(self.term_kinds))]

    def _compute_recall_z(self, match: RowMatches) -> Tensor:
        """The terms that turn the frozen model's probabilities on the row into its targets and the residual."""
        targets, log_probabilities = self.row_targets[match.rows], self.row_log_probabilities[match.rows]
        residual = torch.where(self.row_is_typed[match.rows], TYPED_RESIDUAL, LABEL_RESIDUAL)
        others = 1 - (log_probabilities.exp() * (targets > 0)).sum(-1)
        margin = (others / residual).clamp(min=1).log().unsqueeze(-1)
        return self._sum_by_answer(match, (targets.log() - log_probabilities + margin).where(targets > 0, 0))

    def _find_neighbors(self, images: ImageSimilarity, questions: QuestionSimilarity) -> RowMatches:
        """The rows with the same question on the most similar images. The frozen model has the remaining activation."""
        excess = (images.cosine[..., self.row_images] - self.row_vote_thresholds).relu()
        affinities = (excess / NEIGHBOR_TEMPERATURE).expm1() * questions.gate[..., self.row_questions]
        affinities, rows = affinities.topk(min(NEIGHBOR_COUNT, self.config.rows))
        return RowMatches(rows, affinities / (FROZEN_MODEL_AFFINITY + affinities.sum(-1, keepdim=True)))

    def _compute_vote_z(self, neighbors: RowMatches) -> Tensor:
        """Raises an answer to odds of (its votes / the frozen model's)², if that model gave it less on those rows.

        The frozen model also gets the votes of the rows to the extent that it agreed with them.
        """
        targets, log_probabilities = self.row_targets[neighbors.rows], self.row_log_probabilities[neighbors.rows]
        disagreement = 1 - torch.minimum(targets, log_probabilities.exp()).sum(-1)
        model_votes = 1 - (neighbors.activations * disagreement).sum(-1, keepdim=True)
        votes = self._sum_by_answer(neighbors, targets) + EPSILON
        mean_log_probabilities = self._sum_by_answer(neighbors, targets * log_probabilities) / votes
        return (2 * (votes / model_votes.clamp(min=0.01)).log() - mean_log_probabilities).relu()

    def _sum_by_answer(self, matches: RowMatches, values: Tensor) -> Tensor:
        """The activation-weighted sum of `values` (..., rows, ANSWERS_PER_ROW), for each entry of z."""
        terms = (matches.activations.unsqueeze(-1) * values).flatten(-2)
        sums = terms.new_zeros(*terms.shape[:-1], self.config.answers)
        return sums.scatter_add(-1, self.row_answers[matches.rows].flatten(-2), terms)


def _compare_terms(terms: Tensor, candidates: Tensor, word_vectors: Tensor) -> tuple[Tensor, Tensor]:
    """(..., C, T) from 0 to 1: which of `terms` (..., T) each of the C `candidates` lacks, and the reverse."""
    # A word vector consists of two unit vectors.
    cosines = torch.einsum("...id,...cjd->...cij", word_vectors[terms], word_vectors[candidates]) / 2
    distances = (1 - _compute_gate(cosines, *TERM_RANGE)) * (terms[..., None, :, None] != candidates.unsqueeze(-2))
    added = distances.amin(-1) * (terms != PAD_INDEX).unsqueeze(-2)
    return added, distances.amin(-2) * (candidates != PAD_INDEX)


def _compute_gate(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
