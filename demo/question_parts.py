"""Answers each question of an input that may hold several."""

from dataclasses import dataclass

import mutan


@dataclass(frozen=True)
class QuestionPart:
    question: str  # as typed
    answer: mutan.Answer | None = None
    error: str | None = None  # why the question was declined


def answer_parts(vqa: mutan.VQA, photo: mutan.Photo, text: str, ranks: list[int] | None) -> list[QuestionPart]:
    """Raise the first part's InputError if no part has an answer."""
    parts = []
    for question in vqa.split_questions(text):
        try:
            parts.append(QuestionPart(question, vqa.ask(photo, question, ranks)))
        except mutan.InputError as error:
            parts.append(QuestionPart(question, error=str(error)))
    if not any(part.answer for part in parts):
        raise mutan.InputError(parts[0].error)
    return parts


def select_part(parts: list[QuestionPart], index: int) -> tuple[int, mutan.Answer]:
    """Return `index` and its answer, or the first part that has an answer if that one has none."""
    answers = {part_index: part.answer for part_index, part in enumerate(parts) if part.answer}
    index = index if index in answers else min(answers)
    return index, answers[index]
