"""The pseudo-labeling pipeline that `mutan label` and `mutan distil` share."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from ...checkpoint import Checkpoint
from ..data.records import Row
from .question_sampler import QuestionSampler
from .question_table import QuestionTable
from .teacher import Teacher, TeacherAnswers
from .templates import TeacherQuery


class PseudoLabeler:
    """`sampler` chooses ids of `table`, and `label_images` has the teacher answer them.

    Further queries may be added to `table` until `queries` or `label_images` is first used.
    """

    def __init__(self, checkpoint: Checkpoint, bank: Sequence[Row], device: torch.device) -> None:
        torch.set_flush_denormal(True)  # denormal attention weights are slow on a CPU
        checkpoint.model.to(device)
        self.table = QuestionTable(device)
        self.sampler = QuestionSampler(checkpoint, bank, self.table)

    @cached_property
    def teacher(self) -> Teacher:
        return Teacher(self.table.device)

    @cached_property
    def queries(self) -> list[TeacherQuery]:
        return self.table.list_queries()

    @cached_property
    def _token_ids(self) -> Tensor:
        return self.teacher.tokenize_prompts([query.prompt for query in self.queries])

    @cached_property
    def _has_options(self) -> Tensor:
        return torch.tensor([bool(query.options) for query in self.queries], device=self.table.device)

    def label_images(self, pixels: Tensor, query_ids: Tensor) -> tuple[TeacherAnswers, Tensor]:
        """The answers to `query_ids` (images, questions), and the teacher's image states."""
        image_states = self.teacher.encode_images(pixels)
        answers = self.teacher.answer_questions(image_states, self._token_ids[query_ids])
        # An either/or question keeps only its options, because the teacher sometimes answers "yes" or "neither".
        if (has_options := self._has_options[query_ids]).any():
            choices = zip(query_ids[has_options].tolist(), answers.text_ids[has_options].tolist(), strict=True)
            is_option = [[answers.texts[i] in self.queries[query].options for i in ids] for query, ids in choices]
            answers.probabilities[has_options] *= torch.tensor(is_option, device=self.table.device)
        return answers, image_states
