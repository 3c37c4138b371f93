"""The report at the end of an adaptation: how many rows the starting weights and the new ones answer as given."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...model.adapter import Adapter, ImageSimilarity, QuestionSimilarity
from ..data.records import Row
from .encoding import BATCH_SIZE, EncodedExamples, select_questions
from .examples import Example

MAX_LISTED_ROWS = 10
MIN_HELD_OUT_IMAGES = 10


@dataclass(frozen=True)
class Comparison:
    label: str
    row_count: int
    before: float  # the fraction of those rows whose best answer is the model's
    after: float


@dataclass(frozen=True)
class AdaptationReport:
    comparisons: list[Comparison]
    skipped_rows: list[tuple[Row, str]]  # each with the reason
    rank: int

    def format_text(self) -> str:
        lines = [f"{'Answered as in the rows':38} {'rows':>6}  before   after"]
        lines += [f"{c.label:38} {c.row_count:6,}  {c.before:6.1%}  {c.after:6.1%}" for c in self.comparisons]
        lines.append(
            f"Rank {self.rank} holds the rows. The other ranks, their captions and the calibration are unchanged."
        )
        if self.skipped_rows:
            lines.append(f"Rows not learned: {len(self.skipped_rows):,}")
            lines += [
                f"  {row.image}, “{row.question}”: {reason}" for row, reason in self.skipped_rows[:MAX_LISTED_ROWS]
            ]
        return "\n".join(lines)


def predict_examples(adapter: Adapter, encoded: EncodedExamples, word_vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The answer id of each example, and the same if `adapter` had no rows on the example's image."""
    images = encoded.match_images(adapter.image_matcher)
    other_images = ImageSimilarity._make(values * (images.gate == 0) for values in images)
    answer_ids = encoded.answer_ids.new_empty(2, len(encoded.answer_ids))
    for rows in encoded.question_ids.argsort().split(BATCH_SIZE):  # sorted, so a batch has few distinct questions
        question_ids, inverse = encoded.question_ids[rows].unique(return_inverse=True)
        questions = adapter.compare_questions(select_questions(encoded.questions, question_ids), word_vectors)
        questions = QuestionSimilarity._make(values[inverse] for values in questions)
        for output, similarity in zip(answer_ids, (images, other_images), strict=True):
            z = adapter.compute_z(ImageSimilarity._make(x[encoded.image_ids[rows]] for x in similarity), questions)
            output[rows] = adapter.add_to_scores(encoded.log_probabilities[rows].float(), z).argmax(1)
    return answer_ids[0], answer_ids[1]


def compare_predictions(
    examples: Sequence[Example], encoded: EncodedExamples, before: Sequence[Tensor], after: Sequence[Tensor]
) -> list[Comparison]:
    """`before` and `after` are results of `predict_examples`."""
    is_given = torch.tensor([not example.is_paraphrase for example in examples])
    is_typed = torch.tensor([example.is_typed for example in examples])
    is_before, is_after = (
        (torch.stack(list(ids)) == encoded.answer_ids[:, 0]).float().cpu() for ids in (before, after)
    )
    groups = [("Typed answers", is_given & is_typed, 0), ("Scores, or answers that differ", ~is_typed, 0)]
    if len(encoded.views) >= MIN_HELD_OUT_IMAGES:
        groups.append(("New photos (each held out in turn)", is_given, 1))
    return [
        Comparison(label, int(mask.sum()), is_before[index, mask].mean().item(), is_after[index, mask].mean().item())
        for label, mask, index in groups
        if mask.any()
    ]
